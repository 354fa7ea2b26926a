"""Running one operation: its scope, its arguments, and what its exceptions mean."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from bulkheads.contract import Operation, Question, Result, Task
from bulkheads.contract.task import NOT_FOR_USERS
from bulkheads.errors import Handoff, NeedsInput, Refused
from bulkheads.expert import jobs, policy
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.operations import code_of
from bulkheads.expert.replies import fields_of, loaded_reply
from bulkheads.expert.writes import run_write


class InDoubt(Exception):
    """The work may have been done before, and its outcome is not on record."""


async def run_operation(attempt: Attempt, name: str, arguments: dict[str, Any]) -> Result:
    task, service = attempt.task, attempt.service
    handler = service.blueprint.handlers.get(name)
    if handler is None:
        known = ", ".join(each.name for each in attempt.card.operations) or "none that you may use"
        return Result.of(
            task, "refused", f"{service.name} has no operation {name!r}. It has: {known}."
        )
    if handler.operation.scope not in attempt.caller.scopes:
        return Result.of(
            task, "denied", f"You may not use {name}: it needs {handler.operation.scope}."
        )

    if denial := denied_to_user(attempt, handler.operation):
        return denial

    try:
        if handler.operation.kind == "write":
            return await _within_policy(attempt, await run_write(attempt, handler, arguments))
        if handler.operation.job and not attempt.progress:
            handler.check(arguments)
            return await jobs.accept(attempt, handler, arguments)
        async with attempt.deadline(), service.operations.read() as db:
            value = await handler.function(attempt.call(db), **handler.check(arguments))
            reply = await loaded_reply(db, value)
        return Result.of(task, "ok", reply.answer, **fields_of(reply))
    except Refused as refusal:
        return Result.of(task, "refused", str(refusal), code=code_of(refusal))
    except InDoubt as doubt:
        return Result.of(task, "unknown", str(doubt))
    except NeedsInput as asked:
        return ask(attempt, str(asked), name, arguments, asked.choices)
    except Handoff as handoff:
        return Result.of(task, "handoff", str(handoff), handoff=Task.model_validate(handoff.task))


def denied_to_user(attempt: Attempt, operation: Operation) -> Result | None:
    """The result of a task that would take a user's own arguments to where a model must choose."""
    if attempt.envelope.from_user and attempt.is_for_models_only(operation):
        if attempt.task.operation:
            return Result.of(attempt.task, "denied", NOT_FOR_USERS)
        if operation.for_models and not attempt.service.has_agent:
            return Result.of(attempt.task, "denied", "I need a model for that, and none is set.")
    return None


async def _within_policy(attempt: Attempt, result: Result) -> Result:
    """The model is asked once the write's transaction has ended, so that it holds no lock."""
    if result.status != "needs_approval" or not attempt.service.card.policy:
        return result
    run = partial(run_operation, attempt.for_check())
    return await policy.check(attempt, result.proposals[0], run) or result


def ask(
    attempt: Attempt,
    text: str,
    operation: str | None = None,
    arguments: dict[str, Any] | None = None,
    choices: Sequence[str] = (),
) -> Result:
    """A question for the user. The expert keeps nothing: the question carries what it will need."""
    request = attempt.task.in_words()
    if earlier := attempt.task.reply_to:
        request = f"{earlier.request}\nQ: {earlier.text}\nA: {request}"
    if choices:
        text += "\n" + "".join(f"\n{number}. {each}" for number, each in enumerate(choices, 1))
    question = Question(
        text=text,
        choices=list(choices),
        request=request,
        operation=operation,
        arguments=arguments or {},
    )
    return Result.of(attempt.task, "needs_input", text, question=question)
