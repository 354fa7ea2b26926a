"""Services are deployed one at a time, so each side works with the other side's release."""

import asyncio

import pytest

from tests.fleets import pending, reply, statuses, task
from tests.system.failure.tills import dollars
from tests.system.release.versions import mixed_fleet

ADD = task("till", "add")
OLD_SIDES = {"old orchestrator": ["orchestrator"], "old experts": ["orders", "till"]}


@pytest.fixture(scope="module")
def stopped(tmp_path_factory, release):
    with mixed_fleet(tmp_path_factory.mktemp("mixed"), release, ["orders"]) as fleet:
        yield fleet


@pytest.fixture(scope="module", params=OLD_SIDES)
def fleet(stopped, request):
    stopped.restart(old=OLD_SIDES[request.param])
    return stopped


@pytest.fixture
def user(request):
    return request.node.name


async def test_a_read_is_planned_and_answered_for_its_owner_alone(fleet):
    asking = (fleet.chat(user).say("Where is my order #W1000002?") for user in ("demo", "robin"))
    own, other = await asyncio.gather(*asking)
    assert (statuses(own), statuses(other)) == (["ok"], ["refused"])
    assert own["results"][0]["data"]["status"] == "delivered"


async def test_an_experts_question_gets_its_answer(fleet):
    chat = fleet.chat()
    asked = await chat.say("Cancel order #W1000004")
    assert (statuses(asked), asked["active_expert"]) == (["needs_input"], "orders")
    (action,) = pending(await chat.say("no longer needed"))
    assert action["args"] == {"order_id": "#W1000004", "reason": "no longer needed"}
    assert statuses(await chat.decide("reject")) == ["rejected"]


async def test_a_write_waits_for_approval_and_is_applied_once(fleet, user):
    chat = fleet.chat(user)
    (action,) = pending(await chat.send(ADD, idempotency_key="once"))
    assert (action["description"], await dollars(fleet, user, "till")) == ("Add $1 at till", 0)
    assert reply(await chat.decide("approve")) == "Added $1 at till."

    repeated = await fleet.chat(user).send(ADD, idempotency_key="once")
    assert (statuses(repeated), await dollars(fleet, user, "till")) == (["ok"], 1)


async def test_an_edited_write_is_applied_as_edited(fleet, user):
    chat = fleet.chat(user)
    await chat.send(ADD)
    edited = await chat.decide({"type": "edit", "edited_action": {"args": {"dollars": 5}}})
    assert (statuses(edited), await dollars(fleet, user, "till")) == (["ok"], 5)


@pytest.mark.parametrize("fleet", ["old orchestrator"], indirect=True)
async def test_behind_the_released_orchestrator_a_write_that_needs_an_approver_does_not_land(fleet):
    chat, order = fleet.chat(), {"order_id": "#W1000002"}
    before = await chat.send(task("orders", "get_order", **order))
    await chat.send(task("orders", "goodwill_credit", **order, dollars=21, reason="late"))
    confirmed = await chat.decide("approve")
    assert (statuses(confirmed), "approval by staff" in reply(confirmed)) == (["refused"], True)
    after = await chat.send(task("orders", "get_order", **order))
    assert after["results"][0]["data"] == before["results"][0]["data"]


async def test_every_services_memory_is_shown_and_erased(fleet):
    chat = fleet.chat("jonas")
    await chat.request("PATCH", "/facts?user=jonas", json={"language": "German"})
    await chat.send(task("orders", "list_orders"))
    memory = (await chat.request("GET", "/memory?user=jonas"))["memory"]
    assert (memory["orchestrator"], list(memory["orders"])) == ({"language": "German"}, ["buys"])
    assert (await chat.request("DELETE", "/memory?user=jonas"))["unreachable"] == []
    assert not any((await chat.request("GET", "/memory?user=jonas"))["memory"].values())
