"""The rows of work that outlives its turn. Each change is conditional, and the first wins."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, bindparam, case, func, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute

from bulkheads.contract import Proposal, Result, Task
from bulkheads.contract.task import forgotten
from bulkheads.identity.shared_claims import are_shared
from bulkheads.identity.tokens import Caller
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.pending import states
from bulkheads.orchestrator.tables import OPEN, UNDECIDED, Work
from bulkheads.storage.database import Database

Clock = InstrumentedAttribute[float | None]
"""A column that holds when something is next due for a row."""
Lane = tuple[str, str]
"""An expert and a state."""

_LISTED_SECONDS = states.SETTLE_FOR_SECONDS


class Tickets:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def find(self, ticket: str) -> Work | None:
        """Anyone's. The caller must check whose it is."""
        if not ticket.isalnum():
            return None
        rows = await self._all(select(Work).where(Work.id == ticket, Work.opened_at.is_not(None)))
        return rows[0] if rows else None

    async def of(self, user: str, thread: str | None, limit: int, offset: int) -> list[Work]:
        """A user's own: the open ones, and then those that ended lately. Each newest first."""
        recent = Work.changed_at > time.time() - _LISTED_SECONDS
        own = select(Work).where(Work.user_id == user, Work.opened_at.is_not(None))
        own = own.where(or_(Work.is_open, recent))
        own = own.where(Work.thread_id == thread) if thread else own
        own = own.order_by(Work.is_open.desc(), Work.opened_at.desc(), Work.id)
        return await self._all(own.limit(limit).offset(offset))

    async def under_way(self, user: str, limit: int) -> list[Work]:
        """A user's newest jobs and requests to approvers that have not ended."""
        own = select(Work).where(Work.user_id == user, Work.state.in_(set(OPEN) - {"unknown"}))
        return await self._all(own.order_by(Work.opened_at.desc()).limit(limit))

    async def waiting_for(self, caller: Caller, limit: int, offset: int) -> list[Work]:
        """Other users' requests that this one may decide, oldest first."""
        named = or_(Work.approver == caller.user, Work.approver_role.in_(caller.roles))
        waiting = and_(Work.state == "waiting", Work.expires_at > time.time(), named)
        async with self._database.read() as db:
            groups = await db.scalars(select(Work.same).where(waiting).distinct())
            own = [each for each in groups if each and are_shared(each, caller.claims)]
            theirs = select(Work).where(waiting, Work.same.in_(own), Work.user_id != caller.user)
            page = theirs.order_by(Work.opened_at, Work.id).limit(limit).offset(offset)
            return list(await db.scalars(page))

    async def fill_in_same(self, manifests: Mapping[str, Manifest]) -> None:
        """For the requests that format version 2 stored. No migration knows the manifests."""
        bare = select(Work).where(Work.state.in_(["waiting", "changed"]), Work.same.is_(None))
        async with self._database.write(lock="same") as db:
            for row in await db.scalars(bare):
                proposal = Proposal.model_validate(row.proposal)
                row.same = states.same_of(proposal, manifests.get(row.expert), row.asker)

    async def note_role(self, caller: Caller) -> None:
        """Give a user's unsent requests the role of this token, unless they know a newer one."""
        unsent = Work.user_id == caller.user, Work.state.in_(["waiting", "granted"])
        known = func.coalesce(Work.asker["signed_in_at"].as_float(), Work.opened_at)
        outdated = select(Work).where(*unsent, known <= caller.signed_in_at)
        latest = {"latest_role": list(caller.roles), "signed_in_at": caller.signed_in_at}
        if any(row.asker != (row.asker or {}) | latest for row in await self._all(outdated)):
            async with self._database.write() as db:
                for row in await db.scalars(outdated.order_by(Work.id).with_for_update()):
                    row.asker = (row.asker or {}) | latest

    async def with_news(self, user: str, thread: str, teller: str, limit: int) -> list[Work]:
        """What this turn is to tell, or told before it was regenerated.

        News goes to the conversation that its work came from. That of a write which is in doubt
        by a fault cannot wait for its user to come back there, so it goes to their next turn.
        """
        unwarned = and_(Work.state == "unknown", Work.notice.is_(None))
        is_news = or_(Work.notice == "due", unwarned, Work.told_in == teller)
        own = select(Work).where(Work.user_id == user, is_news)
        own = own.where(or_(Work.thread_id == thread, ~Work.is_meant_to_wait))
        return await self._all(own.order_by(Work.changed_at).limit(limit))

    async def mark_told(self, user: str, ticket: str, state: str, teller: str) -> bool:
        """False if another turn has told of that state, or it has changed meanwhile."""
        untold = Work.notice.is_(None) if state == "unknown" else Work.notice == "due"
        ours = Work.user_id == user, Work.state == state, or_(untold, Work.told_in == teller)
        notice = "warned" if state == "unknown" else None
        return bool(await self._change(ticket, *ours, notice=notice, told_in=teller))

    async def mark_untold(self, user: str, ticket: str, teller: str) -> None:
        """For a turn that took some news, and died before it replied."""
        notice = case((Work.state == "unknown", None), else_="due")
        ours = Work.user_id == user, Work.told_in == teller
        await self._change(ticket, *ours, notice=notice, told_in=None)

    async def payload(self, row: Work) -> Task | None:
        async with self._database.read() as db:
            stored = await db.scalar(select(Work.payload).where(Work.id == row.id))
        return Task.model_validate(stored) if stored else None

    async def move(self, row: Work, **values: Any) -> Work | None:
        """Change a row, unless it has moved on since it was read."""
        as_read = Work.state == row.state, Work.sends == row.sends, Work.raised_at == row.raised_at
        return await self._change(row.id, *as_read, **values)

    async def due(self, clock: Clock, but_for: Collection[Lane], limit: int) -> list[Work]:
        """The rows that are due, but for those in some lanes."""
        due = select(Work).where(clock <= time.time())
        due = due.where(*(or_(Work.expert != name, Work.state != state) for name, state in but_for))
        if clock is Work.announce_at:  # no fresh event waits behind a backlog
            return await self._all(due.order_by(clock.desc()).limit(limit))
        return await self._all(due.where(Work.state.not_in(UNDECIDED)).order_by(clock).limit(limit))

    async def expire(self, outcome: Callable[[Work], Result], limit: int) -> int:
        """Close some of the requests that nobody decided in time, and return how many."""
        now = time.time()
        is_late = and_(or_(*(Work.state == each for each in UNDECIDED)), Work.expires_at <= now)
        late = select(Work).where(Work.due_at <= now, is_late).limit(limit)
        if rows := await self._all(late):
            own = {"result": bindparam("outcome"), "announce_at": Work.expires_at}
            closing = update(Work).where(Work.id == bindparam("ticket"), is_late)
            closing = closing.values(states.closed(outcome(rows[0])) | own)
            each = [{"ticket": r.id, "outcome": outcome(r).model_dump(mode="json")} for r in rows]
            async with self._database.write(lock="expiry") as db:
                await (await db.connection()).execute(closing, each)
        return len(rows)

    async def forget(self, user: str) -> None:
        """Erase a user's ended jobs. A write's row stops a repeat, so it loses only its answer."""
        ended = select(Work).where(Work.user_id == user, Work.state == "closed")
        async with self._database.write() as db:
            for row in await db.scalars(ended.order_by(Work.id).with_for_update()):
                if not row.is_write:
                    await db.delete(row)
                elif row.result:
                    row.result = forgotten(row.result)

    async def reset(self, row: Work, clock: Clock, to: float | None) -> Work | None:
        """Set a row's clock, unless another replica or a change of state has set it."""
        return await self._change(row.id, clock == getattr(row, clock.key), **{clock.key: to})

    async def _all(self, query: Select[Work]) -> list[Work]:
        async with self._database.read() as db:
            return list(await db.scalars(query))

    async def _change(
        self, id: str, *conditions: ColumnElement[bool], **values: Any
    ) -> Work | None:
        change = update(Work).where(Work.id == id, *conditions).values(values)
        async with self._database.write() as db:
            return await db.scalar(change.returning(Work))
