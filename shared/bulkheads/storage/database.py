"""One service's database: SQLite under the home folder, or the Postgres in its settings."""

import asyncio
import copy
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, MetaData, Result, event, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DataError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from bulkheads.errors import Refused
from bulkheads.settings import Settings
from bulkheads.storage.connecting import (
    WAIT_SECONDS,
    connect,
    connect_args,
    database_url,
    refuse_if_closed,
)
from bulkheads.storage.memory import Memory
from bulkheads.storage.migrate import migrate
from bulkheads.storage.transaction import MAY_COMMIT, guard, transaction

_KEPT_OPEN = 5
_BEGIN, _BEGIN_WRITING = text("BEGIN"), text("BEGIN IMMEDIATE")
_LOCK = text(
    "SELECT set_config('idle_in_transaction_session_timeout', '60s', true),"
    " pg_advisory_xact_lock(hashtextextended(:lock, 0))"
)
"""The timeout keeps a frozen replica from holding the lock for ever."""


class Database:
    """A service's own database. Experts use `read`, `write`, `insert` and `postgres`."""

    def __init__(
        self,
        service: str,
        settings: Settings,
        migrations: Path | None = None,
        tables: MetaData | None = None,
    ) -> None:
        self.url = database_url(service, settings)
        self.postgres = self.url.get_backend_name() == "postgresql"
        self.memory = Memory(self)
        self._schema = (migrations, tables)
        self._connections = settings.database_connections
        self._engines: list[AsyncEngine] = []
        self._use_pool(self._connections)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Bring the schema up to date, and close every connection afterwards."""
        await asyncio.to_thread(migrate, self.url, *self._schema)
        try:
            yield
        finally:
            for engine in self._engines:
                await engine.dispose()

    def read(self) -> AbstractAsyncContextManager[AsyncSession]:
        """A session whose changes are never kept, even if it commits."""
        return self._session([] if self.postgres else [_BEGIN], keep=False)

    def write(self, lock: str | None = None) -> AbstractAsyncContextManager[AsyncSession]:
        """One transaction, committed if the block ends well. Those with one `lock` run singly.

        Within it, the session's `commit` only marks the point that its `rollback` goes back to.
        """
        return self._session(self._writing(lock), keep=True)

    async def execute(
        self, statement: Executable, values: Mapping[str, Any] | None = None
    ) -> Result[*tuple[Any, ...]]:
        """One statement as a transaction of its own, which takes a single round trip.

        Where speed matters, build it once, with `bindparam` for each of `values`.
        """
        async with self._connected(self._singly) as connection:
            return await connection.run_sync(_execute, statement, values)

    def insert(self, table: Any) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return postgresql.insert(table) if self.postgres else sqlite.insert(table)

    def _use_pool(self, connections: int) -> None:
        kept = min(_KEPT_OPEN, connections)
        # SQLite's driver begins at the first change, unless `_session` has begun by hand.
        late = {} if self.postgres else {"isolation_level": "IMMEDIATE"}
        self._engine = create_async_engine(
            self.url if self.postgres else self.url.set(drivername="sqlite+aiosqlite"),
            connect_args=connect_args(self.url) | late,
            pool_size=kept,
            max_overflow=connections - kept,
            pool_timeout=WAIT_SECONDS,
            hide_parameters=True,
        )
        guard(self._engine.sync_engine)
        if self.postgres:
            event.listen(self._engine.sync_engine, "checkout", refuse_if_closed)
        at_once = {"isolation_level": "AUTOCOMMIT"} if self.postgres else {}
        self._singly = self._engine.execution_options(**{MAY_COMMIT: True}, **at_once)
        self._engines.append(self._engine)

    def _split(self) -> "Database":
        """Give a twin four fifths of the connections. It can never take those that are left."""
        twin, left = copy.copy(self), max(2, self._connections // 5)
        twin._use_pool(self._connections - left)
        self._use_pool(left)
        return twin

    def _rehearse(self, lock: str | None = None) -> AbstractAsyncContextManager[AsyncSession]:
        """As `write`, but nothing is kept."""
        return self._session(self._writing(lock), keep=False)

    def _write_late(self) -> AbstractAsyncContextManager[AsyncSession]:
        """As `write`, but with no lock and no snapshot until the block first changes something."""
        return self._session([], keep=True)

    def _writing(self, lock: str | None) -> list[Executable]:
        if not self.postgres:  # there, all writers run singly
            return [_BEGIN_WRITING]
        return [_LOCK.bindparams(lock=lock)] if lock else []

    @asynccontextmanager
    async def _session(
        self, opening: list[Executable], *, keep: bool
    ) -> AsyncIterator[AsyncSession]:
        async with (
            self._connected(self._engine) as connection,
            transaction(connection, opening, keep=keep) as session,
        ):
            yield session

    @asynccontextmanager
    async def _connected(self, engine: AsyncEngine) -> AsyncIterator[AsyncConnection]:
        connection = await connect(engine)
        try:
            yield connection
        except DataError as error:
            if "NUL (0x00)" not in str(error.orig):
                raise
            raise Refused("Postgres cannot hold text with a NUL character.") from None
        finally:
            await asyncio.shield(connection.close())


def _execute(
    connection: Connection, statement: Executable, values: Mapping[str, Any] | None
) -> Result[*tuple[Any, ...]]:
    with Session(connection, expire_on_commit=False) as session:
        result = session.execute(statement, values, execution_options={"prebuffer_rows": True})
        session.commit()
    return result
