"""Whom each thread belongs to, kept where a server's crash cannot lose it."""

from bulkheads.storage.database import Database
from bulkheads.storage.tables import ThreadOwner

_MOST_CACHED = 1024


class ThreadOwners:
    def __init__(self, database: Database) -> None:
        self._database = database
        # An owner never changes, and `langgraph dev` asks twice a second for each streamed run.
        self._cached: dict[str, str] = {}

    async def find(self, thread: str) -> str | None:
        if known := self._cached.get(thread):
            return known
        async with self._database.read() as db:
            row = await db.get(ThreadOwner, thread)
        return self._cache(thread, row.owner) if row else None

    async def claim(self, thread: str, owner: str) -> str | None:
        """Return the thread's owner, who becomes `owner` if it had none."""
        if thread not in self._cached:
            row = self._database.insert(ThreadOwner).values(id=thread, owner=owner)
            async with self._database.write() as db:
                inserted = await db.scalar(row.on_conflict_do_nothing().returning(ThreadOwner.id))
            if inserted is not None:
                return self._cache(thread, owner)
        return await self.find(thread)

    def _cache(self, thread: str, owner: str) -> str:
        if len(self._cached) >= _MOST_CACHED:
            self._cached.clear()
        self._cached[thread] = owner
        return owner
