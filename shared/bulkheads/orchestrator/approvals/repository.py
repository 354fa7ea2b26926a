"""The record of proposed writes. Each change of state is one conditional update: the first wins."""

import time
from typing import Any

from sqlalchemy import ColumnElement, and_, case, func, or_, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Proposal, Result, Task, fingerprint
from bulkheads.contract.task import origin_of
from bulkheads.manifest import Limits
from bulkheads.orchestrator.pending import states, words
from bulkheads.orchestrator.tables import OPEN, WITH_USER, Work
from bulkheads.storage.database import Database


class Writes:
    """One user's writes, as seen from one thread. It can reach no other user's."""

    def __init__(self, database: Database, user: str, thread: str) -> None:
        self._database, self._user, self._thread = database, user, thread

    async def propose(
        self, turn_id: str, task: Task, proposals: list[Proposal]
    ) -> dict[str, Proposal]:
        """Record proposals, and return what to show of each, by the id of its row.

        All tries of one request share a row, whatever their thread. One that is on its way, or
        done, is left alone, and so is a job, or one that is with its approver or was decided there.
        """
        shown = {}
        undone = and_(Work.state == "closed", ~Work.is_meant_to_wait, ~_landed())
        at_rest = or_(Work.state.in_(WITH_USER), undone)
        ticket_kept = {"opened_at": case((Work.is_meant_to_wait, Work.opened_at))}
        async with self._database.write(lock=f"proposals {self._user}") as db:
            for proposal in proposals:
                proposal = await self._as_before(db, task, proposal)
                id = self._row_id(task, proposal)
                fresh = {
                    "thread_id": self._thread,
                    "turn_id": turn_id,
                    "task_key": origin_of(task),
                    "proposal": proposal.model_dump(),
                    "state": "pending",
                    "raised_at": None,
                    "notice": None,
                    "touched_at": time.time(),
                }
                row = self._database.insert(Work).values(
                    id=id, user_id=self._user, expert=task.expert, **fresh
                )
                await db.execute(
                    row.on_conflict_do_update(
                        index_elements=["id"], set_=fresh | ticket_kept, where=at_rest
                    )
                )
                shown[id] = proposal
        return shown

    async def follow_job(
        self, turn_id: str, task: Task, started: Result, change: states.Change
    ) -> Work:
        """Record a job that its expert has taken on, unless a repeat of its request has done so."""
        ticket = str(started.ticket)
        what = words.of_job(task)
        proposal = Proposal(
            operation=task.operation or "", arguments={}, effect=what, digest="", key=ticket
        )
        own = {"user_id": self._user, "expert": task.expert}
        row = self._database.insert(Work).values(
            id=self._row_id(task, proposal),
            thread_id=self._thread,
            turn_id=turn_id,
            task_key=ticket,
            proposal=proposal.model_dump(),
            **own | change | {"opened_at": time.time()},
        )
        async with self._database.write(lock=f"proposals {self._user}") as db:
            earlier = await db.scalar(select(Work).filter_by(job=ticket, **own))
            return earlier or (await db.scalars(row.returning(Work))).one()

    async def find(self, ids: list[str]) -> dict[str, Work]:
        rows = {row.id: row for row in await self._select(Work.id.in_(ids))}
        return {id: rows[id] for id in ids if id in rows}

    async def left_open(self, turn_id: str) -> list[Work]:
        """What this thread's other turns left open, and the user's writes that are in doubt."""
        here = and_(Work.thread_id == self._thread, Work.turn_id != turn_id)
        undecided = and_(here, Work.state.in_(["pending", "sent"]))
        recent = Work.approved_at > time.time() - states.SETTLE_FOR_SECONDS
        doubtful = and_(Work.state == "unknown", recent)
        return await self._select(or_(undecided, doubtful))

    async def in_doubt(self) -> list[Work]:
        return await self._select(Work.state == "unknown")

    async def may_have_landed(self, task: Task) -> list[Work]:
        """The writes that an earlier try of this very task sent, less those known to be void."""
        sent = or_(Work.state.in_(["sent", *OPEN]), _landed())
        return await self._select(and_(Work.task_key == origin_of(task), sent))

    async def mark_raised(self, ids: list[str]) -> None:
        """Note when a person could first have seen these."""
        await self._change(Work.id.in_(ids), Work.raised_at.is_(None), raised_at=time.time())

    async def lower(self, ids: list[str]) -> None:
        """Let no decision reach these proposals until they are raised again."""
        await self._change(Work.id.in_(ids), Work.state == "pending", raised_at=None)

    async def mark_warned(self, ids: list[str]) -> bool:
        """Note that the user knows these to be unknown. False if they knew already."""
        unaware = Work.id.in_(ids), Work.state == "unknown", Work.notice.is_(None)
        return await self._change(*unaware, notice="warned")

    async def mark_told(self, row: Work) -> bool:
        """Note that the user has been given its outcome, as the result of a repeat."""
        return await self._change(Work.id == row.id, Work.notice == "due", notice=None)

    async def decline(self, row: Work, result: Result) -> bool:
        """Close a proposal that was never approved. False if someone decided it first."""
        return await self._change(*_as_shown(row), **_closed(row, result))

    async def take_back(self, row: Work, turn_id: str) -> bool:
        """Make a request whose effect has changed a proposal of this turn, under its ticket."""
        undecided = Work.id == row.id, Work.state.in_(WITH_USER)
        return await self._change(*undecided, state="pending", turn_id=turn_id, raised_at=None)

    async def replace(self, row: Work, proposal: Proposal) -> bool:
        """Put an edited proposal in place of the one shown. False if someone decided that first."""
        return await self._change(*_as_shown(row), proposal=proposal.model_dump(), raised_at=None)

    async def mark_approved(self, row: Work, change: states.Change) -> bool:
        """Record its user's yes before anything is sent. False if someone decided it first."""
        return await self._change(*_as_shown(row), **change)

    async def mark_waiting(self, row: Work, change: states.Change, most: int) -> bool:
        """As `mark_approved`, for an approver. Also False if the user has `most` waiting."""
        own = Work.user_id == self._user
        waiting = select(func.count()).where(own, Work.state.in_(["waiting", "changed"]))
        passing = update(Work).where(own, *_as_shown(row)).values(change).returning(Work.id)
        async with self._database.write(lock=f"proposals {self._user}") as db:
            return (await db.scalar(waiting) or 0) < most and await db.scalar(passing) is not None

    async def mark_resent(self, row: Work, due_at: float) -> bool:
        """Record that another copy is on its way. False if the write is no longer in flight."""
        return await self._change(*_in_flight(row), sends=Work.sends + 1, due_at=due_at)

    async def record(
        self, row: Work, result: Result, limits: Limits, *, if_sent_once: bool = False
    ) -> bool:
        """Record what became of a sent write. False if it is no longer in flight."""
        outcome: states.Change
        if result.status == "unknown":
            outcome = states.in_doubt(result)
        elif result.status == "pending":
            outcome = states.running(result, limits)
        elif result.status == "needs_approval":  # its effect has changed, so it is asked again
            proposal = result.proposals[0].model_dump()
            outcome = {"state": "pending", "proposal": proposal, "raised_at": None, "due_at": None}
            outcome["opened_at"] = None
        else:
            outcome = _closed(row, result)
        once = [Work.sends == 1] if if_sent_once else []
        return await self._change(*_in_flight(row), *once, **outcome)

    async def _as_before(self, db: AsyncSession, task: Task, proposal: Proposal) -> Proposal:
        """A repeat keeps its first key, and also its first spelling if the effect is the same."""
        own = select(Work.proposal).where(Work.user_id == self._user)
        if task.operation:  # two revisions of an expert may derive different keys from one task
            counts = or_(Work.state != "closed", _landed())
            if earlier := await db.scalar(own.where(Work.task_key == origin_of(task), counts)):
                proposal = proposal.model_copy(update={"key": earlier["key"]})
        waiting = own.where(Work.id == self._row_id(task, proposal), Work.state == "pending")
        earlier = await db.scalar(waiting)
        is_same = earlier and (earlier["key"], earlier["effect"]) == (proposal.key, proposal.effect)
        return Proposal.model_validate(earlier) if is_same else proposal

    def _row_id(self, task: Task, proposal: Proposal) -> str:
        return fingerprint(self._user, task.expert, proposal.key)

    async def _select(self, condition: ColumnElement[bool]) -> list[Work]:
        async with self._database.read() as db:
            return list(await db.scalars(select(Work).where(Work.user_id == self._user, condition)))

    async def _change(self, *conditions: ColumnElement[bool], **values: Any) -> bool:
        change = update(Work).where(Work.user_id == self._user, *conditions).values(values)
        async with self._database.write() as db:
            return (await db.scalars(change.returning(Work.id))).first() is not None


def _closed(row: Work, result: Result) -> states.Change:
    """Its user is told in this turn. If it has a ticket, the webhook is told too."""
    if row.opened_at:
        return states.closed(result) | {"notice": None}
    return {"state": "closed", "result": result.model_dump(mode="json"), "due_at": None}


def _landed() -> ColumnElement[bool]:
    return and_(Work.state == "closed", Work.result["status"].as_string() == "ok")


def _as_shown(row: Work) -> list[ColumnElement[bool]]:
    return [Work.id == row.id, Work.state == "pending", Work.raised_at == row.raised_at]


def _in_flight(row: Work) -> list[ColumnElement[bool]]:
    return [Work.id == row.id, Work.state.in_(["sent", "unknown"])]
