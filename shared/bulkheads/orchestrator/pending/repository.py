"""The rows of work that outlives its turn. Each change is conditional, and the first wins."""

import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, case, or_, select, update
from sqlalchemy.orm import InstrumentedAttribute

from bulkheads.contract import Task
from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.pending.states import SETTLE_FOR_SECONDS
from bulkheads.orchestrator.tables import OPEN, Work
from bulkheads.storage.database import Database

Clock = InstrumentedAttribute[float | None]
"""A column that holds when something is next due for a row."""

_LISTED_SECONDS = SETTLE_FOR_SECONDS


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
        is_open = Work.state.in_(OPEN)
        recent = Work.changed_at > time.time() - _LISTED_SECONDS
        own = select(Work).where(Work.user_id == user, Work.opened_at.is_not(None))
        own = own.where(or_(is_open, recent)).order_by(is_open.desc(), Work.opened_at.desc())
        own = own.where(Work.thread_id == thread) if thread else own
        return await self._all(own.limit(limit).offset(offset))

    async def under_way(self, user: str, limit: int) -> list[Work]:
        """A user's newest jobs and requests to approvers that have not ended."""
        own = select(Work).where(Work.user_id == user, Work.state.in_(set(OPEN) - {"unknown"}))
        return await self._all(own.order_by(Work.opened_at.desc()).limit(limit))

    async def waiting_for(self, caller: Caller, limit: int, offset: int) -> list[Work]:
        """Other users' requests that this one may decide, oldest first."""
        named = or_(Work.approver == caller.user, Work.approver_role.in_(caller.roles))
        waiting = select(Work).where(Work.state == "waiting", Work.expires_at > time.time())
        waiting = waiting.where(named, Work.user_id != caller.user).order_by(Work.opened_at)
        return await self._all(waiting.limit(limit).offset(offset))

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

    async def due(self, clock: Clock, but_for: Collection[str], limit: int) -> list[Work]:
        """The rows that have been due longest, but for those at some experts."""
        due = select(Work).where(clock <= time.time(), Work.expert.not_in(but_for))
        return await self._all(due.order_by(clock).limit(limit))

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
