"""What a service remembers of each user, in a LangGraph store on its own database."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import aiosqlite
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp
from langgraph.store.sqlite.aio import AsyncSqliteStore
from sqlalchemy import URL

_NAMESPACE = ("memory",)


class Memory:
    """One JSON object for each user."""

    _store: BaseStore

    def __init__(self, url: URL) -> None:
        self._url = url

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        if self._url.get_backend_name() == "sqlite":
            path = str(self._url.database)
            async with aiosqlite.connect(path, isolation_level=None, timeout=30) as connection:
                await connection.execute("PRAGMA secure_delete = ON")
                self._store = AsyncSqliteStore(connection)
                await self._store.setup()
                yield
            return

        from langgraph.store.postgres.aio import AsyncPostgresStore
        from psycopg_pool import AsyncConnectionPool

        pool: Any = {"max_size": 4, "kwargs": {}, "check": AsyncConnectionPool.check_connection}
        async with AsyncPostgresStore.from_conn_string(dsn(self._url), pool_config=pool) as store:
            self._store = store
            yield

    async def load(self, user: str) -> dict[str, Any]:
        item = await self._run(GetOp(_NAMESPACE, user, refresh_ttl=False))
        return dict(item.value) if isinstance(item, Item) else {}

    async def save(self, user: str, memory: dict[str, Any]) -> None:
        """Replace the user's memory. An empty one is deleted."""
        await self._run(PutOp(_NAMESPACE, user, memory or None))

    async def _run(self, operation: Op) -> object:
        # One operation a batch, and never cut short: on SQLite, a mixed batch can fail to get its
        # write lock, and a cancelled one leaves its transaction open.
        return (await asyncio.shield(self._store.abatch([operation])))[0]


def dsn(url: URL) -> str:
    return url.set(drivername="postgresql").render_as_string(hide_password=False)
