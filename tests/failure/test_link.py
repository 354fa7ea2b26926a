"""The bulkhead around one address, with functions in place of an expert."""

import asyncio
import json

import httpx
import pytest

from bulkheads import Result, Task
from bulkheads.fleet.breaker import Breaker
from bulkheads.fleet.experts import Experts, Principal
from bulkheads.fleet.link import Link
from bulkheads.local.process import free_ports
from bulkheads.manifest import Limits
from bulkheads.settings import Settings
from tests.fleets import eventually


class Expert:
    """Gives its outcomes in order, and then the last again. With none, it waits to be let go."""

    def __init__(self, *outcomes, **limits):
        self.calls, self.outcomes, self.go = 0, outcomes, asyncio.Event()
        self.link = Link("x", "http://127.0.0.1:1", Limits(**limits))

    async def answer(self, _):
        self.calls += 1
        if not self.outcomes:
            await self.go.wait()
            return Result(expert="x", status="ok")
        outcome = self.outcomes[min(self.calls, len(self.outcomes)) - 1]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome if isinstance(outcome, Result) else Result(expert="x", status=outcome)

    async def call(self, seconds=60, repeatable=True):
        return (await self.link.deliver(self.answer, seconds, repeatable=repeatable)).result


def test_a_breaker_opens_on_failures_in_a_row_and_lets_one_probe_through():
    breaker = Breaker(failures=2, reset_seconds=10)
    for healthy in (False, True, False):
        breaker.record(healthy, 0)
    assert breaker.state(0) == "closed"
    breaker.record(False, 0)
    assert [breaker.admit(now) for now in (9, 10, 11)] == [False, True, False]
    breaker.record(False, 12)
    assert [breaker.admit(now) for now in (21, 22)] == [False, True]
    breaker.record(None, 23)  # a cancelled probe makes way for another
    assert breaker.admit(23)
    breaker.record(True, 24)
    assert breaker.state(24) == "closed"


@pytest.mark.parametrize("status", ["refused", "denied", "needs_input", "skipped"])
async def test_saying_no_is_not_a_failure(status):
    expert = Expert(status, breaker_failures=1)
    assert [(await expert.call()).status for _ in range(3)] == [status] * 3


async def test_calls_beyond_the_cap_queue_and_those_beyond_the_queue_are_turned_away():
    expert = Expert(max_in_flight=2, max_queued=1, breaker_failures=1)
    held = [asyncio.create_task(expert.call()) for _ in range(3)]
    await eventually(lambda: expert.link.calls == 3)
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
    ],
)
async def test_a_call_is_retried_only_where_that_is_safe_and_may_help(error, repeatable, calls):
    expert = Expert(error, "ok")
    assert (await expert.call(repeatable=repeatable)).retries == calls - 1
    assert expert.calls == calls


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
    experts = Experts(
        "orchestrator", Settings.only(home=tmp_path, manifests=json.dumps({"x": dead}))
    )
    for shadow in (True, False):
        await experts.send(
            Task(expert="x", operation="look", shadow=shadow), Principal("ann", None)
        )
        assert experts.link("x").is_open is not shadow
    await experts.aclose()
