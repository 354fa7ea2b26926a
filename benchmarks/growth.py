"""Memory and disk per service over many turns. Run: python -m benchmarks.growth [--turns N]

`langgraph dev` keeps every run and thread in memory, so the orchestrator must grow. A control
takes the same turns beside it, and shows how much of that is the server's.
"""

import argparse
import asyncio
import json
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.fleet import check_ok, workload_fleet
from benchmarks.ideal import IdealModel
from benchmarks.targets import at_most, print_table
from bulkheads.settings import ORCHESTRATOR
from bulkheads.testing import ScriptedModel
from tests.fleets import Fleet, make_workspace, running, write_service
from tests.sdk_chat import SdkChat

CLIENTS, TURNS_A_THREAD = 20, 5
BATCH = CLIENTS * TURNS_A_THREAD
WARM_UP = 2 * BATCH
MOST_KB_A_TURN = 2
"""Of memory beyond the server's own. Keeping a turn's state would take ten times that."""
REQUEST, ROLE = workload.request(workload.NEEDS), workload.ROLES[6]


@dataclass(frozen=True)
class Sizes:
    memory: int
    database: int
    server_files: int
    log: int


def sizes(fleet: Fleet) -> dict[str, Sizes]:
    def disk(pattern: str) -> int:
        return sum(path.stat().st_size for path in fleet.home.glob(pattern) if path.is_file())

    found = {}
    for name, process in fleet.processes().items():
        if (handle := process.handle()) is None:
            raise AssertionError(f"{name} died:\n{process.last_lines()}")
        memory = sum(each.memory_info().rss for each in (handle, *handle.children(recursive=True)))
        found[name] = Sizes(
            memory, disk(f"data/{name}.db*"), disk(f"run/{name}/**/*"), disk(f"logs/{name}.log")
        )
    return found


async def take_turns(fleet: Fleet, turns: int) -> None:
    async def client(chat: SdkChat) -> None:
        async with aclosing(chat):
            for _ in range(turns // BATCH):
                chat.thread = str(uuid.uuid4())
                for _ in range(TURNS_A_THREAD):
                    check_ok(await chat.say(REQUEST))

    await asyncio.gather(*[client(fleet.chat(f"user{n}", ROLE)) for n in range(CLIENTS)])


async def growth(fleet: Fleet, turns: int) -> dict[str, tuple[Sizes, Sizes]]:
    await take_turns(fleet, WARM_UP)
    before = sizes(fleet)
    await take_turns(fleet, turns)
    return {name: (before[name], after) for name, after in sizes(fleet).items()}


async def record_turn(fleet: Fleet) -> dict[str, Any]:
    async with aclosing(fleet.chat(role=ROLE)) as chat:
        await chat.say(REQUEST)
        values = (await chat.client.threads.get_state(chat.thread))["values"]
    said = {"messages": [{"role": "assistant", "content": values["messages"][-1]["content"]}]}
    return {key: values[key] for key in ("results", "trace", "cost")} | said


@contextmanager
def control_fleet(recorded: dict[str, Any]) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory(prefix="bulkheads-control-") as name:
        workspace = make_workspace(Path(name), shop=())
        service, turn = workspace / "services" / ORCHESTRATOR, workspace / "turn.json"
        shutil.rmtree(service)
        write_service(service, ORCHESTRATOR, Path(__file__).with_name("control.py").read_text())
        turn.write_text(json.dumps(recorded))
        with running(workspace, extra={ORCHESTRATOR: {"RECORDED_TURN": str(turn)}}) as fleet:
            yield fleet


async def measure(fleet: Fleet, turns: int) -> bool:
    with control_fleet(await record_turn(fleet)) as bare:
        grown, control = await asyncio.gather(growth(fleet, turns), growth(bare, turns))

    rows, memory = [], {}
    for name, (before, after) in ({"control": control[ORCHESTRATOR]} | grown).items():
        pairs = zip(astuple(before), astuple(after), strict=True)
        kb = [(later - earlier) / turns / 1000 for earlier, later in pairs]
        memory[name] = kb[0]
        span = f"{before.memory / 1e6:.0f} → {after.memory / 1e6:.0f}"
        rows.append([name, span, *(f"{each:.1f}" for each in kb)])
    print(f"{turns:,} turns of three typed reads, after {WARM_UP} to warm up. Growth in kB a turn.")
    print_table(["", "memory, MB", "memory", "own database", "server's files", "log"], rows)

    memory[ORCHESTRATOR] -= memory.pop("control")
    met = [
        at_most(f"{name}, memory a turn beyond the server's", kb, MOST_KB_A_TURN, " kB")
        for name, kb in memory.items()
    ]
    return all(met)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2_000, help=f"A multiple of {BATCH}.")
    turns = parser.parse_args().turns
    if turns <= 0 or turns % BATCH:
        parser.error(f"--turns must be a multiple of {BATCH}.")
    with ScriptedModel(IdealModel(workload.NEEDS)) as model, workload_fleet(model.env) as fleet:
        return asyncio.run(measure(fleet, turns))


if __name__ == "__main__":
    sys.exit(not main())
