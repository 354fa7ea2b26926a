"""Running an expert's own importer: for `bulkheads import`, and for its sample data."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.errors import BulkheadsError
from bulkheads.storage.database import Database
from bulkheads.storage.tables import Mark

_FIRST_START = "first start"


def _show_nothing(done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class ImportJob:
    """What an importer is given. It raises `BulkheadsError` to change nothing and say why."""

    path: Path
    db: AsyncSession
    replace: bool = False
    """Overwrite even the records that have changed since they were imported."""
    progress: Callable[[int, int], None] = _show_nothing
    """Call it with how many are done, and of how many."""
    options: dict[str, str] | None = None
    """The user's `--option NAME=VALUE` pairs, such as how to read an ambiguous date."""


Importer = Callable[[ImportJob], Awaitable[str]]


async def run_import(
    database: Database,
    importer: Importer,
    path: Path,
    *,
    replace: bool = False,
    dry_run: bool = False,
    progress: Callable[[int, int], None] = _show_nothing,
    options: dict[str, str] | None = None,
) -> str:
    """All of the import or none of it. Returns the importer's summary."""
    if not path.exists():
        raise BulkheadsError(f"There is no file or folder {path}.")
    async with (database._rehearse if dry_run else database.write)(lock="import") as db:
        summary = await importer(ImportJob(path, db, replace, progress, options))
        await db.merge(Mark(name=_FIRST_START))  # real data is never joined by the sample
        await db.flush()
    return summary


async def load_sample(
    database: Database, importer: Importer | None, sample: Path | None, wanted: bool
) -> None:
    """Load the sample on a database's first start, and on no later one."""
    async with database.write(lock="import") as db:
        if await db.get(Mark, _FIRST_START) is None:
            db.add(Mark(name=_FIRST_START))
            await db.commit()  # so that an importer's rollback leaves the mark
            if wanted and importer and sample:
                await importer(ImportJob(sample, db))
