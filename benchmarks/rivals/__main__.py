"""Google ADK beside us on Postgres. Run: python -m benchmarks.rivals [--rounds N]

Each side has a coordinator and three experts in four processes. The sides take turns, in spells of
ten requests of one kind. Each figure is the median of its spells' means.
"""

import argparse
import asyncio
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import astuple, dataclass, field
from pathlib import Path
from statistics import median

from benchmarks.processes import megabytes, processor_seconds
from benchmarks.rivals import job, script
from benchmarks.rivals.adk import AdkFleet, AdkRun
from benchmarks.rivals.ours import ByAgUi, ByLangGraph, OurFleet
from benchmarks.rivals.sides import Deployment, Way
from benchmarks.targets import at_most, print_table
from bulkheads.testing import ScriptedModel

ADK, AG_UI, LANGGRAPH = "Google ADK, on SQLite", "Bulkheads, `/ag-ui`", "Bulkheads, LangGraph API"
SPELL, WARM_UP = 10, 5
SETTLE_SECONDS = 0.05
"""A spell lasts this much longer than its last reply, for the work that follows a reply."""


@dataclass(frozen=True)
class Cost:
    """Of one request."""

    model_calls: float
    processor_ms: float
    caller_ms: float


@dataclass
class Side:
    fleet: Deployment
    way: Way
    approved_at: dict[str, float] = field(default_factory=dict)

    async def request(self, cell: str) -> float:
        """Make one on a new conversation, check its answer, and return its seconds."""
        conversation, needs = str(uuid.uuid4()), job.new_request(cell)
        self.way.sign_in(conversation)
        began = time.perf_counter()
        reply = await self.way.say(conversation, " ".join(need.words for need in needs))
        if needs[0].tool == job.WRITE:
            if not reply.approval:
                raise AssertionError(f"No approval was asked for {needs}: {reply}")
            self.approved_at[needs[0].record_id] = time.time()
            reply = await self.way.approve(conversation, reply.approval)
        seconds = time.perf_counter() - began
        if reply.approval or not all(need.answer in reply.text for need in needs):
            raise AssertionError(f"The answer to {needs} is wrong: {reply}")
        return seconds

    async def spell(self, cell: str, count: int, model: ScriptedModel) -> Cost:
        """The fleet is charged for all that it does meanwhile, its background work included."""
        model.script(script.reply)
        processes = [*self.fleet.services(), *self.fleet.stores()]
        began = processor_seconds(processes)
        waited = sum([await self.request(cell) for _ in range(count)])
        await asyncio.sleep(SETTLE_SECONDS)
        used = processor_seconds(processes) - began
        return Cost(len(model.requests) / count, 1000 * used / count, 1000 * waited / count)


def check_writes(fleet: Deployment, *sides: Side) -> None:
    approved_at = {record: at for side in sides for record, at in side.approved_at.items()}
    writes = fleet.writes()
    if sorted(record for record, _ in writes) != sorted(approved_at):
        raise AssertionError(f"Approved: {sorted(approved_at)}. Written: {sorted(writes)}.")
    if early := [record for record, made_at in writes if made_at < approved_at[record]]:
        raise AssertionError(f"These were written before their approval: {early}")


async def start_seconds(side: Side) -> float:
    """Until all three experts have answered. The first start makes databases and bytecode."""
    for is_first in (True, False):
        began = time.perf_counter()
        side.fleet.start()
        await side.request("three")
        if is_first:
            side.fleet.stop()
    return time.perf_counter() - began


async def in_turns(
    sides: dict[str, Side], rounds: int, model: ScriptedModel
) -> dict[str, list[Cost]]:
    """Each side's cost in each cell."""
    spells: dict[tuple[str, str], list[Cost]] = defaultdict(list)
    for count in (WARM_UP, *[SPELL] * rounds):
        for cell in job.CELLS:
            for name, side in sides.items():
                spells[name, cell].append(await side.spell(cell, count, model))

    def middle(costs: list[Cost]) -> Cost:
        return Cost(*map(median, zip(*map(astuple, costs[1:]), strict=True)))

    return {name: [middle(spells[name, cell]) for cell in job.CELLS] for name in sides}


async def measure(adk: AdkFleet, ours: OurFleet, rounds: int, model: ScriptedModel) -> bool:
    sides = {
        ADK: Side(adk, AdkRun(adk)),
        AG_UI: Side(ours, ByAgUi(ours)),
        LANGGRAPH: Side(ours, ByLangGraph(ours)),
    }
    started = {side.fleet: await start_seconds(side) for side in (sides[ADK], sides[AG_UI])}
    costs = await in_turns(sides, rounds, model)
    memory = {fleet: megabytes(fleet.services()) for fleet in started}
    check_writes(adk, sides[ADK])
    check_writes(ours, sides[AG_UI], sides[LANGGRAPH])

    def row(name: str, fleet: Deployment) -> list[str]:
        columns = zip(*map(astuple, costs[name]), strict=True)
        cells = [" / ".join(f"{each:.0f}" for each in column) for column in columns]
        return [name, *cells, f"{memory[fleet]:.0f}", f"{started[fleet]:.1f}"]

    headings = ["model calls", "processor, ms", "at the caller, ms", "memory, MB", "start, s"]
    rows = [row(name, side.fleet) for name, side in sides.items()]
    print_table([" / ".join(job.CELLS), *headings], rows)
    print(f"Postgres and Redis take {megabytes(ours.stores()):.0f} MB more.\n")

    targets = [
        (AG_UI, "processor_ms", "processor time", 0.5),
        (AG_UI, "caller_ms", "at the caller", 0.5),
        (LANGGRAPH, "processor_ms", "processor time", 1),
    ]
    met = [
        at_most(f"{name}, {cell}, {what}", getattr(own, figure) / getattr(rival, figure), most)
        for name, figure, what, most in targets
        for cell, own, rival in zip(job.CELLS, costs[name], costs[ADK], strict=True)
    ]
    return all([*met, at_most("Memory, less Postgres and Redis", memory[ours] / memory[adk], 1)])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="spells for each figure")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bulkheads-bench-")))
        model = stack.enter_context(ScriptedModel(script.reply))
        adk, ours = AdkFleet(folder / "adk", model.url), OurFleet(folder / "ours", model.env)
        stack.callback(adk.stop)
        stack.callback(ours.fleet.discard)
        return asyncio.run(measure(adk, ours, rounds, model))


if __name__ == "__main__":
    sys.exit(not main())
