"""Whom each thread belongs to, kept where a server's crash cannot lose it."""

from bulkheads.storage.database import Database
from bulkheads.storage.tables import ThreadOwner


async def find(database: Database, thread: str, default: str) -> str:
    return await _stored(database, thread) or default


async def claim(database: Database, thread: str, owner: str) -> str | None:
    """The thread's owner, who is `owner` if it had none."""
    if known := await _stored(database, thread):
        return known
    async with database.write() as db:
        row = database.insert(ThreadOwner).values(id=thread, owner=owner)
        await db.execute(row.on_conflict_do_nothing())
    return await _stored(database, thread)


async def _stored(database: Database, thread: str) -> str | None:
    async with database.read() as db:
        row = await db.get(ThreadOwner, thread)
        return row.owner if row else None
