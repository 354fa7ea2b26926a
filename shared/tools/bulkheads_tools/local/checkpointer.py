"""Checkpoints in SQLite for `langgraph dev`, whose own do not survive a crash."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


@asynccontextmanager
async def checkpointer() -> AsyncIterator[AsyncSqliteSaver]:
    # Each server runs in a folder of its own.
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        await saver.setup()
        await saver.conn.execute("PRAGMA synchronous = NORMAL")
        yield saver
