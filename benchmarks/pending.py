"""How much pending work slows typed reads: the cap of jobs, and 1,000 approvals. On Aegra.

Two fleets run side by side, and one of them is given the pending work. Readers go from one to the
other, so that both meet the same moods of the machine.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import aclosing
from pathlib import Path

import httpx

from benchmarks.targets import at_most, print_table, verdict
from bulkheads.fleet.sdk import bearer
from bulkheads.manifest import Limits
from tests.fleets import Fleet, running, task
from tests.stand_ins.office_users import LOOK, PAY, half_way, office_workspace, ticket_of

APPROVALS, EACH = 1_000, 20
JOBS = Limits().max_jobs
JOB = task("office", "yearly_report", pause=60)
SPELLS, READS = 10, 60


async def fill(fleet: Fleet) -> None:
    for n in range(APPROVALS // EACH):
        async with aclosing(fleet.chat(f"asker {n}")) as chat:
            await chat.send(*[PAY] * EACH)
            await chat.decide(*["approve"] * EACH)
    for n in range(JOBS):
        async with aclosing(fleet.chat(f"worker {n}")) as chat:
            await half_way(chat, await ticket_of(chat, JOB))


async def pending_now(fleet: Fleet) -> tuple[int, int]:
    """The approvals that wait, and the jobs that their expert is at work on."""
    async with aclosing(fleet.chat("fay", "finance")) as chat:
        waiting = len(await chat.request("GET", "/approvals"))
    working = 0
    for n in range(JOBS):
        async with aclosing(fleet.chat(f"worker {n}")) as chat:
            working += (await chat.send(LOOK))["results"][0]["data"]["working"]
    return waiting, working


async def reads(fleet: Fleet) -> list[float]:
    """The milliseconds of each read. The pauses let them fall anywhere between two polls."""
    times, headers = [], bearer(fleet.token("reader"))
    body = {"assistant_id": "orchestrator", "input": {"tasks": [LOOK]}}
    async with httpx.AsyncClient(base_url=fleet.urls()["orchestrator"], timeout=60) as http:
        for _ in range(READS):
            await asyncio.sleep(0.1)
            started = time.perf_counter()
            response = await http.post("/runs/stream", json=body, headers=headers)
            times.append((time.perf_counter() - started) * 1000)
            assert "Looked." in response.text, response.text
    return times


async def measure(quiet: Fleet, busy: Fleet) -> bool:
    await fill(busy)
    times: dict[Fleet, list[float]] = {quiet: [], busy: []}
    for spell in range(SPELLS + 1):
        for fleet in (quiet, busy):
            times[fleet] += (await reads(fleet))[: READS if spell else 0]  # the first warms up
    p95 = {fleet: statistics.quantiles(each, n=20)[-1] for fleet, each in times.items()}
    rows = [
        [name, str(len(times[f])), f"{statistics.median(times[f]):.0f} ms", f"{p95[f]:.0f} ms"]
        for name, f in {"nothing": quiet, f"{JOBS} jobs, {APPROVALS:,} approvals": busy}.items()
    ]
    print_table(["pending", "reads", "median", "p95"], rows)
    is_full = verdict("all was pending to the end", await pending_now(busy) == (APPROVALS, JOBS))
    return at_most("p95, with pending work / quiet", p95[busy] / p95[quiet], 1.2) and is_full


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as folder,
        running(office_workspace(Path(folder, "quiet")), runtime="aegra") as one,
        running(office_workspace(Path(folder, "busy")), runtime="aegra") as other,
    ):
        met = asyncio.run(measure(one, other))
    sys.exit(not met)
