"""How much a frozen reports expert slows requests to orders.

Four clients ask for an order, while requests to reports keep arriving at a fixed rate. Healthy
and frozen spells alternate. A frozen spell includes the time before the breaker opens.
"""

import asyncio
import random
import statistics
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path
from typing import Any

from benchmarks.fleet import check_ok
from benchmarks.targets import at_most, print_table
from tests.fleets import Fleet, eventually, make_workspace, running, statuses, task

CLIENTS, REPORTS_A_SECOND, SECONDS, ROUNDS = 4, 2, 30, 2
ORDER = task("orders", "get_order", order_id="#W1000002")
SPENDING = task("reports", "my_spending")


async def ask(fleet: Fleet, asked: dict[str, Any]) -> dict[str, Any]:
    async with aclosing(fleet.chat()) as chat:
        return await chat.send(asked)


async def spell(fleet: Fleet) -> list[tuple[float, float]]:
    """Each orders request's milliseconds: at the client, and inside its turn."""
    times, end = [], time.monotonic() + SECONDS

    async def client() -> None:
        while time.monotonic() < end:
            await asyncio.sleep(random.random() / 2)  # out of step with the server's polling
            started = time.perf_counter()
            output = await ask(fleet, ORDER)
            check_ok(output)
            times.append(((time.perf_counter() - started) * 1000, output["trace"]["ms"]))

    async with asyncio.TaskGroup() as group:
        for _ in range(CLIENTS):
            group.create_task(client())
        while time.monotonic() < end:
            group.create_task(ask(fleet, SPENDING))
            await asyncio.sleep(1 / REPORTS_A_SECOND)
    return times


async def measure(fleet: Fleet) -> bool:
    async def recovered() -> bool:
        return statuses(await ask(fleet, SPENDING)) == ["ok"]

    reports = fleet.processes()["reports"].handle()
    assert reports
    times: dict[str, list[tuple[float, float]]] = {"healthy": [], "frozen": []}
    for _ in range(ROUNDS):
        await eventually(recovered)
        times["healthy"] += await spell(fleet)
        reports.suspend()
        times["frozen"] += await spell(fleet)
        reports.resume()

    p95 = {
        state: [statistics.quantiles(column, n=20)[-1] for column in zip(*rows, strict=True)]
        for state, rows in times.items()
    }
    print_table(
        ["reports", "orders requests", "p95 at the client", "p95 inside the turn"],
        ([s, str(len(times[s])), *(f"{ms:,.0f} ms" for ms in p95[s])] for s in times),
    )
    return at_most("p95 of orders, frozen / healthy", p95["frozen"][0] / p95["healthy"][0], 1.2)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as folder,
        running(make_workspace(Path(folder), shop=("orders", "reports"))) as shop,
    ):
        met = asyncio.run(measure(shop))
    sys.exit(not met)
