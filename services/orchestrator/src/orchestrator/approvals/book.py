"""The record of proposals. Each change of state is one conditional update, so the first wins."""

import time
from typing import Any

from sqlalchemy import ColumnElement, and_, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Proposal, Result, Task, fingerprint
from orchestrator.run import Run
from orchestrator.service import database
from orchestrator.tables import Write

_SETTLE_FOR_SECONDS = 7 * 24 * 3600


async def propose(
    run: Run, turn_id: str, task: Task, proposals: list[Proposal]
) -> dict[str, Proposal]:
    """Record proposals, and return what to show of each, by the id of its row.

    All tries of one request share a row, whatever their thread. One that is on its way, or done,
    is left alone.
    """
    shown = {}
    async with database.write(lock=f"proposals {run.who.user}") as db:
        for proposal in proposals:
            proposal = await _as_before(db, run, task, proposal)
            id = _row_id(run, task, proposal)
            fresh = {
                "thread_id": run.thread,
                "turn_id": turn_id,
                "task_key": _task_key(task),
                "proposal": proposal.model_dump(),
                "state": "pending",
                "raised_at": None,
                "notice": None,
            }
            row = database.insert(Write).values(
                id=id, user_id=run.who.user, expert=task.expert, **fresh
            )
            at_rest = or_(Write.state == "pending", and_(Write.state == "closed", ~_landed()))
            await db.execute(
                row.on_conflict_do_update(index_elements=["id"], set_=fresh, where=at_rest)
            )
            shown[id] = proposal
    return shown


async def _as_before(db: AsyncSession, run: Run, task: Task, proposal: Proposal) -> Proposal:
    """A repeated proposal keeps its first key, and its first spelling if the effect is the same."""
    own = select(Write.proposal).where(Write.user_id == run.who.user)
    if task.operation:  # two revisions of an expert may derive different keys from one task
        counts = or_(Write.state != "closed", _landed())
        if earlier := await db.scalar(own.where(Write.task_key == _task_key(task), counts)):
            proposal = proposal.model_copy(update={"key": earlier["key"]})
    waiting = own.where(Write.id == _row_id(run, task, proposal), Write.state == "pending")
    earlier = await db.scalar(waiting)
    is_same = earlier and (earlier["key"], earlier["effect"]) == (proposal.key, proposal.effect)
    return Proposal.model_validate(earlier) if is_same else proposal


async def mark_raised(run: Run, ids: list[str]) -> None:
    """Note when a person could first have seen these."""
    await _change(run, Write.id.in_(ids), Write.raised_at.is_(None), raised_at=time.time())


async def find(run: Run, ids: list[str]) -> dict[str, Write]:
    rows = {row.id: row for row in await _select(run, Write.id.in_(ids))}
    return {id: rows[id] for id in ids if id in rows}


async def left_open(run: Run, turn_id: str) -> list[Write]:
    """What this thread's other turns left open, and the user's writes that have news."""
    here = and_(Write.thread_id == run.thread, Write.turn_id != turn_id)
    doubtful = and_(Write.state == "unknown", Write.approved_at > time.time() - _SETTLE_FOR_SECONDS)
    undecided = and_(here, Write.state.in_(["pending", "sent"]))
    return await _select(run, or_(undecided, doubtful, Write.notice == "due"))


async def in_doubt(run: Run) -> list[Write]:
    return await _select(run, Write.state == "unknown")


async def mark_warned(run: Run, ids: list[str]) -> bool:
    """Note that the user knows these to be unknown. False if they knew already."""
    unaware = Write.id.in_(ids), Write.state == "unknown", Write.notice.is_(None)
    return await _change(run, *unaware, notice="warned")


async def mark_told(run: Run, row: Write) -> bool:
    """Note that the user knows how an operator closed this. False if they knew already."""
    return await _change(run, Write.id == row.id, Write.notice == "due", notice=None)


async def may_have_landed(run: Run, task: Task) -> list[Write]:
    """The writes that an earlier try of this very task sent, unless they are known to be void."""
    sent = or_(Write.state.in_(["sent", "unknown"]), _landed())
    return await _select(run, and_(Write.task_key == _task_key(task), sent))


async def decline(run: Run, row: Write, result: Result) -> bool:
    """Close a proposal that was never approved. False if someone decided it first."""
    return await _change(
        run, *_as_shown(row), state="closed", result=result.model_dump(mode="json")
    )


async def replace(run: Run, row: Write, proposal: Proposal) -> bool:
    """Put an edited proposal in place of the one shown. False if someone decided that first."""
    return await _change(run, *_as_shown(row), proposal=proposal.model_dump(), raised_at=None)


async def mark_sent(run: Run, row: Write, proposal: Proposal) -> bool:
    """Record an approval before its write is sent. False if someone decided it first."""
    sent = {"proposal": proposal.model_dump(), "approved_at": run.received_at, "sends": 1}
    return await _change(run, *_as_shown(row), state="sent", **sent)


async def mark_resent(run: Run, row: Write) -> bool:
    """Record that another copy is on its way. False if the write is no longer in flight."""
    return await _change(run, *_in_flight(row), sends=Write.sends + 1)


async def record(run: Run, row: Write, result: Result, *, if_sent_once: bool = False) -> bool:
    """Record what became of a sent write."""
    outcome: dict[str, Any] = {"state": "closed", "result": result.model_dump(mode="json")}
    if result.status == "unknown":
        outcome = {"state": "unknown"}
    elif result.status == "needs_approval":  # its effect has changed, so it is asked again
        proposal = result.proposals[0].model_dump()
        outcome = {"state": "pending", "proposal": proposal, "raised_at": None}
    once = [Write.sends == 1] if if_sent_once else []
    return await _change(run, *_in_flight(row), *once, **outcome)


def _row_id(run: Run, task: Task, proposal: Proposal) -> str:
    return fingerprint(run.who.user, task.expert, proposal.key)


def _task_key(task: Task) -> str:
    return fingerprint(
        task.request_key, task.expert, task.operation, task.arguments, task.occurrence
    )


def _landed() -> ColumnElement[bool]:
    return and_(Write.state == "closed", Write.result["status"].as_string() == "ok")


def _as_shown(row: Write) -> list[ColumnElement[bool]]:
    return [Write.id == row.id, Write.state == "pending", Write.raised_at == row.raised_at]


def _in_flight(row: Write) -> list[ColumnElement[bool]]:
    return [Write.id == row.id, Write.state.in_(["sent", "unknown"])]


async def _select(run: Run, condition: ColumnElement[bool]) -> list[Write]:
    async with database.read() as db:
        return list(await db.scalars(select(Write).where(Write.user_id == run.who.user, condition)))


async def _change(run: Run, *conditions: ColumnElement[bool], **values: Any) -> bool:
    change = update(Write).where(Write.user_id == run.who.user, *conditions).values(values)
    async with database.write() as db:
        return (await db.scalars(change.returning(Write.id))).first() is not None
