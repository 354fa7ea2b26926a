"""Bringing a database up to date at start-up, safely when several replicas start at once."""

import logging
import threading
from pathlib import Path

from alembic.config import Config
from alembic.runtime.environment import EnvironmentContext
from alembic.runtime.migration import MigrationContext, MigrationStep
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, MetaData, NullPool, create_engine, text
from sqlalchemy.exc import OperationalError

from bulkheads.errors import BulkheadsError
from bulkheads.storage.columns import declared_beside, missing_columns
from bulkheads.storage.connecting import connect_args, waiting_for_room

logger = logging.getLogger(__name__)

_KIT_MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK = 0x62756C6B
_ALEMBIC = threading.Lock()  # `alembic.op` is a global


def migrate(url: URL, migrations: Path | None, tables: MetaData | None) -> None:
    """The kit's tables are versioned in `bulkheads_version`, the service's in `alembic_version`."""
    engine = create_engine(
        url, connect_args=connect_args(url), poolclass=NullPool, isolation_level="AUTOCOMMIT"
    )
    sqlite = url.get_backend_name() == "sqlite"
    if sqlite:
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        connection = waiting_for_room(engine.connect)()
    except OperationalError as error:
        raise BulkheadsError(f"Cannot open the database {url}: {error.orig}") from None
    with _ALEMBIC, connection:
        if sqlite:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            # The lock is the transaction's: behind a pooler, a session's could never be released.
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL READ COMMITTED")
            connection.execute(text("SELECT pg_advisory_xact_lock(:id)"), {"id": _LOCK})
        _upgrade(connection, _KIT_MIGRATIONS, "bulkheads_version")
        newest = _upgrade(connection, migrations, "alembic_version") if migrations else None
        if tables:
            tables.create_all(connection)
        # A database that later code has migrated is not this code's to judge.
        if MigrationContext.configure(connection).get_current_heads() in ((), (newest,)):
            _check_columns(connection, migrations, tables)
        connection.exec_driver_sql("COMMIT")


def _check_columns(
    connection: Connection, migrations: Path | None, tables: MetaData | None
) -> None:
    declared = {*(declared_beside(migrations) if migrations else ()), *filter(None, [tables])}
    if not (missing := missing_columns(connection, declared)):
        return
    url = connection.engine.url
    fix = f"Add a migration to {migrations}. One that has already run is not run again."
    if not migrations:
        fix = "`tables=` changes no table that exists, so replace it with `migrations=`."
        if url.get_backend_name() == "sqlite":
            fix += f" Or delete {url.database}, if you do not need its data."
    raise BulkheadsError(f"The code declares {', '.join(missing)}, which the database lacks. {fix}")


def _upgrade(connection: Connection, folder: Path, version_table: str) -> str | None:
    """Returns the newest revision in the folder."""
    scripts = ScriptDirectory(folder, version_locations=[folder])
    oldest_first = list(scripts.walk_revisions())[::-1]
    known = [script.revision for script in oldest_first]

    def steps(current: tuple[str, ...], _: object) -> list[MigrationStep]:
        if current and current[0] not in known:
            # A candidate revision migrated it. Migrations add before they remove, so carry on.
            logger.warning("The database is at %s, newer than this code knows.", current[0])
            return []
        missing = oldest_first[known.index(current[0]) + 1 :] if current else oldest_first
        return [MigrationStep.upgrade_from_script(scripts.revision_map, each) for each in missing]

    with EnvironmentContext(Config(), scripts, fn=steps) as environment:
        environment.configure(connection=connection, version_table=version_table)
        environment.run_migrations()
    return known[-1] if known else None
