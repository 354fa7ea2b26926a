"""Tasks in words, with no model: the offline matcher, over this expert's own card."""

from bulkheads import offline
from bulkheads.contract import Question, Result
from bulkheads.expert.job import Job
from bulkheads.expert.typed import ask, run_operation


async def work_offline(job: Job) -> Result:
    task, card = job.task, job.card
    if task.reply_to:
        return await _carry_on(job, task.reply_to)
    match = offline.choose(task.in_words(), card)
    if match.operation is None:
        able = " ".join(operation.description for operation in card.operations)
        return ask(job, f"What would you like {card.name} to do? It can: {able}")
    return await _run_or_ask(job, match)


async def _carry_on(job: Job, question: Question) -> Result:
    match = offline.carry_on(job.task.in_words(), question, job.card)
    if match is None:  # not an answer to the question, so the planner should see it
        return Result.of(job.task, "handoff")
    return await _run_or_ask(job, match)


async def _run_or_ask(job: Job, match: offline.Match) -> Result:
    assert match.operation is not None
    if match.question:
        return ask(job, match.question, match.operation, match.arguments)
    return await run_operation(job, match.operation, match.arguments)
