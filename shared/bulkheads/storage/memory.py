"""What a service remembers of each user, in a LangGraph store on its own database."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

import aiosqlite
from langgraph.store.base import BaseStore, GetOp, Item, Op, PutOp
from langgraph.store.sqlite.aio import AsyncSqliteStore
from sqlalchemy import URL

from bulkheads.contract import fingerprint
from bulkheads.errors import BulkheadsError

Lock = Callable[[str], AbstractAsyncContextManager[object]]

_NAMESPACE = ("memory",)
_FORGOTTEN = ("forgotten",)
"""When each user's memory was last erased, by a hash of their id."""
_START_SECONDS = 120
_NEVER_OPENED = (
    "This graph's app was never started. A server runs the file that langgraph.json names once "
    "for each key, so define the expert or orchestrator in another module, and import it there."
)


class Memory:
    """One JSON object for each user."""

    _store: BaseStore

    def __init__(self, url: URL, lock: Lock | None = None) -> None:
        """`lock` makes replicas take turns. Without one, only this process's edits do."""
        self._url = url
        self._open = asyncio.Event()
        own = asyncio.Lock()
        self._lock: Lock = lock or (lambda _: own)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        if self._url.get_backend_name() == "sqlite":
            path = str(self._url.database)
            async with aiosqlite.connect(path, isolation_level=None, timeout=30) as connection:
                await connection.execute("PRAGMA secure_delete = ON")
                self._store = AsyncSqliteStore(connection)
                await self._store.setup()
                self._open.set()
                yield
            return

        from langgraph.store.postgres.aio import AsyncPostgresStore
        from psycopg_pool import AsyncConnectionPool

        pool: Any = {"max_size": 4, "kwargs": {}, "check": AsyncConnectionPool.check_connection}
        async with AsyncPostgresStore.from_conn_string(dsn(self._url), pool_config=pool) as store:
            self._store = store
            self._open.set()
            yield

    async def load(self, user: str) -> dict[str, Any]:
        item = await self._run(GetOp(_NAMESPACE, user, refresh_ttl=False))
        return dict(item.value) if isinstance(item, Item) else {}

    @asynccontextmanager
    async def editing(self, user: str) -> AsyncIterator[dict[str, Any]]:
        """The user's memory, to change in place with no other edit between. Empty is deleted."""
        async with self._lock(f"memory {user}"):
            memory = await self.load(user)
            yield memory
            await self._run(PutOp(_NAMESPACE, user, memory or None))

    async def merge(
        self, user: str, before: dict[str, Any], after: dict[str, Any], *, since: float
    ) -> None:
        """Keep the keys that a task changed, beside whatever other tasks changed meanwhile.

        `since` is when the task arrived. If the user was forgotten after that, nothing is kept.
        """
        async with self.editing(user) as memory:
            # The first test catches a revision that erases memory without noting the time.
            if (before and not memory) or await self.forgotten_since(user, since):
                return
            for key in before.keys() - after.keys():
                memory.pop(key, None)
            memory.update({k: v for k, v in after.items() if k not in before or before[k] != v})

    async def forget(self, user: str) -> None:
        async with self.editing(user) as memory:
            await self._run(PutOp(_FORGOTTEN, fingerprint(user), {"at": time.time()}))
            memory.clear()

    async def forgotten_since(self, user: str, since: float) -> bool:
        item = await self._run(GetOp(_FORGOTTEN, fingerprint(user), refresh_ttl=False))
        return isinstance(item, Item) and item.value["at"] >= since

    async def _run(self, operation: Op) -> object:
        if not self._open.is_set():  # a server can take queued runs before it has started our app
            try:
                await asyncio.wait_for(self._open.wait(), _START_SECONDS)
            except TimeoutError:
                raise BulkheadsError(_NEVER_OPENED) from None
        # One operation a batch, and never cut short: on SQLite, a mixed batch can fail to get its
        # write lock, and a cancelled one leaves its transaction open.
        return (await asyncio.shield(self._store.abatch([operation])))[0]


def dsn(url: URL) -> str:
    return url.set(drivername="postgresql").render_as_string(hide_password=False)
