"""Messages, retries, branches, decisions, stops, kills and two runs at once, in seeded orders.

Each request repays an amount of its own, so every mention of a write can be counted.
"""

import asyncio
import json
import random
import re
import time
from collections import Counter
from functools import partialmethod
from itertools import count
from unittest import mock

import pytest
import time_machine
from sqlalchemy.exc import OperationalError

from bulkheads.orchestrator.conversation import log
from bulkheads.storage.database import Database
from tests.fleets import pending, task
from tests.stand_ins.expenses import checkpoints, expenses, repay
from tests.unit.orchestrator.talk import look, plan, said

MANIFESTS = {"office": {"trusted": True}, "vault": {"sealed": True}}
MARKER = "VAULT"
STEPS = 25
_wordings = count()


def planner(request):
    """It words each write anew, and looks at the results first if it is told to."""
    messages = [each["content"] or "" for each in request["messages"]]
    place, words = [(n, m) for n, m in enumerate(messages) if m.startswith(("Do ", "Hm"))][-1]
    if words == "Hm" or any(each["role"] == "tool" for each in request["messages"][place:]):
        return "Noted."
    _, how, at, dollars = words.split()
    tasks = repay(int(dollars), str(next(_wordings)), at), task("vault", "search")
    return look(*tasks) if how == "look" else plan(*tasks)


class User:
    def __init__(self, office, rng):
        self.office, self.rng, self.chat = office, rng, office.fleet
        self.small, self.large = iter(range(1, 50)), count(50)
        self.retries = Counter()
        self.requests, self.cards, self.agreed = [], [], set()

    async def ask(self):
        at, how = self.rng.choice(["office", "vault"]), self.rng.choice(["show", "look"])
        dollars = next(self.rng.choice([self.small, self.large]))
        message = {"role": "user", "content": f"Do {how} {at} {dollars}", "id": f"m{dollars}"}
        self.requests.append({"messages": [message]})
        await self._run(self.requests[-1])

    async def chatter(self):
        await self._run({"messages": ["Hm"]})

    async def retry(self):
        if not self.requests:
            return await self.ask()
        request = self.rng.choice(self.requests[-3:])
        self.retries[int(request["messages"][0]["id"][1:])] += 1
        return await self._run(request)

    async def decide(self):
        made = [self.rng.choice(["approve", "approve", "reject"]) for _ in self.cards]
        for card, decision in zip(self.cards, made, strict=True):
            self.agreed |= {card["args"]["dollars"]} if decision == "approve" else set()
        self.cards = pending(await self.chat.decide(*made)) if made else []

    async def regenerate(self):
        node = self.rng.choice(["begin", "run_tasks", "answer"])
        if found := await checkpoints(self.chat, node):
            await self._run(None, checkpoint_id=self.rng.choice(found[-3:]))

    async def _run(self, given, **start):
        self.cards = []
        self.cards = pending(await self.chat._run(given, **start))


async def interrupted(act, rng, *, is_killed):
    """End a run at one of its transactions. A killed one can store nothing from there on."""
    left, running = rng.randrange(1, 20), asyncio.create_task(act())

    def counting(database, method, *given, **more):
        nonlocal left
        if "orchestrator" in str(database.url) and (left := left - 1) <= 0:
            if is_killed:
                raise OperationalError("killed", None, ConnectionError())
            if left == 0:
                running.cancel()
        return method(database, *given, **more)

    counted = {
        name: partialmethod(counting, getattr(Database, name)) for name in ("write", "execute")
    }
    with mock.patch.multiple(Database, **counted):
        (error,) = await asyncio.gather(running, return_exceptions=True)
    assert not isinstance(error, Exception) or is_killed, error


@pytest.fixture
def clock():
    with time_machine.travel(time.time()) as wall:
        yield wall


@pytest.mark.parametrize("seed", range(10))
async def test_each_write_lands_at_most_once_and_is_told_once_and_no_seal_breaks(
    model, seed, clock, monkeypatch
):
    monkeypatch.setattr(log, "_RENEW_SECONDS", 0.1)
    rng = random.Random(seed)
    model.script(planner)
    async with expenses(model, MANIFESTS, settings={"history_messages": 20}) as office:
        user = User(office, rng)
        acts = [user.ask, user.ask, user.chatter, user.retry, user.regenerate]
        for _ in range(STEPS):
            act = user.decide if user.cards and rng.random() < 0.7 else rng.choice(acts)
            match rng.choice(["alone", "alone", "alone", "stopped", "killed", "twice", "beside"]):
                case "alone":
                    await act()
                case "stopped":
                    await interrupted(act, rng, is_killed=False)
                case "killed":
                    await interrupted(act, rng, is_killed=True)
                    clock.shift(log._LEASE_SECONDS)  # the dead run's lease runs out
                case "twice" if act == user.decide:
                    await asyncio.gather(act(), act())
                case _:
                    await asyncio.gather(act(), user.ask())
        for _ in range(2):
            output = await user.chat.send(task("office", "search"))
        made = (await user.chat.request("GET", "/audit?user=demo&limit=1000"))["writes"].values()
        paid = Counter(each["arguments"]["dollars"] for own in made for each in own)
        ledger = await user.chat.chat("olga", "operator").request("GET", "/ledger?limit=1000")
        page = await user.chat.request(
            "GET", f"/conversations/{user.chat.thread}/messages?limit=200"
        )

    assert set(paid.values()) == {1}
    assert {dollars for dollars in paid if dollars >= 50} <= user.agreed
    assert said(output) == [e["text"] for e in page["messages"] if e["role"] == "assistant"]
    told = Counter(map(int, re.findall(r"has repaid \$(\d+)", " ".join(said(output)))))
    assert told.keys() == paid.keys()
    # Only the reply to a retry gives an answer again.
    assert [dollars for dollars in told if told[dollars] > 1 + user.retries[dollars]] == []
    assert MARKER in str(said(output))
    assert MARKER not in json.dumps([model.requests, ledger])
