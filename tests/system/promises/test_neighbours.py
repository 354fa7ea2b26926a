"""One user against the rest, on real servers with the default limits."""

import asyncio
import threading
from contextlib import asynccontextmanager, suppress

import httpx
import pytest

from bulkheads import BulkheadsError
from bulkheads.fleet.sdk import bearer
from tests.fleets import eventually, reply, statuses, task
from tests.system.promises import deeds
from tests.system.promises.deeds import BREAK, READ

SHARE = 16
STUCK = task("hats", "pause", seconds=600)


async def bulkhead(fleet, expert="hats"):
    described = await fleet.chat("olga", "operator").request("GET", "/fleet")
    return next(each for each in described if each["name"] == expert)


async def calls_reach(fleet, count):
    async def check():
        return (await bulkhead(fleet))["in_flight"] == count

    await eventually(check, 25)


@asynccontextmanager
async def in_background(fleet, user, requests):
    """Starts these requests all at once, and gives each one's HTTP response. It cancels them."""
    async with httpx.AsyncClient(
        base_url=fleet.urls()["orchestrator"], headers=bearer(fleet.token(user)), timeout=120
    ) as http:

        async def start(tasks):
            thread = (await http.post("/threads", json={})).json()["thread_id"]
            run = {"assistant_id": "orchestrator", "input": {"tasks": tasks}}
            return await http.post(f"/threads/{thread}/runs", json=run)

        answers = await asyncio.gather(*map(start, requests))
        try:
            yield http, answers
        finally:
            for run in (each.json() for each in answers if each.is_success):
                await http.post(f"/threads/{run['thread_id']}/runs/{run['run_id']}/cancel")
    await calls_reach(fleet, 0)


@pytest.mark.parametrize(
    "tasks", [[BREAK] * 5, deeds.instructions(5, "cut off")], ids=["reads", "words"]
)
async def test_one_users_failures_open_the_breaker_for_nobody(fleet, user, model, tasks):
    model.script(deeds.careless_model)
    for _ in range(2):
        assert statuses(await fleet.chat(user).send(*tasks)) == ["failed"] * 5
        assert (await bulkhead(fleet))["breaker"] == "closed"
    assert statuses(await fleet.chat("another").send(READ)) == ["ok"]


async def test_one_users_instructions_leave_slots_for_others_and_for_their_own_reads(
    fleet, user, model
):
    go = threading.Event()
    model.script(lambda asked: ("slowly" not in str(asked) or go.wait(60)) and "Done.")
    try:
        async with in_background(fleet, user, [deeds.instructions(29, "slowly")]):
            await eventually(lambda: len(model.requests) >= 6, 25)
            theirs, own = await asyncio.gather(
                fleet.chat("another").send(READ, *deeds.instructions(1, "quickly")),
                fleet.chat(user).send(READ),
            )
            assert (statuses(theirs), statuses(own)) == (["ok", "ok"], ["ok"])
            assert len(model.requests) == 6 + 1
    finally:
        go.set()


async def test_one_users_slow_requests_hold_only_their_share_of_the_workers(fleet, user):
    async with in_background(fleet, user, [[STUCK]] * 32) as (http, answers):
        assert {each.status_code for each in answers} <= {200, 429}
        await calls_reach(fleet, SHARE)
        assert statuses(await fleet.chat("another").send(READ, task("caps", "echo"))) == ["ok"] * 2
        assert (await bulkhead(fleet))["in_flight"] == SHARE

        call = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": "orchestrator"},
        }
        for refused in [
            await http.post("/runs/wait", content=deeds.run_body({"tasks": [READ]})),
            await http.get("/memory", params={"user": user}),
            await http.get("/audit", params={"user": user}),
            await http.post("/mcp", json=call),
        ]:
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
            assert f"the limit is {SHARE} for each user" in refused.text

    async def is_served_again():
        with suppress(BulkheadsError):
            return statuses(await fleet.chat(user).send(READ)) == ["ok"]

    await eventually(is_served_again, 25)


async def test_a_frozen_expert_is_found_out_before_its_calls_time_out(fleet):
    process = fleet.processes()["caps"].handle()
    process.suspend()
    requests = []

    async def one_is_turned_away():
        chat = fleet.chat(f"user {len(requests)}")
        requests.append(asyncio.create_task(chat.send(*[task("caps", "echo")] * 2)))
        await asyncio.sleep(0.4)
        return [each.result() for each in requests if each.done()]

    try:
        first = (await eventually(one_is_turned_away))[0]
        assert reply(first) == "caps is not available right now."
        assert statuses(await fleet.chat("another").send(READ)) == ["ok"]
    finally:
        process.resume()
        await asyncio.gather(*requests)

    async def is_back():
        return statuses(await fleet.chat("another").send(task("caps", "echo"))) == ["ok"]

    await eventually(is_back)
