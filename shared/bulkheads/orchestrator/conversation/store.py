"""Where conversations are kept: in the orchestrator's own database, which only it can write."""

import json
import time
import uuid
from collections.abc import AsyncIterator, Sequence

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Row,
    bindparam,
    delete,
    exists,
    or_,
    select,
    text,
    update,
)
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Mapped, mapped_column

from bulkheads.orchestrator.conversation.events import KINDS, Event
from bulkheads.orchestrator.tables import Base
from bulkheads.storage.database import Database
from bulkheads.storage.tables import ThreadOwner

_ROWS_AT_ONCE = 250

Stored = Row[int, int, int, str, str]
"""An event that has been read, but not parsed."""


class ConversationRow(Base):
    """A user and a thread's id name one, so nobody can take a conversation's id from another."""

    __tablename__ = "conversations"

    id: Mapped[str] = mapped_column(primary_key=True)
    """Random, so that a new conversation under a deleted one's thread shares nothing with it."""
    user_id: Mapped[str]
    thread_id: Mapped[str]
    history_key: Mapped[str]
    """What its experts keep their histories of it under."""
    title: Mapped[str | None]
    head: Mapped[int] = mapped_column(default=0)
    """The latest event of its present branch."""
    since: Mapped[int] = mapped_column(default=0)
    """The first event that a turn must read."""
    thread_head: Mapped[int] = mapped_column(default=0)
    """The event that its thread is known to have reached."""
    events: Mapped[int] = mapped_column(default=0)
    turns: Mapped[int] = mapped_column(default=0)
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    """The bytes of its events and files."""
    began_at: Mapped[float] = mapped_column(default=time.time)
    used_at: Mapped[float]
    is_from_release: Mapped[bool] = mapped_column(default=False)
    """Whether an earlier release stored its thread. It has no events until that is read."""
    holder: Mapped[str | None]
    held_until: Mapped[float] = mapped_column(default=0)
    """The run that is at work on it has a lease, which runs out if its process dies."""
    stopped_holder: Mapped[str | None]
    """The holder that its user has last asked to stop. It learns that as it saves or renews."""


class EventRow(Base):
    __tablename__ = "events"

    conversation_id: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True)
    parent: Mapped[int]
    since: Mapped[int]
    """Its conversation's `since` at the time, for a branch that starts here."""
    kind: Mapped[str]
    tag: Mapped[str | None]
    """A hash by which it is found from outside the view, as by a retry."""
    body: Mapped[str]


class FileRow(Base):
    __tablename__ = "files"

    conversation_id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    digest: Mapped[str]
    mime_type: Mapped[str]
    content: Mapped[bytes]


_STORED = select(EventRow.id, EventRow.parent, EventRow.since, EventRow.kind, EventRow.body)
_NEWEST = _STORED.order_by(EventRow.id.desc())
_PAGE = _NEWEST.limit(_ROWS_AT_ONCE).where(
    EventRow.conversation_id == bindparam("conversation"),
    EventRow.id.between(bindparam("since"), bindparam("start")),
)
_TAGGED = _NEWEST.where(EventRow.tag == bindparam("tag")).limit(bindparam("limit"))
_OWN = select(ConversationRow).filter_by(user_id=bindparam("user"), thread_id=bindparam("thread"))
_USERS = select(ConversationRow.user_id).filter_by(thread_id=bindparam("thread"))
_FIRST_USER = _USERS.order_by(ConversationRow.began_at).limit(1)


def parse(stored: Stored) -> Event:
    return KINDS[stored.kind].model_validate(json.loads(stored.body))


class Conversations:
    def __init__(self, database: Database) -> None:
        self.database = database
        new = database.insert(ConversationRow.__table__)
        taking = new.on_conflict_do_update(
            index_elements=["user_id", "thread_id"],
            set_={name: new.excluded[name] for name in ("holder", "held_until", "used_at")},
            where=ConversationRow.held_until <= new.excluded.used_at,
        )
        self._taking = select(ConversationRow).from_statement(taking.returning(ConversationRow))

    async def find(self, user: str, thread: str) -> ConversationRow | None:
        return (await self.database.execute(_OWN, {"user": user, "thread": thread})).scalar()

    async def first_user(self, thread: str) -> str | None:
        """Of those who have a conversation under this id, who began theirs first."""
        return (await self.database.execute(_FIRST_USER, {"thread": thread})).scalar()

    async def of(self, user: str, limit: int, offset: int) -> Sequence[ConversationRow]:
        """A user's own, the last used first."""
        own = select(ConversationRow).filter_by(user_id=user)
        own = own.where(or_(ConversationRow.events > 0, ConversationRow.is_from_release))
        page = own.order_by(ConversationRow.used_at.desc(), ConversationRow.id)
        async with self.database.read() as db:
            return (await db.scalars(page.limit(limit).offset(offset))).all()

    async def unused(self, seconds: float, limit: int) -> Sequence[ConversationRow]:
        old = select(ConversationRow).where(*is_unused(seconds)).limit(limit)
        async with self.database.read() as db:
            return (await db.scalars(old)).all()

    async def lease(
        self, user: str, thread: str, holder: str, seconds: float
    ) -> tuple[ConversationRow, list[Stored]] | None:
        """Take a conversation, which begins now if there is none, and read what a turn needs.

        Returns None while another run has it.
        """
        now, id = time.time(), uuid.uuid4().hex
        new = {"id": id, "history_key": id, "user_id": user, "thread_id": thread}
        held = {"holder": holder, "held_until": now + seconds, "used_at": now}
        if (row := (await self.database.execute(self._taking, new | held)).scalar()) is None:
            return None
        return row, [each async for each in self.walk(row.id, row.head, row.since)][::-1]

    async def release(self, user: str, thread: str, holder: str) -> None:
        own = update(ConversationRow).filter_by(user_id=user, thread_id=thread, holder=holder)
        await self.database.execute(own.values(held_until=0))

    async def ask_to_stop(self, user: str, thread: str) -> ConversationRow | None:
        own = update(ConversationRow).filter_by(user_id=user, thread_id=thread)
        asking = own.values(stopped_holder=ConversationRow.holder)
        return (await self.database.execute(asking.returning(ConversationRow))).scalar()

    async def walk(self, conversation: str, start: int, since: int = 0) -> AsyncIterator[Stored]:
        """An event, and then those before it on its branch, back to the event `since`."""
        while start >= max(since, 1):
            page = {"conversation": conversation, "since": since, "start": start}
            rows = (await self.database.execute(_PAGE, page)).all()
            if not rows or rows[0].id != start:
                return
            for row in rows:
                if row.id == start:
                    start = row.parent
                    yield row

    async def tagged(self, tag: str, limit: int) -> list[Event]:
        """The latest events with a tag, of any conversation, the newest first."""
        newest = await self.database.execute(_TAGGED, {"tag": tag, "limit": limit})
        return sorted(map(parse, newest), key=lambda event: -event.at)

    async def erase(self, db: AsyncSession, id: str) -> None:
        if not self.database.postgres:
            await db.execute(text("PRAGMA secure_delete = ON"))
        await db.execute(delete(ConversationRow).filter_by(id=id))
        await db.execute(delete(EventRow).filter_by(conversation_id=id))
        await db.execute(delete(FileRow).filter_by(conversation_id=id))


def is_unused(seconds: float) -> list[ColumnElement[bool]]:
    """An earlier release's thread lasts as long as its owner's row, which the upgrade renewed."""
    long_ago = time.time() - seconds
    has_thread = exists().where(
        ThreadOwner.id == ConversationRow.thread_id,
        ThreadOwner.owner == ConversationRow.user_id,
        ThreadOwner.used_at > long_ago,
    )
    is_here = or_(ConversationRow.events > 0, ~ConversationRow.is_from_release)
    return [ConversationRow.used_at <= long_ago, is_here, ~has_thread]
