"""What each service uses on Aegra. Run: python -m benchmarks.sizing

Processor time is counted by process, so other load on the machine changes it little.
"""

import asyncio
import tempfile
from contextlib import aclosing
from pathlib import Path

import psutil
import psycopg

from benchmarks.fleet import check_ok
from benchmarks.targets import print_table
from tests.fleets import Fleet, make_workspace, running, task

CLIENTS, TURNS = 8, 10
READS = [
    task("orders", "get_order", order_id="#W1000001"),
    task("knowledge_base", "search", query="How long do refunds take?"),
    task("reports", "my_spending", group_by="status"),
]


async def load(fleet: Fleet, turns: int) -> None:
    async def client() -> None:
        for _ in range(turns):
            async with aclosing(fleet.chat()) as chat:
                check_ok(await chat.send(*READS))

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


def usage(fleet: Fleet, service: str) -> tuple[float, float, float, int]:
    """Megabytes of memory, processor milliseconds, kilobytes in Postgres, and connections."""
    process = psutil.Process(fleet.processes()[service].pid)
    with psycopg.connect(fleet.environment(service)["BULKHEADS_DATABASE_URL"]) as database:
        ((size, connections),) = database.execute(
            "SELECT sum(pg_database_size(oid)),"
            " (SELECT count(*) - 1 FROM pg_stat_activity WHERE usename = current_user)"
            " FROM pg_database WHERE pg_get_userbyid(datdba) = current_user"
        )
    memory, time = process.memory_info().rss, sum(process.cpu_times()[:2])
    return memory / 1e6, time * 1000, float(size) / 1000, connections


async def measure(fleet: Fleet) -> None:
    await load(fleet, 1)  # warms up
    before = {name: usage(fleet, name) for name in fleet.services()}
    await load(fleet, TURNS)
    rows = []
    for name, (_, time_before, size_before, _) in before.items():
        memory, time, size, connections = usage(fleet, name)
        each = [(more / (CLIENTS * TURNS)) for more in (time - time_before, size - size_before)]
        rows.append([name, *(f"{figure:.0f}" for figure in (memory, *each, connections))])
    headings = ["memory, MB", "processor, ms a turn", "Postgres, kB a turn", "connections kept"]
    print_table(["one replica of", *headings], rows)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as folder,
        running(make_workspace(Path(folder)), runtime="aegra") as shop,
    ):
        asyncio.run(measure(shop))
