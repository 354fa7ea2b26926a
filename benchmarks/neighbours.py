"""How much one careless user, or one frozen expert, slows everyone else's reads. On Aegra.

Other users read from `hats` throughout. A quiet spell of equal length comes before each careless
one. The careless user is a process of its own, which sends again as soon as it is answered, or when
`Retry-After` allows.
"""

import argparse
import asyncio
import itertools
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.targets import at_most, print_table, verdict
from bulkheads.admin.rollouts.stages import on_candidate
from bulkheads.fleet.sdk import bearer
from bulkheads.testing import ScriptedModel
from tests.fleets import Fleet, running, task
from tests.system.promises import deeds
from tests.system.rollout.candidates import candidate

READERS, THINK_SECONDS, SECONDS = 4, 1.0, 25
PATH = "/runs/stream"


@dataclass(frozen=True)
class Deed:
    bodies: Callable[[], list[bytes]]
    at_once: int = 8
    signed_in: bool = True
    per_second: float | None = None
    """Send at this rate, each time as another user, whatever the answers are."""
    setting: Callable[[Fleet], Any] = nullcontext


def tasks(*given: dict[str, Any]) -> Callable[[], list[bytes]]:
    return lambda: [deeds.run_body({"tasks": given})]


@contextmanager
def frozen_caps(fleet: Fleet) -> Iterator[None]:
    process = fleet.processes()["caps"].handle()
    assert process
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@contextmanager
def rollout_at_5(fleet: Fleet) -> Iterator[None]:
    """Identical code, with the careless user among the 5%. It fails if that is rolled back."""
    operator = bearer(fleet.token("olga", "operator"))
    with (
        candidate(fleet, "hats") as url,
        httpx.Client(base_url=fleet.urls()["orchestrator"], headers=operator, timeout=60) as http,
    ):
        while True:  # whom a rollout takes first is a matter of chance
            http.post("/rollouts/hats", json={"url": url, "plan": {"stages": [5, 100]}})
            if on_candidate(http.get("/rollouts").json()[0]["id"], 1, 5):
                break
            http.post("/rollouts/hats/abort")
        own = bearer(fleet.token("careless"))
        http.post(PATH, content=tasks(deeds.READ)()[0], headers=own | JSON)
        yield
        rollout = http.get("/rollouts").json()[0]
        assert rollout["evidence"]["candidate"]["calls"], rollout
        assert rollout["state"] == "running", rollout["reason"]
        http.post("/rollouts/hats/abort")


JSON = {"Content-Type": "application/json"}
# Six requests a second are a load in themselves, so a healthy expert takes them too.
HEALTHY, FROZEN = "6 requests a second to caps", "the same, with caps frozen"
DEEDS = {
    "five reads that raise": Deed(tasks(*[deeds.BREAK] * 5)),
    "five replies cut off": Deed(tasks(*deeds.instructions(5, "cut off"))),
    "29 instructions of 20 s": Deed(tasks(*deeds.instructions(29, "slowly"))),
    "32 slow requests": Deed(tasks(task("hats", "pause", seconds=20)), at_once=32),
    "failing requests in a rollout": Deed(tasks(deeds.BREAK), setting=rollout_at_5),
    "24 MB with no token": Deed(lambda: [deeds.empty_lists(24)], at_once=1, signed_in=False),
    "200 MB with no token": Deed(lambda: [deeds.empty_lists(200)], at_once=1, signed_in=False),
    "30 MB, signed in": Deed(lambda: [deeds.empty_lists(30)], at_once=1),
    "200 MB, signed in": Deed(lambda: [deeds.empty_lists(200)], at_once=1),
    "50 tasks after 50 reads": Deed(tasks(*deeds.fan_in(50, 50))),
    "100 reads in a request": Deed(tasks(*[deeds.READ] * 100)),
    "odd values": Deed(lambda: list(deeds.ODD_VALUES.values())),
    HEALTHY: Deed(tasks(task("caps", "echo")), per_second=6),
    FROZEN: Deed(tasks(task("caps", "echo")), per_second=6, setting=frozen_caps),
}


async def misbehave(url: str, tokens: list[str], name: str, started: Any) -> Counter[int]:
    deed, codes = DEEDS[name], Counter[int]()
    bodies, users = itertools.cycle(deed.bodies()), itertools.cycle(tokens)
    started.set()

    async def send(http: httpx.AsyncClient) -> None:
        headers = JSON | (bearer(next(users)) if deed.signed_in else {})
        response = await http.post(
            PATH,
            content=pieces(body := next(bodies)),
            headers=headers | {"Content-Length": str(len(body))},
        )
        codes[response.status_code] += 1
        await asyncio.sleep(int(response.headers.get("Retry-After", 0)))

    async def keep_sending(http: httpx.AsyncClient) -> None:
        while True:
            await send(http)

    limits = httpx.Limits(max_connections=None)
    with suppress(TimeoutError):
        async with (
            httpx.AsyncClient(base_url=url, timeout=None, limits=limits) as http,
            asyncio.timeout(SECONDS),
            asyncio.TaskGroup() as group,
        ):
            while deed.per_second:
                group.create_task(send(http))
                await asyncio.sleep(1 / deed.per_second)
            for _ in range(deed.at_once):
                group.create_task(keep_sending(http))
    return codes


async def pieces(body: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(body), 2**20):
        yield body[start : start + 2**20]


def careless_process(url: str, tokens: list[str], name: str, started: Any, ended: Any) -> None:
    ended.put(asyncio.run(misbehave(url, tokens, name, started)))


async def reads(fleet: Fleet, seconds: float) -> list[float | None]:
    """The milliseconds of each read by the other users, and None for each that failed."""
    times: list[float | None] = []
    end, body = time.monotonic() + seconds, tasks(deeds.READ)()[0]

    async def reader(http: httpx.AsyncClient, user: str) -> None:
        headers = JSON | bearer(fleet.token(user))
        while time.monotonic() < end:
            await asyncio.sleep(random.uniform(0, 2 * THINK_SECONDS))
            started = time.perf_counter()
            response = await http.post(PATH, content=body, headers=headers)
            is_ok = '"answer":"Hello."' in response.text.replace(" ", "")
            times.append((time.perf_counter() - started) * 1000 if is_ok else None)

    async with httpx.AsyncClient(base_url=fleet.urls()["orchestrator"], timeout=120) as http:
        await asyncio.gather(*(reader(http, f"reader {n}") for n in range(READERS)))
    return times


def spell(fleet: Fleet, name: str) -> tuple[list[float | None], Counter[int]]:
    deed, spawn = DEEDS[name], multiprocessing.get_context("spawn")
    users = [f"user {n}" for n in range(30)] if deed.per_second else ["careless"]
    started, ended = spawn.Event(), spawn.Queue()
    given = fleet.urls()["orchestrator"], list(map(fleet.token, users)), name, started, ended
    with deed.setting(fleet):
        process = spawn.Process(target=careless_process, args=given)
        process.start()
        started.wait()
        times, codes = asyncio.run(reads(fleet, SECONDS)), ended.get(timeout=60)
        process.join()
    time.sleep(10)  # for what it left running
    return times, codes


def p95(times: list[float | None]) -> float:
    return statistics.quantiles(filter(None, times), n=20)[-1]


def measure(fleet: Fleet, names: list[str]) -> bool:
    asyncio.run(reads(fleet, 5))
    quiet: list[float | None] = []
    spells: dict[str, tuple[list[float | None], Counter[int]]] = defaultdict(
        lambda: ([], Counter())
    )
    for name in names:
        quiet += asyncio.run(reads(fleet, SECONDS))
        times, codes = spell(fleet, name)
        spells[name] = spells[name][0] + times, spells[name][1] + codes
    rows = []
    for name, (times, codes) in {"nothing": (quiet, Counter[int]()), **spells}.items():
        answers = ", ".join(f"{count:,} × {code}" for code, count in sorted(codes.items()))
        figures = f"{p95(times):,.0f} ms", f"{p95(times) / p95(quiet):.2f}×"
        rows.append([name, answers, str(len(times)), str(times.count(None)), *figures])
    print_table(["meanwhile", "its HTTP statuses", "others' reads", "failed", "p95", "ratio"], rows)
    failed = sum(times.count(None) for times, _ in spells.values())
    met = [verdict("no other user's read failed", not failed)]
    p95s = {name: p95(times) for name, (times, _) in spells.items()}
    if careless := [ms for name, ms in p95s.items() if name not in (HEALTHY, FROZEN)]:
        met.append(at_most("the worst p95 / quiet", max(careless) / p95(quiet), 2))
    if FROZEN in p95s:
        met.append(at_most("p95, frozen / quiet", p95s[FROZEN] / p95(quiet), 2))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""], help="run only the rows that hold one")
    parser.add_argument("--replicas", type=int, default=1, help="of the orchestrator")
    parser.add_argument("--rounds", type=int, default=1, help="repeat each row, and pool its reads")
    options = parser.parse_args()
    chosen = [name for name in DEEDS if any(word in name for word in options.words)]
    with (
        tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as folder,
        ScriptedModel(deeds.careless_model) as model,
        running(deeds.hats_workspace(Path(folder)), env=model.env, runtime="aegra") as shop,
    ):
        shop.up(["orchestrator"], replicas=options.replicas)
        met = measure(shop, chosen * options.rounds)
    sys.exit(not met)
