"""Whom each thread belongs to, kept where a server's crash cannot lose it."""

import time

from sqlalchemy import or_, select, update

from bulkheads.storage.database import Database
from bulkheads.storage.pruning import DAY_SECONDS, prune
from bulkheads.storage.tables import ThreadOwner

_MOST_CACHED = 1024
_KEPT_AT_LEAST_SECONDS = 32 * DAY_SECONDS
"""Longer than a server keeps a thread, or a stranger could claim one and so shut its owner out."""


class ThreadOwners:
    def __init__(self, database: Database) -> None:
        self._database = database
        # `langgraph dev` asks twice a second for each streamed run.
        self._cached: dict[str, tuple[str, float]] = {}

    async def find(self, thread: str) -> str | None:
        if owner := self._used_today(thread):
            return owner
        async with self._database.read() as db:
            return self._cache(await db.get(ThreadOwner, thread))

    async def claim(self, thread: str, owner: str) -> str | None:
        """Return the thread's owner, who becomes `owner` if it had none."""
        if not self._used_today(thread):
            now, is_own = {"used_at": time.time()}, ThreadOwner.owner == owner
            row = self._database.insert(ThreadOwner).values(id=thread, owner=owner, **now)
            row = row.on_conflict_do_update(index_elements=["id"], set_=now, where=is_own)
            async with self._database.write() as db:
                claimed = await db.scalar(row.returning(ThreadOwner))
            self._cache(claimed)
        return await self.find(thread)

    async def note_deletion(self, thread: str) -> None:
        async with self._database.write() as db:
            await db.execute(update(ThreadOwner).filter_by(id=thread).values(began_at=time.time()))

    def _used_today(self, thread: str) -> str | None:
        owner, used_at = self._cached.get(thread, (None, 0))
        return owner if used_at > time.time() - DAY_SECONDS else None

    def _cache(self, row: ThreadOwner | None) -> str | None:
        if len(self._cached) >= _MOST_CACHED:
            self._cached.clear()
        if row:
            self._cached[row.id] = row.owner, row.used_at or 0
        return row.owner if row else None


async def begin_thread(
    database: Database, thread: str, owner: str, asked_at: float
) -> float | None:
    """Record that a run has found its thread empty, as a new one is and a deleted one too.

    Returns when the thread began. A request from before the recorded beginning leaves it as it is,
    since that is a double click, or a run that its server repeats.
    """
    now = dict.fromkeys(["began_at", "used_at"], max(time.time(), asked_at))
    is_later = or_(ThreadOwner.began_at.is_(None), ThreadOwner.began_at < asked_at)
    row = database.insert(ThreadOwner).values(id=thread, owner=owner, **now)
    row = row.on_conflict_do_update(index_elements=["id"], set_=now, where=is_later)
    async with database.write() as db:
        began_at = await db.scalar(row.returning(ThreadOwner.began_at))
    return began_at or await beginning_of(database, thread)


async def beginning_of(database: Database, thread: str) -> float | None:
    async with database.read() as db:
        return await db.scalar(select(ThreadOwner.began_at).filter_by(id=thread))


async def prune_owners(database: Database, seconds: float = 0) -> None:
    await prune(database, ThreadOwner.used_at, max(seconds, _KEPT_AT_LEAST_SECONDS))
