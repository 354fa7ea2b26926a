"""An operator and some users, for the tests' one expert."""

import asyncio
import itertools
import sqlite3
from collections import defaultdict
from contextlib import aclosing, asynccontextmanager, closing

import httpx

from bulkheads.admin.rollouts.stages import on_candidate
from tests.fleets import eventually, task
from tests.sdk_chat import SdkChat
from tests.system.rollout.candidates import copy_of

ORCHESTRATORS = ("orchestrator", "replica")
_TLS = httpx.create_ssl_context()  # unused, but slow to make for each client


class Operator:
    def __init__(self, fleet, at="orchestrator", role="operator"):
        self.fleet, self.url = fleet, fleet.processes()[at].url
        self.headers = {"Authorization": f"Bearer {fleet.token('olga', role)}"}

    async def request(self, method, path, **options):
        async with httpx.AsyncClient(headers=self.headers, timeout=60, verify=_TLS) as http:
            return await http.request(method, self.url + path, **options)

    async def post(self, action="", **options):
        return await self.request("POST", f"/rollouts/jar{action}", **options)

    def candidate(self, fault):
        """The URL of a candidate that is "good", or has one of jar.py's faults and a bad prompt."""
        (copy_of(self.fleet, "jar", "bad") / "fault").write_text(fault)
        return self.fleet.processes()["jar-good" if fault == "good" else "jar-bad"].url

    async def start(self, fault, auto=False, **plan):
        body = {"url": self.candidate(fault), "plan": plan, "auto": auto}
        return (await self.post(json=body)).raise_for_status().json()

    def command(self, *arguments, check=True):
        return asyncio.to_thread(self.fleet.cli, "rollout", *arguments, check=check)

    async def force(self):
        return (await self.post("/promote", params={"force": True})).raise_for_status().json()

    async def status(self):
        return (await self.request("GET", "/rollouts")).raise_for_status().json()[0]

    async def until(self, check):
        async def reached():
            await asyncio.sleep(0.3)
            return status if check(status := await self.status()) else None

        return await eventually(reached, 240)


async def compare(fleet, operator, operation, user="comparer"):
    """Have an operation compared, so that it moves with the stage."""
    await call(fleet, user, operation)
    await operator.until(lambda now: operation not in now["evidence"]["uncompared"])


def users(fleet, rollout, count, moved_at, after="shadow"):
    """Users who are on the candidate at one stage, and were not at an earlier one.

    They are given their numbers here, to spare the sixty arrivals that three of 5% would take.
    """
    id = rollout["id"]
    numbers = (n for n in range(999) if on_candidate(id, n, moved_at) > on_candidate(id, n, after))
    rows = [(id, f"user-{id[:6]}-{n}", n) for n in itertools.islice(numbers, count)]
    with closing(sqlite3.connect(fleet.home / "data/orchestrator.db", timeout=60)) as db, db:
        db.executemany(
            "INSERT INTO rollout_users (rollout_id, user_id, number) VALUES (?, ?, ?)", rows
        )
    return [user for _, user, _ in rows]


def chat(fleet, user, at="orchestrator"):
    return aclosing(SdkChat(fleet.processes()[at].url, fleet.token(user)))


async def call(fleet, user, operation="count", at="orchestrator", times=1):
    async with chat(fleet, user, at) as conversation:
        return (await conversation.send(*[task("jar", operation)] * times))["results"]


@asynccontextmanager
async def steady_load(fleet, names, tasks=(task("jar", "count"),) * 5):  # noqa: B008
    """Each user asks on and on, at the two orchestrators in turn. Gives their results in order."""
    results, stopping = defaultdict(list), asyncio.Event()

    async def keep_reading(user):
        async with chat(fleet, user) as one, chat(fleet, user, "replica") as other:
            for conversation in itertools.cycle([one, other]):
                results[user] += (await conversation.send(*tasks))["results"]
                if stopping.is_set():
                    return

    readers = [asyncio.create_task(keep_reading(user)) for user in names]
    try:
        yield results
    finally:
        stopping.set()
        await asyncio.gather(*readers)


def every(results, field):
    return {result[field] for each in results.values() for result in each}
