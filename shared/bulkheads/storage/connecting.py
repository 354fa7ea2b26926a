"""Where a service's database is, and how it is connected to."""

import re
import select
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, DisconnectionError, OperationalError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine
from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from bulkheads.errors import BulkheadsError
from bulkheads.settings import Settings

WAIT_SECONDS = 30
"""For a connection, or on SQLite for the one writer's turn."""

_POSTGRES = {
    "connect_timeout": 5,
    # A connection to a host that has vanished then ends in 30 s, and not in a quarter of an hour.
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}

_NO_ROOM = re.compile("too many c|connection slots|no more conn")
"""A refused connection has no error code. These are the words of Postgres and of PgBouncer."""

waiting_for_room = retry(
    retry=retry_if_exception(lambda error: bool(_NO_ROOM.search(str(error)))),
    wait=wait_random(0.05, 0.5),
    stop=stop_after_delay(WAIT_SECONDS),
    reraise=True,
)
"""Has a function that connects try again while its role or server has no connection to spare."""


async def connect(engine: AsyncEngine) -> AsyncConnection:
    try:
        return await engine.connect()
    except OperationalError as error:  # retrying is slow to set up, so the first try goes without
        if not _NO_ROOM.search(str(error)):
            raise
    return await waiting_for_room(engine.connect().start)()


def refuse_if_closed(connection: Any, *_: object) -> None:
    """Have the pool replace a connection that Postgres has ended, without a ping's round trip.

    An idle connection has nothing to read, unless it has been closed.
    """
    socket = select.poll()
    socket.register(connection.driver_connection.fileno(), select.POLLIN)
    if socket.poll(0):
        raise DisconnectionError


def database_url(service: str, settings: Settings) -> URL:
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


def connect_args(url: URL) -> dict[str, Any]:
    if url.get_backend_name() == "sqlite":
        return {"timeout": WAIT_SECONDS}
    # Behind a pooler each transaction may get another session, which has prepared nothing.
    unset = {name: value for name, value in _POSTGRES.items() if name not in url.query}
    return unset | {"prepare_threshold": None}
