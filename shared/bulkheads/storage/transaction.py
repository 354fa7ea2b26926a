"""A transaction that only its opener can commit, whatever is done with its session."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from sqlalchemy import Connection, Engine, Executable, RootTransaction, event
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession
from sqlalchemy.orm import Session

MAY_COMMIT = "bulkheads_may_commit"
_ENDS_IT = re.compile(r"\s*(COMMIT|END|ABORT|ROLLBACK(?!.*\bTO\b))\b", re.IGNORECASE | re.DOTALL)
_NOT_CODE = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|(\$\w*\$).*?\1""", re.DOTALL)
"""SQL's comments and quoted texts."""
_NOT_YOURS = (
    "This transaction is ended by the library, not by its connection or by SQL. "
    "Use the session's own commit() and rollback()."
)


class _Session(Session):
    """Its `commit` only marks the point that a later `rollback` goes back to."""

    def __init__(self, bind: Connection, *, opening: Sequence[Executable], **options: Any) -> None:
        super().__init__(bind, join_transaction_mode="rollback_only", **options)
        self._connection, self._opening = bind, opening
        self._outer: RootTransaction | None = None

    def get_bind(self, *_: Any, **__: Any) -> Connection:
        # A session commits for real on a connection that has no transaction, so it always has one.
        if not self._connection.in_transaction() and not self.in_savepoints:
            self._outer = self._connection.begin()
            for statement in self._opening:
                self._connection.execute(statement)
        return self._connection

    def close(self) -> None:
        """Do nothing: `async with call.db` must not discard what its opener is to commit."""

    @property
    def in_savepoints(self) -> bool:
        return self.join_transaction_mode == "create_savepoint"

    def mark(self) -> None:
        """Savepoints cost round trips, so they begin only once there is something to protect."""
        if not self.in_nested_transaction() and _has_begun(self._connection):
            self.join_transaction_mode = "create_savepoint"

    def keep(self) -> None:
        """Commit for real, or raise if a part of the work has been lost."""
        is_rolled_back = not (self.in_savepoints or self._connection.in_transaction())
        if is_rolled_back and not self.in_transaction():
            return
        self.commit()
        if not (self._outer and self._outer.is_active):
            raise InvalidRequestError(_NOT_YOURS)
        if _has_failed(self._connection):
            raise InvalidRequestError("A statement failed, and the session was not rolled back.")
        self._connection.execution_options(**{MAY_COMMIT: True})
        self._outer.commit()


event.listen(_Session, "after_commit", _Session.mark)


@asynccontextmanager
async def transaction(
    connection: AsyncConnection, opening: Sequence[Executable], *, keep: bool
) -> AsyncIterator[AsyncSession]:
    """A session whose changes are committed at the end of the block with `keep`, or else never.

    Args:
        opening: The statements that begin it and take its locks. They run again after a rollback.
    """
    session = AsyncSession(
        connection, sync_session_class=_Session, opening=opening, expire_on_commit=False
    )
    own = session.sync_session
    assert isinstance(own, _Session)
    try:
        await session.run_sync(lambda _: own.get_bind())
        yield session
        if keep:
            await session.run_sync(lambda _: own.keep())
    finally:
        await asyncio.shield(session.run_sync(Session.close))


def guard(engine: Engine) -> None:
    """Refuse each way of committing that goes round the session."""

    @event.listens_for(engine, "commit")
    def refuse_commit(connection: Connection) -> None:
        if not connection.get_execution_options().get(MAY_COMMIT):
            connection.connection.rollback()  # or it would go back to the pool with its changes
            raise InvalidRequestError(_NOT_YOURS)

    @event.listens_for(engine, "before_cursor_execute")
    def refuse_sql(_: Connection, __: Any, sql: str, *___: Any) -> None:
        code = _NOT_CODE.sub(" ", sql) if ";" in sql or not sql[:1].isalpha() else sql
        # SQLite runs one statement at a time, and a trigger's own ends in "; END".
        statements = [code] if engine.dialect.name == "sqlite" else code.split(";")
        if any(map(_ENDS_IT.match, statements)):
            raise InvalidRequestError(_NOT_YOURS)

    @event.listens_for(engine, "savepoint")
    def begin_first(connection: Connection, _: str | None) -> None:
        """SQLite commits at the release of a savepoint that no transaction holds."""
        if not _has_begun(connection):
            connection.exec_driver_sql("BEGIN IMMEDIATE")


def _has_begun(connection: Connection) -> bool:
    """Unless it is told to begin, SQLite's driver waits for the first change."""
    driver: Any = connection.connection.driver_connection
    return connection.dialect.name != "sqlite" or driver.in_transaction


def _has_failed(connection: Connection) -> bool:
    """After an error Postgres takes a commit for a rollback, and does not say so."""
    driver: Any = connection.connection.driver_connection
    return connection.dialect.name != "sqlite" and driver.info.transaction_status.name == "INERROR"
