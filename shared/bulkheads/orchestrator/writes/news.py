"""Bringing into a conversation what has become of its user's work outside any turn."""

import asyncio
from collections.abc import Iterable, Sequence

from sqlalchemy import Update

from bulkheads.contract import Result, Task
from bulkheads.contract.caps import cut
from bulkheads.orchestrator.conversation.events import (
    Assigned,
    Event,
    Listed,
    Noted,
    Proposed,
    TaskEnded,
    WriteEnded,
)
from bulkheads.orchestrator.conversation.views import user
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import in_turn, views, wording
from bulkheads.orchestrator.writes.states import State
from bulkheads.orchestrator.writes.table import Work

_MOST_NEWS = 20
_MOST_LISTED = 10


async def take_news(run: Run) -> bool:
    """Settle what is in doubt, and record what has ended. What asks something is left for later.

    Returns False if the user has no work that is news, or is waiting or under way.
    """
    writes, known = run.parts.writes, run.parts.experts.manifests
    run.asking = []
    if not (run.turn.waiting or run.turn.standing or await writes.has_open(run.user)):
        return False
    unsettled = [row for row in await writes.unsettled(run.user, run.thread) if row.expert in known]
    await asyncio.gather(*map(run.parts.runner.advance, unsettled))

    steps = (*run.turn.steps, *run.turn.earlier)
    waiting = {write.id: (step, write) for step in steps for write in step.waiting}
    rows = await writes.find(run.user, waiting)
    for id, (step, write) in waiting.items():
        if id not in rows or rows[id].state != State.PROPOSED:
            await in_turn.record(run, step, write, rows.get(id))
    for row in await writes.with_news(run.user, run.thread, _MOST_NEWS):
        if _asks(run, row):
            run.asking.append(row)
        elif row.id not in waiting:
            await _tell(run, row, "news")
    return True


async def take_questions(run: Run) -> None:
    """Put to the user a request whose effect has changed, or what a job has ended in asking."""
    for row in run.asking:
        # The user's next message is an answer, which no other question may take for its own.
        if user.reply(run.turn).question:
            return
        steps = (*run.turn.steps, *run.turn.earlier)
        shown = next((s for s in steps if any(w.id == row.id for w in s.waiting)), None)
        room = run.settings.max_tasks - len(run.turn.steps) - len(run.turn.standing)
        if shown and shown.is_carried:
            await in_turn.show(run, shown, row)
            _note_change(run, row)
        elif not shown and room > 0:
            await _carry_on(run, row)
        else:
            continue
        run.asked.append(row)
    run.asking = []


async def list_under_way(run: Run) -> None:
    for row in reversed(await run.parts.writes.under_way(run.user, _MOST_LISTED)):
        if row.expert in run.parts.experts.manifests:
            listed = Listed(
                name=_name(row),
                ticket=row.id,
                expert=row.expert,
                what=cut(wording.what(row), 200),
                progress=cut(wording.progress(row), 200),
                is_here=row.thread_id == run.thread,
            )
            run.add(listed, row.expert)


async def stop(run: Run, names: Sequence[str]) -> None:
    """Cancel the listed work with these names, and note what came of it."""
    writes, tickets = run.parts.writes, [e.ticket for e in run.turn.all(Listed) if e.name in names]
    for row in (await writes.find(run.user, tickets)).values():
        is_stopped = await run.parts.runner.cancel(row)
        row = (await writes.find(run.user, [row.id])).get(row.id, row)
        if row.state in (State.CLOSED, State.UNKNOWN):
            await _tell(run, row, "cancel")
        else:
            being = f"This is being stopped: {wording.what(row)}"
            text = being if is_stopped else wording.too_late(row)
            run.add(Noted(text=text, topic="cancel", expert=row.expert), row.expert)


def telling_again(run: Run, left: Iterable[Event], taken: Iterable[Event]) -> Update:
    """A write on a branch that is left is still a fact, so it becomes news for the new branch."""
    known = {e.write: 0.0 for e in left if isinstance(e, Proposed | WriteEnded | Noted) and e.write}
    for event in sorted(taken, key=lambda each: each.id):
        match event:
            case Noted(is_outcome=True, write=str(write)):
                known[write] = event.at
            case WriteEnded(result=result) if result.status not in ("pending", "unknown"):
                known[event.write] = event.at
    return run.parts.writes.telling_again(run.user, known)


async def _tell(run: Run, row: Work, topic: str) -> None:
    is_known = row.expert in run.parts.experts.manifests
    text = wording.news(row) if is_known else wording.of_removed_expert(row, views.status(row))
    about = {"expert": row.expert, "write": row.id, "origin": row.task_key}
    said = {"text": text, "topic": topic, "is_outcome": row.state == State.CLOSED}
    note = Noted.model_validate(said | about)
    await run.log.add_if(run.parts.writes.taking_news(row), lambda: run.add(note, row.expert))


def _asks(run: Run, row: Work) -> bool:
    is_asking = row.state == State.PROPOSED or views.status(row) in (
        "needs_input",
        "needs_approval",
    )
    return is_asking and row.expert in run.parts.experts.manifests


async def _carry_on(run: Run, row: Work) -> None:
    """The row becomes a task of this turn."""
    task, result = row.task, views.outcome(row)
    if result:
        task = Task(expert=row.expert, instruction=wording.what(row))
    task.id = _name(row)
    if result:
        shown = await in_turn.propose_next(run, row, result)
    else:
        shown = [(row, await in_turn.as_shown(run, row))]
        _note_change(run, row)
    ended = (result or Result.of(task, "needs_approval")).model_copy(update={"task_id": task.id})
    run.add(Assigned(source="earlier work", tasks=(task,)), row.expert)
    step = run.turn.steps[-1]
    run.add(TaskEnded(step=step.key, result=ended, is_steered=True), row.expert)
    in_turn.record_proposals(run, step, shown)


def _note_change(run: Run, row: Work) -> None:
    run.add(Noted(text=wording.CHANGED, write=row.id), row.expert)


def _name(row: Work) -> str:
    """What a planner calls it. The letter keeps a model from writing it as a number."""
    return f"p{row.id[:5]}"
