"""Whatever happens to reports, the rest of the shop goes on, and reports comes back by itself."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from bulkheads import Task
from bulkheads.fleet.breaker import Breaker
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from tests.fleets import eventually, reply, statuses, task
from tests.system.failure.faults import set_fault

ORDER = task("orders", "get_order", order_id="#W1000002")
POLICY = task("knowledge_base", "search", query="refund")
SPENDING = task("reports", "my_spending")
TURNED_AWAY = "reports is not available right now."
FAULTS = {
    "frozen": "did not answer in time",
    "slow": "time",
    "raising": "ran into a problem",
    "garbage": "gave no usable reply",
    "wrong shape": "gave no usable reply",
    "50 MB": "too large",
    "killed": "cannot be reached",
}


@asynccontextmanager
async def sick(fleet, fault):
    process = fleet.processes()["reports"].handle()
    if fault == "killed":
        fleet.kill("reports")
    elif fault == "frozen":
        process.suspend()
    else:
        set_fault(fleet, "reports", fault)
    try:
        yield
    finally:
        set_fault(fleet, "reports")
        if fault == "frozen":
            process.resume()
        elif fault == "killed":
            await asyncio.to_thread(fleet.up, ["reports"])


async def reports_is_well(fleet):
    return statuses(await fleet.chat().send(SPENDING)) == ["ok"]


async def open_a_breaker_for_good(fleet, fault):
    """A caller whose breaker never half-opens, so that every request it makes can be counted."""
    experts, who, sent = (
        ExpertClient("orchestrator", fleet.settings),
        Principal("demo", "customer"),
        [],
    )
    other = Principal("another", "customer")
    experts.link("reports").breaker = Breaker(failures=1, reset_seconds=3600)
    experts.manifests["reports"].limits.deadline_seconds = 2 if fault == "frozen" else 60
    first, _ = await asyncio.gather(
        *(experts.send(Task(**SPENDING), each) for each in (who, other))
    )
    assert FAULTS[fault] in first.answer

    async def note(request):
        sent.append(request)

    experts.link("reports").wire.connection.client.http.client.event_hooks["request"].append(note)
    result = await experts.send(Task(**SPENDING), who)
    await experts.cards("customer")
    await experts.aclose()
    return result, sent


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_sick_expert_fails_alone_and_recovers(fragile_shop, fault):
    await eventually(lambda: reports_is_well(fragile_shop))
    async with sick(fragile_shop, fault):
        (shut_out, sent), wide, *narrow = await asyncio.gather(
            open_a_breaker_for_good(fragile_shop, fault),
            fragile_shop.chat().send(ORDER, POLICY, *[SPENDING] * 5),
            *(fragile_shop.chat().send(ORDER) for _ in range(3)),
        )
        await asyncio.gather(*(fragile_shop.chat(f"user {n}").send(SPENDING) for n in range(4)))
        later = await fragile_shop.chat().send(*[SPENDING] * 5)

    assert [statuses(each) for each in narrow] == [["ok"]] * 3
    assert statuses(wide)[:2] == ["ok", "ok"]
    assert set(statuses(wide)[2:]) <= {"failed", "timeout", "unavailable"}
    assert all(result["answer"] in reply(wide) for result in wide["results"])
    for private in ("Traceback", "hunter2", "10.1.2.3", "127.0.0.1", "Error"):
        assert private not in json.dumps(wide)

    assert (shut_out.answer, sent) == (TURNED_AWAY, [])
    assert [each["answer"] for each in later["results"]] == [TURNED_AWAY] * 5
    await eventually(lambda: reports_is_well(fragile_shop))


async def test_refusals_never_open_the_breaker(fragile_shop):
    chat = fragile_shop.chat()
    wrong = [task("orders", "get_order", order_id="#W2000001"), task("orders", "explode")]
    assert set(statuses(await chat.send(*wrong * 10))) == {"refused"}
    assert statuses(await chat.send(ORDER, ORDER)) == ["ok", "ok"]
