"""Writes that an earlier turn, or an earlier try of this one, left open."""

import asyncio
from collections.abc import Collection

from bulkheads.contract import Result, Task
from bulkheads.orchestrator.pending import views, words
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.tables import Work
from bulkheads.orchestrator.turn import Turn


async def close_earlier_turns(run: Run, turn: Turn, kept: Collection[str]) -> None:
    """Decline proposals, but for `kept`, and try now to settle the writes that are in doubt."""
    known = run.parts.experts.manifests
    rows = [row for row in await run.writes.left_open(turn.id) if row.expert in known]
    rows = [row for row in rows if row.id not in kept]
    settle = run.parts.follower.advance
    closing = (decline(run, row) if row.state == "pending" else settle(row) for row in rows)
    for row, note in zip(rows, await asyncio.gather(*closing), strict=True):
        turn.note(row.expert, note)


async def as_a_repeat(run: Run, task: Task, failure: Result) -> Result:
    """A failure promises that nothing changed. If an earlier try wrote, report that instead."""
    rows = await run.writes.may_have_landed(task)
    if not rows:
        return failure
    if task.operation and rows[0].state not in ("sent", "unknown"):
        return views.for_turn(rows[0], run.thread).model_copy(update={"task_id": task.id})
    answer = f"This was sent to {task.expert} before, and I cannot tell yet how it ended."
    return Result.of(task, "unknown", answer, usage=failure.usage)


async def decline(run: Run, row: Work) -> str | None:
    """Close a proposal that a later request has overtaken. Returns what could be said of it."""
    effect = words.undone(row.proposal["effect"])
    note = f"Your new message declined this, so it was not done: {effect}"
    return note if await close(run, row, Result.of(row.task, "rejected", note)) else None


async def close(run: Run, row: Work, result: Result) -> bool:
    """End a proposal that was never approved. False if someone decided it first."""
    if is_first := await run.writes.decline(row, result):
        await run.parts.experts.withdraw(row.task, run.who)
    return is_first
