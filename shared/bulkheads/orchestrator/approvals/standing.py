"""Proposals that wait when the next message comes. It may leave them standing, or replace them."""

import asyncio

from bulkheads.contract import Result
from bulkheads.orchestrator.approvals.recovery import decline
from bulkheads.orchestrator.rules import reply, schedule
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import Standing, Turn, undecided


async def take_over(run: Run, earlier: Turn) -> Standing | None:
    """What the earlier turn left waiting, if the database agrees that all of it still waits."""
    standing = _left_waiting(earlier) if earlier.pending_writes() else earlier.standing
    if standing is None or len(standing.steps) > run.settings.max_tasks:
        return None
    ids = undecided(standing.steps)
    rows = await run.writes.find(ids)
    return standing if [row.state for row in rows.values()] == ["pending"] * len(ids) else None


def _left_waiting(turn: Turn) -> Standing:
    """The steps that are not finished, and those whose results they take."""
    inputs = {name for step in turn.steps if not step.finished for name in step.task.after}
    kept = [step for step in turn.steps if not step.finished or step.task.id in inputs]
    copies = [step.model_copy(update={"spans": [], "is_carried": True}, deep=True) for step in kept]
    origin = turn.model_copy(update={"standing": None}, deep=True)
    return Standing(steps=copies, then=turn.then, origin=origin)


async def keep_or_drop(run: Run, turn: Turn, standing: Standing) -> None:
    """Ask for the same approval again, unless the planner has replaced or withdrawn it."""
    ids = [id for id in undecided(standing.steps) if id not in turn.pending_writes()]
    is_replaced = any(step.awaits_approval and step.round > 0 for step in turn.steps)
    is_withdrawn = any(plan.withdraw for plan in turn.plans.values())
    has_room = len(turn.steps) + len(standing.steps) <= run.settings.max_tasks
    if ids and has_room and not (is_replaced or is_withdrawn):
        await run.writes.lower(ids)
        await close_origin(run, turn, standing, is_kept=True)
        _reinstate(turn, standing)
        return
    rows = await run.writes.find(ids)
    notes = await asyncio.gather(*(decline(run, row) for row in rows.values()))
    if all(notes):  # or another thread has decided one meanwhile
        await close_origin(run, turn, standing, is_kept=not ids)
    is_understood = is_replaced or (is_withdrawn and turn.reply)
    for row, note in zip(rows.values(), notes, strict=True):
        if row.has_changed or not is_understood:  # such a card came unasked, and may be unread
            turn.note(row.expert, note)


async def close_origin(run: Run, turn: Turn, standing: Standing, *, is_kept: bool) -> None:
    """The turn that asked waits no longer: this one has declined its approval, or asks for it."""
    turn.earlier_approval = "asked again" if is_kept else "declined"
    if origin := standing.origin:
        for step in origin.steps:
            if step.awaits_approval:
                step.result = Result.of(step.task, "skipped" if is_kept else "rejected")
        await run.parts.on_turn(run.user, run.thread, origin)


def _reinstate(turn: Turn, standing: Standing) -> None:
    taken = [step.task.id for step in turn.steps]
    schedule.rename_reused([step.task for step in standing.steps], taken)
    for step in standing.steps:
        step.round = turn.rounds
        if step.result:
            step.result.task_id = step.task.id
        if step.finished:
            turn.told.append(reply.mark(step))
    turn.steps += standing.steps
    turn.then, turn.reviewed = turn.then or standing.then, turn.rounds
