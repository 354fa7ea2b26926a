"""Tasks in words, with no model: the offline matcher, over this expert's own card."""

from typing import Any

from bulkheads import offline
from bulkheads.contract import Question, Result
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.typed import ask, denied_to_user, run_operation
from bulkheads.offline.picking import Offer
from bulkheads.offline.slots import slots_of


async def work_offline(attempt: Attempt) -> Result:
    task, card = attempt.task, attempt.card
    if task.reply_to:
        return await _carry_on(attempt, task.reply_to)
    match = offline.choose(task.in_words(), card)
    if match.operation is None:
        able = " ".join(operation.description for operation in card.operations)
        return ask(attempt, f"What would you like {card.name} to do? It can: {able}")
    return await _run_or_ask(attempt, match)


async def _carry_on(attempt: Attempt, question: Question) -> Result:
    # The offer is made afresh, since a question holds only the words of its choices.
    offer = await _offer(attempt, question.operation, question.arguments)
    match = offline.carry_on(attempt.task.in_words(), question, attempt.card, offer)
    if match is None:  # not an answer to the question, so the planner should see it
        return Result.of(attempt.task, "handoff")
    result = await _run_or_ask(attempt, match)
    if result.question and match.arguments == question.arguments:
        result.answer = result.question.text = f"I could not tell which you mean. {result.answer}"
    return result


async def _run_or_ask(attempt: Attempt, match: offline.Match) -> Result:
    assert match.operation is not None
    operation = attempt.service.blueprint.handlers[match.operation].operation
    if denial := denied_to_user(attempt, operation):
        return denial
    if offer := await _offer(attempt, match.operation, match.arguments):
        return ask(attempt, offer.text, match.operation, match.arguments, offer.labels)
    if match.question:
        for slot in slots_of(operation):
            if slot.kind == "other" and slot.required and slot.name not in match.arguments:
                why = f"I need a model to read the {slot.label}, and none is set."
                return Result.of(attempt.task, "refused", why)
        return ask(attempt, match.question, match.operation, match.arguments)
    return await run_operation(attempt, match.operation, match.arguments)


async def _offer(attempt: Attempt, name: str | None, known: dict[str, Any]) -> Offer | None:
    """The question for the first missing argument, if its possible answers are known."""
    operation = attempt.card.operation(name)
    if operation is None:
        return None
    missing = [slot for slot in slots_of(operation) if slot.required and slot.name not in known]
    if not missing:
        return None
    slot = missing[0]
    if own := attempt.service.blueprint.handlers[operation.name].questions.get(slot.name):
        async with attempt.service.database.read() as db:
            return Offer(slot, *await own(attempt.call(db), known))
    if slot.choices and len(missing) == 1:
        choices = [(each, str(each)) for each in slot.choices]
        return Offer(slot, f"Please tell me the {slot.label}.", choices)
    return None
