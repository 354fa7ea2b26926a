"""Checkpoints in SQLite for `langgraph dev`, whose own do not survive a crash."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

_deleting: set[asyncio.Task[None]] = set()


class _Saver(AsyncSqliteSaver):
    async def adelete_thread(self, thread_id: str) -> None:
        """Return at once, for the reason that `DeletesWithoutAPause` gives.

        The saver's lock serves its callers in order, so no later read finds the thread.
        """
        task = asyncio.create_task(super().adelete_thread(thread_id))
        _deleting.add(task)
        task.add_done_callback(_deleting.discard)


@asynccontextmanager
async def checkpointer() -> AsyncIterator[AsyncSqliteSaver]:
    # Each server runs in a folder of its own.
    async with _Saver.from_conn_string("checkpoints.db") as saver:
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous = NORMAL")
        yield saver
        await asyncio.gather(*_deleting)
