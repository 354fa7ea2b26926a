"""A conversation in the hands of one run, which alone may add to it."""

import asyncio
import json
import logging
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import takewhile
from typing import Any, TypeVar

from sqlalchemy import Executable, Update, bindparam, insert, update
from sqlalchemy.exc import SQLAlchemyError

from bulkheads.errors import BulkheadsError
from bulkheads.orchestrator.conversation.events import Asked, Audience, Cut, Event
from bulkheads.orchestrator.conversation.fold import View, fold
from bulkheads.orchestrator.conversation.store import (
    ConversationRow,
    Conversations,
    Stored,
    parse,
)
from bulkheads.orchestrator.tables import Base

logger = logging.getLogger(__name__)

E = TypeVar("E", bound=Event)
OnBranch = Callable[[list[Event], list[Event]], Executable]
"""It is given the events that only the old branch has, and those that only the new one has."""

_LEASE_SECONDS = 8
_RENEW_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 0.25
_BUSY = "Another request is still at work on this conversation, so nothing was done. Try again."
_LOST = "This conversation was deleted, or taken over by another request, while this one ran."
_KEPT = [
    "history_key",
    "title",
    "head",
    "since",
    "thread_head",
    "events",
    "turns",
    "size",
    "used_at",
]
_CONVERSATIONS, _EVENTS = (Base.metadata.tables[name] for name in ("conversations", "events"))
_HELD = update(_CONVERSATIONS).filter_by(id=bindparam("own"), holder=bindparam("by"))
_HELD = _HELD.returning(_CONVERSATIONS.c.stopped_holder)
_RENEWAL = _HELD.where(_CONVERSATIONS.c.held_until > 0)
_APPEND = insert(_EVENTS)


class ConversationBusy(BulkheadsError):
    pass


class ConversationLost(BulkheadsError):
    pass


class Log:
    """Events are folded into `view` as they are added, and stored at the next `save`."""

    def __init__(self, store: Conversations, row: ConversationRow, path: list[Stored]) -> None:
        self.store, self.row = store, row
        self._own = {"own": row.id, "by": row.holder}
        self._unsaved: list[dict[str, Any]] = []
        self._statements: list[Executable] = []
        self._saving = asyncio.Lock()
        self._is_broken = self._is_released = False
        self.view, self.uncut_bytes = View(), 0
        self.on_stop: Callable[[], None] = lambda: None
        """It is called once its user has asked, on any replica, that this run stop."""
        self._read(path)

    def add(
        self,
        event: E,
        audience: Audience = None,
        *,
        tag: str | None = None,
        also: Iterable[Executable] = (),
    ) -> E:
        """Append an event. `also` is executed in the transaction that stores it."""
        row = self.row
        place = {"id": row.events + 1, "parent": row.head, "at": event.at or time.time()}
        event = event.model_copy(update=place | {"audience": audience})
        body = json.dumps(event.model_dump(mode="json", exclude_defaults=True))
        row.head = row.events = event.id
        row.turns += isinstance(event, Asked)
        row.size += len(body)
        if isinstance(event, Cut):
            row.since = event.since
        own = {"conversation_id": row.id, "id": event.id, "parent": event.parent, "tag": tag}
        self._unsaved.append(own | {"since": row.since, "kind": type(event).__name__, "body": body})
        self._statements += also
        self.view = fold([event], self.view)
        return event

    async def add_if(self, claim: Update, add: Callable[[], object]) -> None:
        """Call `add` if a conditional update finds its row, and commit the two together."""
        await asyncio.shield(self._save(claim=(claim, add)))

    async def save(self) -> None:
        if self._unsaved:
            await asyncio.shield(self._save())

    async def close(self) -> None:
        """Store what is left, and let the next run have the conversation."""
        await asyncio.shield(self._save(is_last=True))

    async def back_to(self, since: int) -> list[Event]:
        """The events of this branch from that one on."""
        path = self.store.walk(self.row.id, self.row.head, since)
        return [parse(each) async for each in path][::-1]

    async def branch(self, start: int, also: OnBranch | None = None) -> None:
        """Go on from another event. That is committed together with what `also` returns."""
        row, left, taken = self.row, [], []
        old, new = (self.store.walk(row.id, each) for each in (row.head, start))
        mine, theirs = await anext(old, None), await anext(new, None)
        head, since = (theirs.id, theirs.since) if theirs else (0, 0)
        while mine and not (theirs and theirs.id == mine.id):
            if theirs and theirs.id > mine.id:
                taken.append(parse(theirs))
                theirs = await anext(new, None)
            else:
                left.append(parse(mine))
                mine = await anext(old, None)
        if not mine:  # the two share no event
            taken += [parse(theirs), *[parse(each) async for each in new]] if theirs else []
        self._read([each async for each in self.store.walk(row.id, head, since)][::-1])
        row.head, row.since, row.thread_head = head, since, head
        self._statements += [also(left, taken)] if also else []
        await asyncio.shield(self._save())

    def _read(self, path: Sequence[Stored]) -> None:
        self.view = fold(map(parse, path))
        uncut = takewhile(lambda each: each.kind != Cut.__name__, reversed(path))
        self.uncut_bytes = sum(len(each.body) for each in uncut)

    async def _save(
        self, claim: tuple[Update, Callable[[], object]] | None = None, *, is_last: bool = False
    ) -> None:
        """It is shielded, so that a run which is stopped leaves no doubt of what was stored."""
        async with self._saving:
            if self._is_broken or self._is_released:
                raise ConversationLost(_LOST)
            self._is_broken = True
            async with self.store.database.write() as session:
                db = await session.connection()
                if claim and (await db.execute(claim[0])).rowcount:
                    claim[1]()
                events, self._unsaved = self._unsaved, []
                statements, self._statements = self._statements, []
                kept = {name: getattr(self.row, name) for name in _KEPT}
                kept["held_until"] = 0 if is_last else time.time() + _LEASE_SECONDS
                if (held := (await db.execute(_HELD, self._own | kept)).first()) is None:
                    raise ConversationLost(_LOST)
                if events:
                    await db.execute(_APPEND, events)
                for statement in statements:
                    await db.execute(statement)
            self._is_broken, self._is_released = False, is_last
        if held.stopped_holder == self.row.holder:
            self.on_stop()

    async def _keep_lease(self, seconds: float) -> None:
        """It gives up in the end, in case a server drops a run without closing it."""
        for _ in range(int(seconds / _RENEW_SECONDS) + 1):
            await asyncio.sleep(_RENEW_SECONDS)
            renewed = self._own | {"held_until": time.time() + _LEASE_SECONDS}
            try:
                if (
                    await self.store.database.execute(_RENEWAL, renewed)
                ).scalar() == self.row.holder:
                    self.on_stop()
            except SQLAlchemyError as error:
                logger.warning("A conversation's lease was not renewed: %s", type(error).__name__)


@asynccontextmanager
async def opened(
    store: Conversations, user: str, thread: str, *, wait_seconds: float, hold_seconds: float
) -> AsyncIterator[Log]:
    """Wait until no other run, on any replica, has the conversation. Then hold it."""
    holder, log = uuid.uuid4().hex, None
    try:
        log = Log(store, *await _lease(store, user, thread, holder, wait_seconds))
        keeping = asyncio.create_task(log._keep_lease(hold_seconds))
        try:
            yield log
        finally:
            keeping.cancel()
    finally:
        await asyncio.shield(_leave(store, log, user, thread, holder))


async def _leave(
    store: Conversations, log: Log | None, user: str, thread: str, holder: str
) -> None:
    """However a run has ended, store what can be stored, and give up its lease."""
    if log:
        with suppress(BulkheadsError):  # it is closed already, or lost
            await log.close()
    if not (log and log._is_released):
        await store.release(user, thread, holder)


async def _lease(
    store: Conversations, user: str, thread: str, holder: str, wait_seconds: float
) -> tuple[ConversationRow, list[Stored]]:
    began = time.monotonic()
    while not (taken := await store.lease(user, thread, holder, _LEASE_SECONDS)):
        if (waited := time.monotonic() - began) >= wait_seconds + _LEASE_SECONDS:
            raise ConversationBusy(_BUSY)
        await asyncio.sleep(min(0.02 + waited / 4, _LONGEST_PAUSE_SECONDS))
    return taken
