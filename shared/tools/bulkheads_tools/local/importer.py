"""The process behind `bulkheads import`: one service's importer, in that service's environment."""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from bulkheads.errors import BulkheadsError
from bulkheads.expert.importing import run_import
from bulkheads_tools.local.loading import load_expert


async def _import(name: str, path: Path, options: dict[str, Any]) -> str:
    expert = load_expert(name)
    if expert is None or (importer := expert._blueprint.importer) is None:
        raise BulkheadsError(f"{name} has no importer. Declare one with @expert.importer.")
    database = expert._service.database
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        line = bar.add_task("Importing", total=None)

        def progress(done: int, total: int) -> None:
            bar.update(line, completed=done, total=total)

        async with database.opened():
            return await run_import(database, importer, path, progress=progress, **options)


if __name__ == "__main__":
    os.environ.pop("BULKHEADS_MODEL", None)  # the expert's agent does not run, and is slow to load
    try:
        print(asyncio.run(_import(sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3]))))
    except BulkheadsError as error:
        sys.exit(f"Nothing was imported. {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Nothing was imported.")
