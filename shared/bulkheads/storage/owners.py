"""Whom each thread belongs to, kept where a server's crash cannot lose it."""

import time

from sqlalchemy import bindparam, delete, select

from bulkheads.storage.database import Database
from bulkheads.storage.pruning import DAY_SECONDS, prune
from bulkheads.storage.tables import ThreadOwner

_MOST_CACHED = 1024
_KEPT_SECONDS = 32 * DAY_SECONDS
"""Longer than an expert's server keeps a thread."""
_OF_THREAD = select(ThreadOwner).filter_by(id=bindparam("id"))


class ThreadOwners:
    def __init__(self, database: Database) -> None:
        self._database, new = database, database.insert(ThreadOwner.__table__)
        now, is_own = {"used_at": new.excluded.used_at}, ThreadOwner.owner == new.excluded.owner
        claiming = new.on_conflict_do_update(index_elements=["id"], set_=now, where=is_own)
        self._claiming = select(ThreadOwner).from_statement(claiming.returning(ThreadOwner))
        # `langgraph dev` asks twice a second for each streamed run.
        self._cached: dict[str, tuple[str, float]] = {}

    async def find(self, thread: str) -> str | None:
        if owner := self._used_today(thread):
            return owner
        return self._cache((await self._database.execute(_OF_THREAD, {"id": thread})).scalar())

    async def claim(self, thread: str, owner: str) -> str | None:
        """Return the thread's owner, who becomes `owner` if it had none."""
        if not self._used_today(thread):
            row = {"id": thread, "owner": owner, "used_at": time.time()}
            self._cache((await self._database.execute(self._claiming, row)).scalar())
        return await self.find(thread)

    async def forget(self, row: ThreadOwner) -> None:
        """Forget the owner of a deleted thread, unless they have claimed it again meanwhile."""
        async with self._database.write() as db:
            await db.execute(delete(ThreadOwner).filter_by(id=row.id, used_at=row.used_at))

    def _used_today(self, thread: str) -> str | None:
        owner, used_at = self._cached.get(thread, (None, 0))
        return owner if used_at > time.time() - DAY_SECONDS else None

    def _cache(self, row: ThreadOwner | None) -> str | None:
        if len(self._cached) >= _MOST_CACHED:
            self._cached.clear()
        if row:
            self._cached[row.id] = row.owner, row.used_at or 0
        return row.owner if row else None


async def prune_owners(database: Database) -> None:
    await prune(database, ThreadOwner.used_at, _KEPT_SECONDS)
