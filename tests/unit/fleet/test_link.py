"""The bulkhead around one address, with functions in place of an expert."""

import asyncio
import json

import httpx
import pytest

from bulkheads import Fleet, Proposal, Result, Task, Usage
from bulkheads.fleet.breaker import Breaker
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.link import Link
from bulkheads.fleet.transport import Principal
from bulkheads.manifest import Limits
from bulkheads.settings import Settings
from bulkheads_tools.local.process import free_ports
from tests.fleets import eventually


class Expert:
    """Gives its outcomes in order, and then the last again. With none, it waits to be let go."""

    def __init__(self, *outcomes, **limits):
        self.calls, self.outcomes, self.go = 0, outcomes, asyncio.Event()
        self.probes, self.answers_probes = 0, True
        self.link = Link("x", None, Limits(**limits), self.probe)

    async def probe(self):
        self.probes += 1
        await asyncio.sleep(0)
        if not self.answers_probes:
            raise TimeoutError

    async def answer(self, _):
        self.calls += 1
        if not self.outcomes:
            await self.go.wait()
            return Result(expert="x", status="ok")
        outcome = self.outcomes[min(self.calls, len(self.outcomes)) - 1]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome if isinstance(outcome, Result) else Result(expert="x", status=outcome)

    async def call(self, seconds=60, repeatable=True, user=None):
        how = {"user": user, "repeatable": repeatable}
        return (await self.link.deliver(self.answer, seconds, **how)).result


@pytest.mark.parametrize(
    ("calls", "state"),
    [
        ("failed:ann " * 20, "closed"),
        ("failed:ann failed:bob failed:cy", "open"),
        ("failed:ann failed:bob well:ann failed:cy", "closed"),
        ("silent:ann " * 20, "half-open"),
        ("silent:ann silent:ann failed:ann silent:ann", "closed"),
        ("silent:ann silent:bob silent:cy", "open"),
        ("down:ann " * 2, "closed"),
        ("down:ann " * 3, "open"),
    ],
)
def test_a_breaker_opens_only_on_what_one_user_cannot_cause(calls, state):
    breaker = Breaker(failures=3, reset_seconds=10)
    for call in calls.split():
        breaker.record(*call.split(":"), now=0)
    assert breaker.state(0) == state


def test_an_open_breaker_rests_until_a_probe_is_answered():
    breaker = Breaker(failures=1, reset_seconds=10)
    breaker.record("down", "ann", 0)
    assert [breaker.state(now) for now in (9, 10)] == ["open", "half-open"]
    breaker.probed(False, 12)
    assert [breaker.state(now) for now in (21, 22)] == ["open", "half-open"]
    breaker.probed(True, 22)
    breaker.record("failed", "bob", 23)
    assert breaker.state(23) == "closed"


@pytest.mark.parametrize(("answers", "status"), [(True, "ok"), (False, "unavailable")])
async def test_after_one_users_timeouts_a_probe_decides_for_the_others(answers, status):
    expert = Expert(TimeoutError(), TimeoutError(), "ok", breaker_failures=2)
    expert.answers_probes = answers
    assert [(await expert.call(user="ann")).status for _ in range(2)] == ["timeout"] * 2
    others = await asyncio.gather(*(expert.call(user=user) for user in ("bob", "cy")))
    assert ([each.status for each in others], expert.probes) == ([status] * 2, 1)


@pytest.mark.parametrize(
    ("users", "typed", "in_flight"),
    [
        (["ann"], True, 8),
        (["ann"], False, 6),
        ("abc", True, 16),
        ("abc", False, 12),
        ([None], True, 16),
    ],
)
async def test_each_user_has_a_share_of_the_slots_and_some_are_kept_for_reads(
    users, typed, in_flight
):
    expert = Expert()
    calls = (expert.call(user=user, repeatable=typed) for user in users for _ in range(20))
    held = asyncio.gather(*calls)
    await eventually(lambda: expert.link.slots.calls == 20 * len(users))
    assert expert.calls == in_flight
    expert.go.set()
    assert {result.status for result in await held} == {"ok"}


async def test_calls_that_wait_for_their_users_share_do_not_fill_the_common_queue():
    expert = Expert(max_in_flight=2, max_queued=3)
    held = asyncio.gather(*(expert.call(user=user) for user in "aaaabbbbc"))
    await eventually(lambda: expert.link.slots.calls == 9, 5)
    assert (await expert.call(user="a")).answer == "x is still busy with your other tasks."
    expert.go.set()
    assert {result.status for result in await held} == {"ok"}


@pytest.mark.parametrize("status", ["refused", "denied", "needs_input", "skipped"])
async def test_saying_no_is_not_a_failure(status):
    expert = Expert(status, breaker_failures=1)
    assert [(await expert.call()).status for _ in range(3)] == [status] * 3


async def test_calls_beyond_the_cap_queue_and_those_beyond_the_queue_are_turned_away():
    expert = Expert(max_in_flight=2, max_queued=1, breaker_failures=1)
    held = [asyncio.create_task(expert.call()) for _ in range(3)]
    await eventually(lambda: expert.link.slots.calls == 3)
    assert (await expert.call(seconds=1)).answer == "x is too busy right now."
    assert (expert.calls, expert.link.state) == (2, "closed")
    expert.go.set()
    assert [result.status for result in await asyncio.gather(*held)] == ["ok"] * 3


async def test_a_full_queue_is_not_waited_for():
    expert = Expert(max_in_flight=1, max_queued=0)
    held = asyncio.create_task(expert.call())
    await eventually(lambda: expert.calls)
    turned_away = asyncio.create_task(expert.call())
    await asyncio.sleep(0)
    assert turned_away.done()
    held.cancel()


async def test_a_queue_that_stands_still_takes_no_more():
    expert = Expert(max_in_flight=1, deadline_seconds=0.05)
    held = asyncio.create_task(expert.call())
    await eventually(lambda: expert.calls)
    await asyncio.sleep(0.02)
    turned_away = asyncio.create_task(expert.call())
    await asyncio.sleep(0)
    assert turned_away.done()
    held.cancel()


async def test_a_deadline_or_a_cancellation_frees_the_slot():
    expert = Expert(max_in_flight=1, max_queued=0)
    assert (await expert.call(seconds=0.01)).status == "timeout"
    cancelled = asyncio.create_task(expert.call())
    await eventually(lambda: expert.calls == 2)
    cancelled.cancel()
    await asyncio.wait([cancelled])
    expert.go.set()
    assert (await expert.call()).status == "ok"


@pytest.mark.parametrize(
    ("error", "repeatable", "calls"),
    [
        (httpx.ConnectError(""), False, 2),
        (httpx.ReadError(""), True, 2),
        (httpx.ReadError(""), False, 1),
        (ValueError(), True, 1),
        ("unavailable", False, 1),
        ("unavailable", True, 1),
    ],
)
async def test_a_call_is_retried_only_where_that_is_safe_and_may_help(error, repeatable, calls):
    expert = Expert(error, "ok")
    assert (await expert.call(repeatable=repeatable)).retries == calls - 1
    assert expert.calls == calls


@pytest.mark.parametrize("status", ["unavailable", "unknown"])
async def test_every_model_call_is_billed_also_when_a_write_is_settled(
    tmp_path, monkeypatch, status
):
    sent = []

    async def send_task(*_, **__):
        sent.append(Result(expert="x", status=status, usage=Usage(model_calls=4)))
        return sent[-1]

    async def send_settle(*_):
        return Result(expert="x", status="failed")

    monkeypatch.setattr(Connection, "send_task", send_task)
    monkeypatch.setattr(Connection, "settle", send_settle)
    monkeypatch.setenv("BULKHEADS_HOME", str(tmp_path))
    monkeypatch.setenv("BULKHEADS_MANIFESTS", '{"x": {"url": "http://127.0.0.1:1"}}')
    proposal = Proposal(operation="pay", arguments={}, effect="Pay", digest="d", key="k")
    async with Fleet("clerk") as fleet:
        results = [await fleet.ask("x", "Look it up"), await fleet.apply("x", proposal)]
    assert ([each.usage.model_calls for each in results], len(sent)) == ([4, 4], 2)


async def test_retries_stay_within_their_budget():
    expert = Expert(httpx.ConnectError(""), max_in_flight=100, breaker_failures=1000)
    await asyncio.gather(*(expert.call() for _ in range(100)))
    assert 100 < expert.calls <= 100 + 10 + 100 / 5


async def test_a_long_result_is_cut_and_one_that_cannot_be_cut_is_refused():
    long = Result(expert="x", status="ok", answer="x" * 10**5, data="x" * 10**6)
    expert = Expert(long, Result(expert="x", status="ok", suggested_facts={"x": "x" * 10**6}))
    cut = await expert.call()
    assert (len(cut.answer), cut.answer[-5:], cut.data["cut"]) == (8000, "[cut]", True)
    assert (await expert.call()).answer == "x sent a reply that is too large."


async def test_a_rollouts_shadow_copies_open_no_breaker_on_real_users(tmp_path):
    dead = {"url": f"http://127.0.0.1:{free_ports(1)}", "limits": {"breaker_failures": 1}}
    experts = ExpertClient(
        "orchestrator", Settings.only(home=tmp_path, manifests=json.dumps({"x": dead}))
    )
    for shadow in (True, False):
        await experts.send(
            Task(expert="x", operation="look"), Principal("ann", None, shadow=shadow)
        )
        assert experts.link("x").is_open is not shadow
    await experts.aclose()


async def test_a_call_does_not_wait_out_the_probe_of_another():
    expert = Expert(TimeoutError(), "ok", breaker_failures=1)
    await expert.call(user="ann")
    expert.link._probe = expert.go.wait
    probing = asyncio.create_task(expert.call(user="bob"))
    await asyncio.sleep(0)
    assert (await expert.call(user="cy")).status == "unavailable"
    expert.go.set()
    assert (await probing).status == "ok"
