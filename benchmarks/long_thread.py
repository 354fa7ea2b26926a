"""Long conversations on a real server. Run: python -m benchmarks.long_thread [--runtime aegra]

One has 3,000 turns and one has twenty photos, both through the console's routes. A third has 300
turns on a LangGraph thread.
"""

import argparse
import asyncio
import base64
import os
import re
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

import psutil
import psycopg

from benchmarks import workload
from benchmarks.fleet import check_ok
from benchmarks.targets import at_most, print_table, verdict
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.settings import ORCHESTRATOR
from bulkheads.testing import ScriptedModel
from tests.fleets import ROOT, Fleet, make_workspace, running
from tests.stand_ins.ag_ui_client import AgUi, file_part

EARLY, LATE, WINDOW = 50, 3_000, 50
"""The planner's view is cut every so often, so a turn's cost is the mean of a window around it."""
PHOTOS, PHOTO_BYTES = 20, 2_000_000
THREAD_TURNS, CYCLE = 300, 16
"""Every sixteenth turn stores a thread whole, so a turn's size is also a mean of sixteen."""
NEED = workload.NEEDS[0]
DEFAULTS = OrchestratorSettings.only()

_MANIFEST = 'attachments = ["image/*"]\n[roles]\ncustomer = ["first"]\n'
_IN_SQLITE = """SELECT (SELECT total(length(checkpoint) + length(metadata)) FROM checkpoints)
    + (SELECT total(length(value)) FROM writes)"""
_SQLITE_SIZE = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
_TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes", "runs")


@contextmanager
def one_expert(env: dict[str, str], runtime: str) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as name:
        source = Path(name) / f"{NEED.expert}.py"
        source.write_text(
            f"from benchmarks.workload import make_expert\nexpert = make_expert({NEED.expert!r})\n"
        )
        experts, manifests = {NEED.expert: source}, {NEED.expert: _MANIFEST}
        workspace = make_workspace(Path(name) / "workspace", (), experts, manifests)
        env = env | {"PYTHONPATH": str(ROOT), "BULKHEADS_REQUESTS_PER_MINUTE": "1000000"}
        with running(workspace, env=env, runtime=runtime) as fleet:
            yield fleet


def question(number: int) -> str:
    return f"Where is parcel P-{number:04}?"


def plan(request: dict[str, Any]) -> object:
    """One typed read of the parcel that the last message names, with its photo if it has one."""
    said = request["messages"][-1]["content"]
    arguments = {"record_id": re.findall(r"P-\d+", said)[-1]}
    task = {"expert": NEED.expert, "operation": NEED.tool, "arguments": arguments}
    task |= {"attach": photos[-1:]} if (photos := re.findall(r"photo-\d+\.jpg", said)) else {}
    return ScriptedModel.tools(("plan", {"tasks": [task]}))


class Console:
    """A conversation, with the requests that the console makes for it."""

    def __init__(self, fleet: Fleet) -> None:
        self.client, self.turns = AgUi.of(fleet), 0
        server = psutil.Process(fleet.processes()[ORCHESTRATOR].pid)
        self.processes = [server, *server.children(recursive=True)]

    def seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.processes)

    def memory(self) -> int:
        return sum(each.memory_info().rss for each in self.processes)

    async def say(self, *files: dict[str, Any]) -> None:
        self.turns += 1
        words = question(self.turns)
        stream = await self.client.say(
            [{"type": "text", "text": words}, *files] if files else words
        )
        check_ok(stream.output)
        assert "No expert has seen" not in stream.text

    async def turn(self, *files: dict[str, Any]) -> float:
        """Say something and read the reply. Returns the orchestrator's processor time for that."""
        began = self.seconds()
        await self.say(*files)
        await self.read("/conversations/{}/messages?limit=6", "/pending?data=false&thread={}")
        return self.seconds() - began

    async def go_to(self, turn: int) -> None:
        while self.turns < turn:
            await self.turn()

    async def open(self) -> int:
        """Returns the bytes that are read, less the list of conversations."""
        paths = "/conversations/{}/messages", "/feedback?thread={}", "/pending?data=false&thread={}"
        return await self.read(*paths)

    async def read(self, *paths: str) -> int:
        found = [await self.client.http.get(path.format(self.client.thread)) for path in paths]
        return sum(len(each.raise_for_status().content) for each in found)


async def photos(fleet: Fleet, runtime: str) -> list[bool]:
    await Console(fleet).go_to(WINDOW)  # so that no later figure holds the cost of a first use
    console = Console(fleet)
    before, memory = database_bytes(fleet, runtime), [console.memory()]

    async def talk() -> int:
        for number in range(PHOTOS):
            content = base64.b64encode(os.urandom(PHOTO_BYTES)).decode()
            await console.turn(file_part(f"photo-{number}.jpg", content, "image/jpeg"))
        await console.go_to(2 * PHOTOS)
        return await console.open()

    talking = asyncio.create_task(talk())
    while not (await asyncio.wait([talking], timeout=0.01))[0]:
        memory.append(console.memory())
    grown, peak = database_bytes(fleet, runtime) - before, max(memory) - memory[0]
    sizes = [PHOTOS * PHOTO_BYTES, grown, peak, talking.result()]
    headings = ["the photos", "the databases grow by", "memory at its peak grows by", "opening it"]
    print_table([f"MB on {runtime}", *headings], [["", *(f"{n / 1e6:.2f}" for n in sizes)]])
    return [
        at_most("what is stored, of the photos' size", grown / sizes[0], 1.2),
        at_most("the memory that they add", peak / 1e6, 100, " MB"),
    ]


async def many_turns(fleet: Fleet, fresh: Fleet, runtime: str) -> list[bool]:
    """A machine's speed drifts, so the two windows take turns. The early one has its own server."""
    long, short, half = Console(fleet), Console(fresh), WINDOW // 2
    while long.turns < LATE - half:
        await long.say()
    await Console(fresh).go_to(WINDOW)  # so that no figure holds the cost of a first use
    await short.go_to(EARLY - half)
    pairs = []
    while long.turns < LATE + half:
        pairs.append((await short.turn(), await long.turn()))
        if long.turns == LATE:
            opened = [await each.open() / 1000 for each in (short, long)]
    times = [1000 * mean(each) for each in zip(*pairs, strict=True)]
    figures = {"ms of processor time": times, "kB to open it": opened}
    rows = [[what, f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}×"] for what, (a, b) in figures.items()]
    print_table([f"on {runtime}", f"turn {EARLY}", f"turn {LATE:,}", "ratio"], rows)
    return [at_most(what, b / a, 1.2) for what, (a, b) in figures.items()]


def database_bytes(fleet: Fleet, runtime: str) -> int:
    """The size of the orchestrator's own database and its server's."""
    total = 0
    if runtime == "dev":
        for path in fleet.home.rglob("*.db"):
            if ORCHESTRATOR in str(path.relative_to(fleet.home)):
                with closing(sqlite3.connect(path)) as db:
                    total += db.execute(_SQLITE_SIZE).fetchone()[0]
        return total
    env = fleet.environment(ORCHESTRATOR)
    urls = {re.sub(r"\+\w+:", ":", env[key]) for key in ("DATABASE_URL", "BULKHEADS_DATABASE_URL")}
    for url in urls:
        with psycopg.connect(url) as postgres:
            total += postgres.execute("SELECT pg_database_size(current_database())").fetchall()[0][
                0
            ]
    return total


def stored(fleet: Fleet, runtime: str) -> dict[str, float]:
    """The bytes of the orchestrator's checkpoints, and of the runs where a database has them."""
    if runtime == "dev":
        with closing(sqlite3.connect(fleet.home / f"run/{ORCHESTRATOR}/checkpoints.db")) as db:
            return {"checkpoints": db.execute(_IN_SQLITE).fetchone()[0]}
    with psycopg.connect(fleet.environment(ORCHESTRATOR)["DATABASE_URL"]) as postgres:
        sizes = [
            postgres.execute(f"SELECT sum(pg_column_size(t.*)) FROM {table} t").fetchall()[0][0]
            for table in _TABLES
        ]
    return {"checkpoints": sum(size or 0 for size in sizes[:-1]), "runs": sizes[-1] or 0}


async def on_a_thread(fleet: Fleet, runtime: str) -> list[bool]:
    sizes, asked = [stored(fleet, runtime)], list(map(question, range(THREAD_TURNS)))
    async with aclosing(fleet.chat()) as chat:
        for words in asked:
            check_ok(output := await chat.say(words))
            sizes.append(stored(fleet, runtime))
    rows, ratios = [], {}
    for part in sizes[0]:
        added = [after[part] - before[part] for before, after in pairwise(sizes)]
        for width, label in ((1, "that turn"), (CYCLE, f"mean of the last {CYCLE}")):
            early, late = (mean(added[n - width : n]) / 1000 for n in (EARLY, THREAD_TURNS))
            ratios[f"{part}, {label}"] = late / early
            rows.append([part, label, f"{early:.1f}", f"{late:.1f}", f"{late / early:.2f}×"])
    print_table([f"kB on {runtime}", "", f"turn {EARLY}", f"turn {THREAD_TURNS}", "ratio"], rows)
    said = [each["content"] for each in output["messages"]]
    return [
        verdict("the console's turns left no checkpoint", not sizes[0]["checkpoints"]),
        verdict("the thread keeps every message", said[::2] == asked and not len(said) % 2),
        *(at_most(what, ratio, 1.5) for what, ratio in ratios.items() if "checkpoints" in what),
    ]


def transcript_chars(request: dict[str, Any]) -> int:
    messages = request["messages"][1:]
    calls = [call["function"] for each in messages for call in each.get("tool_calls") or []]
    texts = [each["content"] or "" for each in messages] + [call["arguments"] for call in calls]
    return sum(map(len, texts))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", choices=["dev", "aegra"], default="dev")
    runtime = parser.parse_args().runtime
    env = {"BULKHEADS_HISTORY_MESSAGES": str(DEFAULTS.history_messages)}
    with ScriptedModel(plan) as model, one_expert(model.env | env, runtime) as fleet:
        met = asyncio.run(photos(fleet, runtime))
        with one_expert(model.env | env, runtime) as fresh:
            met += asyncio.run(many_turns(fleet, fresh, runtime))
        met += asyncio.run(on_a_thread(fleet, runtime))
    longest = max(map(transcript_chars, model.requests)) / DEFAULTS.history_chars
    return all([*met, at_most("the longest transcript, of its budget", longest, 1)])


if __name__ == "__main__":
    sys.exit(not main())
