"""One service's database: SQLite under the home folder, or the Postgres in its settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, MetaData, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DataError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from bulkheads.errors import BulkheadsError, Refused
from bulkheads.settings import Settings
from bulkheads.storage.memory import Memory
from bulkheads.storage.migrate import migrate


class Database:
    """A service's own database. Experts use `read`, `write`, `insert` and `postgres`."""

    def __init__(
        self,
        service: str,
        settings: Settings,
        migrations: Path | None = None,
        tables: MetaData | None = None,
    ) -> None:
        self.url = _url(service, settings)
        self.postgres = self.url.get_backend_name() == "postgresql"
        self.memory = Memory(self.url, self.write if self.postgres else None)
        self._schema = (migrations, tables)
        self._engine = create_async_engine(
            self.url if self.postgres else self.url.set(drivername="sqlite+aiosqlite"),
            # SQLite's driver begins at the first change, unless `_session` has begun by hand.
            connect_args=(
                {"connect_timeout": 5}
                if self.postgres
                else {"timeout": 30, "isolation_level": "IMMEDIATE"}
            ),
            pool_pre_ping=self.postgres,
            # Every task in flight holds one, and may wait on work that needs another.
            max_overflow=45,
            hide_parameters=True,
        )

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Bring the schema up to date, and close every connection afterwards."""
        await asyncio.to_thread(migrate, self.url, *self._schema)
        try:
            async with self.memory.opened():
                yield
        finally:
            await self._engine.dispose()

    @asynccontextmanager
    async def read(self) -> AsyncIterator[AsyncSession]:
        """A session whose changes are never kept, even if it commits."""
        async with self._session("BEGIN", keep=False) as session:
            yield session

    @asynccontextmanager
    async def write(self, lock: str | None = None) -> AsyncIterator[AsyncSession]:
        """One transaction, committed if the block ends well. Those with one `lock` run singly."""
        async with self._session("BEGIN IMMEDIATE", keep=True) as session:
            if lock and self.postgres:  # on SQLite, all writers run singly
                # A frozen replica must not hold the lock for ever.
                await session.execute(text("SET LOCAL idle_in_transaction_session_timeout = '60s'"))
                await session.execute(
                    text("SELECT pg_advisory_xact_lock(hashtextextended(:lock, 0))"), {"lock": lock}
                )
            yield session

    def insert(self, table: Any) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        return postgresql.insert(table) if self.postgres else sqlite.insert(table)

    def _rehearse(self) -> AbstractAsyncContextManager[AsyncSession]:
        """As `write`, but nothing is kept."""
        return self._session("BEGIN IMMEDIATE", keep=False)

    def _write_late(self) -> AbstractAsyncContextManager[AsyncSession]:
        """As `write`, but with no lock and no snapshot until the block first changes something."""
        return self._session(None, keep=True)

    @asynccontextmanager
    async def _session(
        self, sqlite_begin: str | None, *, keep: bool
    ) -> AsyncIterator[AsyncSession]:
        async with self._engine.connect() as connection:
            transaction = await connection.begin()
            if sqlite_begin and not self.postgres:
                await connection.exec_driver_sql(sqlite_begin)
            async with AsyncSession(
                connection, expire_on_commit=False, join_transaction_mode="rollback_only"
            ) as session:
                try:
                    yield session
                    if keep and transaction.is_active:  # unless the block rolled back
                        await session.flush()
                        await transaction.commit()
                except DataError as error:
                    if "NUL (0x00)" not in str(error.orig):
                        raise
                    raise Refused("Postgres cannot hold text with a NUL character.") from None


def _url(service: str, settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home_dir / "data" / f"{service}.db"))
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        url = None
    if url and url.drivername.startswith("postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url and url.drivername.startswith("sqlite") and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise BulkheadsError("BULKHEADS_DATABASE_URL must be postgresql://... or sqlite:///FILE.")
