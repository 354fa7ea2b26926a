"""Whom each thread belongs to, kept where a server's crash cannot lose it."""

from bulkheads.storage.database import Database
from bulkheads.storage.tables import ThreadOwner

# An owner never changes, and `langgraph dev` asks twice a second for every run that is streamed.
_recent: dict[tuple[Database, str], str] = {}
_MOST_RECENT = 1024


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
    if known := _recent.get((database, thread)):
        return known
    async with database.read() as db:
        row = await db.get(ThreadOwner, thread)
    if row is None:
        return None
    if len(_recent) >= _MOST_RECENT:
        _recent.clear()
    _recent[database, thread] = row.owner
    return row.owner
