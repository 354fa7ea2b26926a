"""Start a turn: record the request, and the news that has come since the last one."""

import uuid
from typing import Any, Literal, cast

from langchain_core.messages import AnyMessage, HumanMessage
from pydantic import ValidationError

from bulkheads.contract import Result, Task, fingerprint
from bulkheads.errors import explain
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api import thread
from bulkheads.orchestrator.api.state import REQUEST_KEYS, State
from bulkheads.orchestrator.conversation import files, tags
from bulkheads.orchestrator.conversation.events import (
    Asked,
    Assigned,
    Audience,
    Brought,
    Cut,
    Message,
    Noted,
    Stopped,
    TaskEnded,
)
from bulkheads.orchestrator.conversation.views import experts, planner, user
from bulkheads.orchestrator.planning.tasks import counted, name_tasks, order_fault
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import news
from bulkheads.settings import ORCHESTRATOR

_NOTHING = Stopped(
    reason="There is nothing to do: send a message, or a list of tasks.", cause="bad_request"
)
_TOO_LATE = Stopped(
    reason="That question is not open here: it has been answered, or is from another conversation. "
    "I did nothing with this message.",
    cause="question_closed",
)
_MOST_UNCUT_BYTES = 48_000
_TITLE_CHARS = 80


async def begin(state: State, run: Run) -> State:
    update = cast(State, dict.fromkeys(REQUEST_KEYS))
    tasks, turn = state.get("tasks"), run.view.turn
    source: Literal["message", "tasks", "news"]
    source = "tasks" if tasks is not None else "news" if state.get("news") else "message"
    if run.decisions is not None:
        return update
    if source == "news" and turn and turn.is_answered and turn.waiting:
        await news.take_news(run)  # its turn tells that, and asks for its approval again
        await news.take_questions(run)
        return update

    given = await thread.new_messages(run, state, wants_request=source == "message")
    update["messages"] = given.rewritten
    await _ask(run, state, source, given)
    _cut(run)
    if run.turn.is_stopped:
        return update
    has_work = await news.take_news(run)
    if source == "tasks":
        _take_tasks(run, tasks)
        if refused := sum(bool(step.ended) for step in run.turn.steps):
            await run.pay(refused)  # it has taken time to record them
    elif source == "message":
        if has_work:
            await news.list_under_way(run)
        _take_answer(run)
    return update


async def _ask(
    run: Run, state: State, source: Literal["message", "tasks", "news"], given: thread.NewMessages
) -> None:
    row, last, manifests = run.log.row, run.view.turn, run.parts.experts.manifests
    message = files.as_recorded(given.request) if given.request else None
    said = (message.text, [file.name for file in message.files]) if message else state.get("tasks")
    key = fingerprint(run.user, row.id, row.head, said)
    tag = tags.of_request(row.id, message.id if message else run.caller.received_at)
    if own_key := state.get("idempotency_key"):
        key = tag = fingerprint(run.user, "key", own_key)
    tries = await tags.earlier_tries(run.log, tag, anywhere=bool(own_key))
    first = next((each for each in tries if _is_same(each.message, message)), None)

    question = user.open_question(last)
    answers = first.answers if first and first.text else question
    audience: Audience = answers.audience if answers and message else None
    fault = run.over_share or (None if source == "news" else guards.too_long(row, run.settings))
    if message and not answers and await _is_too_late(run, tries, given):
        audience, fault = (), fault or _TOO_LATE
    usable, notes = _sort_files(run, given.unanswered if message and not fault else [])
    if source == "message":
        fault = fault or _fault_of(run, message, has_files=bool(usable))
    is_id_taken = given.is_overwritten or (tries and not (own_key or run.has_thread))
    if message and is_id_taken and not first:
        message = message.model_copy(update={"id": str(uuid.uuid4())})  # so it is shown at the end
        given.rewritten.append(HumanMessage(files.content_of(message), id=message.id))
        run.last_message = message.id

    if given.others or given.starts_over:
        others = tuple(map(files.as_recorded, given.others))
        brought = Brought(messages=others, starts_over=given.starts_over)
        run.log.add(brought, experts.audience_of_brought(manifests))
    text = (message.text if message.text.strip() else "(files only)") if message else ""
    asked = Asked(
        source=source,
        key=first.key if first else key,
        trace_id=uuid.uuid4().hex,
        received_at=run.caller.received_at,
        run_id=run.id,
        message=message,
        text="" if fault else text,
        files=tuple(usable),
        question=question,
        answers=answers if message and not fault else None,
        is_retry=bool(first) and (bool(own_key) or not (run.has_branched or given.starts_over)),
        follows=last.asked.trace_id if last and (last.waiting or last.standing) else None,
    )
    run.log.add(asked, audience, tag=tag)
    row.title = row.title or " ".join(asked.text.replace("\0", " ").split())[:_TITLE_CHARS] or None
    for note in notes:
        run.log.add(note, audience)
    if fault:
        run.add(fault)


def _is_same(first: Message | None, now: Message | None) -> bool:
    """Other words under a used id, or a used key, are no retry."""
    return (first and (first.text, first.files)) == (now and (now.text, now.files))


async def _is_too_late(run: Run, tries: list[Asked], given: thread.NewMessages) -> bool:
    """Whether a message answers a question that is not open, and must not go to the planner."""
    if not all(map(planner.is_open, tries)):
        return True
    brought = [each for event in run.view.brought for each in event.messages]
    said = [*brought, *map(files.as_recorded, given.others)]
    before = next((each for each in said[::-1] if each.role == "assistant" and each.text), None)
    return before is not None and await tags.is_private_question(run.log, before.text)


def _sort_files(run: Run, messages: list[AnyMessage]) -> tuple[list[Any], list[Noted]]:
    manifests = run.parts.experts.manifests.values() if messages else ()
    own = [each for each in manifests if each.grant(ORCHESTRATOR, run.caller.role)]
    taken = [kind for each in own for kind in each.attachments]
    return files.sort_out(messages, taken, run.settings.max_attachment_bytes)


def _fault_of(run: Run, message: Message | None, *, has_files: bool) -> Stopped | None:
    if not (message and (message.text.strip() or has_files)):
        return _NOTHING
    if len(message.text) > (most := run.settings.max_message_chars):
        length = f"{len(message.text):,} characters"
        why = f"That message is too long: {length}, and the limit is {most:,}."
        return Stopped(reason=why, cause="message_too_long")
    return None


def _cut(run: Run) -> None:
    """Cut the planner's view if it is past its budget, or if it has become slow to read."""
    view, turn = run.view, run.turn
    is_slow = run.log.uncut_bytes > _MOST_UNCUT_BYTES
    if turn.earlier_news or not (turn.asked.text or is_slow):
        return
    entries = planner.earlier_turns(view, run.settings)
    if (kept := planner.within_budget(entries, run.settings)) is not entries or is_slow:
        since = min(asked.id for asked in (turn.asked, *(step.asked for step in turn.earlier)))
        own = {"shortlist": view.shortlist, "language": view.language}
        run.add(Cut.model_validate({"entries": kept, "since": since, **own}))


def _take_answer(run: Run) -> None:
    """The answer to a question goes straight to the expert that asked."""
    asked = run.turn.asked
    if open := asked.answers:
        task = Task(id="reply", expert=open.expert, instruction=asked.text, reply_to=open.question)
        manifest = run.parts.experts.manifests.get(open.expert)
        if manifest and not open.question.thread_id:  # `interrupt()` returns only text
            task.attach = files.accepted(asked.files, manifest.attachments)
        run.add(Assigned(source="answer", tasks=(task,), is_steered=open.is_steered), open.expert)


def _take_tasks(run: Run, given: Any) -> None:
    if not isinstance(given, list) or not given:
        run.add(Stopped(reason="`tasks` must be a list of at least one task.", cause="bad_request"))
        return
    if fault := guards.too_many(len(given), run.settings):
        run.add(fault)
        return
    tasks: list[Task] = []
    for number, each in enumerate(given, 1):
        try:
            tasks.append(Task.model_validate(each).model_copy(update={"account": None}))
        except ValidationError as error:
            wrong = f"task {number} is wrong. {explain(error)}."
            run.add(Stopped(reason=f"Nothing was run, because {wrong}", cause="bad_request"))
            return
    name_tasks(tasks, taken=[])
    if not (fault := guards.too_large(tasks, run.settings) or order_fault(tasks, [], run.settings)):
        run.add(Assigned(source="caller", tasks=counted(run.turn, tasks)))
        return
    bare = tuple(Task(id=task.id, expert=task.expert, instruction="not run") for task in tasks)
    run.add(Assigned(source="caller", tasks=bare))
    for step in run.turn.steps:
        refusal = Result.of(step.task, "refused", f"Nothing was run. {fault.reason}")
        run.add(TaskEnded(step=step.key, result=refusal, cause=fault.cause))
