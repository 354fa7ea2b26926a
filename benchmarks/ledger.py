"""`/ledger/summary` over a long ledger, against a sum of it row by row."""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from sqlalchemy import insert, select

from benchmarks.targets import at_most, print_table, verdict
from bulkheads.admin.costs import summarise
from bulkheads.admin.tables import LedgerRow
from bulkheads.contract import Usage
from bulkheads.orchestrator.service import _MIGRATIONS
from bulkheads.settings import Settings
from bulkheads.storage.database import Database
from tests.fleets import SHOP
from tests.postgres import private_postgres

BATCH = 1_000
TRACE = {"spans": [{"kind": "task", "expert": "orders", "status": "ok", "ms": 20.5}] * 25}
"""As long as a real turn's, about 1.6 kB."""


def turn(number: int, chance: random.Random) -> dict[str, Any]:
    def used() -> Usage:
        tokens = {f"{kind}_tokens": chance.randrange(3_000) for kind in ("input", "output")}
        return Usage(model_calls=1, money=chance.randrange(900) / 1e6, **tokens)

    experts = chance.sample(SHOP, chance.choices([1, 2, 3], [7, 2, 1])[0])
    by_expert = {name: used() for name in ("orchestrator", *experts)}
    cost = sum(by_expert.values(), Usage()).model_dump()
    cost["by_expert"] = {name: each.model_dump() for name, each in by_expert.items()}
    ids = dict.fromkeys(["trace_id", "user_id", "thread_id"], f"{number:032x}")
    return ids | {"started_at": number, "width": len(experts), "trace": TRACE, "cost": cost}


async def row_by_row(database: Database) -> Usage:
    total = Usage()
    by_expert, by_width = defaultdict[str, Usage](Usage), defaultdict[int, Usage](Usage)
    rows = select(LedgerRow.width, LedgerRow.cost).where(LedgerRow.started_at >= 0)
    async with database.read() as db:
        async for width, cost in await db.stream(rows.execution_options(yield_per=500)):
            total += Usage.model_validate(cost)
            by_width[width] += Usage.model_validate(cost)
            for expert, usage in cost["by_expert"].items():
                by_expert[expert] += Usage.model_validate(usage)
    return total


async def timed(work: Awaitable[Any]) -> tuple[Any, float, float]:
    """Its result, its seconds, and the longest for which it kept the event loop from others."""
    task, started, stall = asyncio.ensure_future(work), time.perf_counter(), 0.0
    while not task.done():
        before = time.perf_counter()
        await asyncio.wait([task], timeout=0.001)
        stall = max(stall, time.perf_counter() - before)
    return task.result(), time.perf_counter() - started, stall


async def measure(name: str, settings: Settings, turns: int) -> bool:
    database, chance = Database("orchestrator", settings, _MIGRATIONS), random.Random(1)
    async with database.opened():
        for first in range(0, turns, BATCH):
            async with database.write() as db:
                rows = [turn(number, chance) for number in range(first, first + BATCH)]
                await db.execute(insert(LedgerRow), rows)
        await summarise(database, 0)  # so that neither side is the first to read the table
        total, *before = await timed(row_by_row(database))
        summary, *now = await timed(summarise(database, 0))
    rows = [
        [how, f"{seconds:.2f} s", f"{stall * 1000:.0f} ms"]
        for how, (seconds, stall) in {"row by row": before, "/ledger/summary": now}.items()
    ]
    print_table([f"{turns:,} turns on {name}", "time", "longest stall"], rows)
    is_same = verdict("both give one total", Usage(**summary["total"]) == total)
    return at_most("the summary / row by row", now[0] / before[0], 0.1) and is_same


async def main(folder: Path, turns: int) -> bool:
    met = await measure("SQLite", Settings.only(home=folder), turns)
    with private_postgres(folder) as url:
        return await measure("Postgres", Settings.only(database_url=url), turns) and met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200_000)
    with tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as home:
        sys.exit(not asyncio.run(main(Path(home), parser.parse_args().turns)))
