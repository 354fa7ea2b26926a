"""Callers who send `tasks`, and the offline planner, on the shop."""

import asyncio

from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, statuses, task

pytestmark = BOTH_WAYS

ORDER = {"order_id": "#W1000002"}
LOOK = task("orders", "get_order", id="a", **ORDER)


async def test_a_wrong_request_names_its_cause_without_a_traceback(shop):
    wrong = {
        "'billing'": [task("billing", "pay")],
        "'explode'": [task("orders", "explode")],
        "order_id: Field required": [task("orders", "get_order")],
        "colour: No such field": [task("orders", "get_order", colour="red", **ORDER)],
        "duplicate id": [LOOK, LOOK],
        "cycle": [LOOK | {"after": ["b"]}, LOOK | {"id": "b", "after": ["a"]}],
        "'ghost'": [LOOK | {"after": ["ghost"]}],
        "either an operation or an instruction": [{"expert": "orders"}],
        "at least one task": [],
    }
    outputs = await asyncio.gather(*(shop.chat().send(*tasks) for tasks in wrong.values()))
    for cause, output in zip(wrong, outputs, strict=True):
        assert cause in reply(output)
        assert "Traceback" not in reply(output)
        assert set(statuses(output)) <= {"refused"}


async def test_each_turn_adds_one_reply_and_replaces_the_results(shop):
    chat = shop.chat()
    first = await chat.say("Where is my order #W1000002?")
    second = await chat.say("Hello there!")
    assert (statuses(first), first["planner"]) == (["ok"], "offline")
    assert second["results"] == []
    assert [message["type"] for message in second["messages"]] == ["human", "ai", "human", "ai"]


async def test_offline_a_missing_argument_is_asked_for_and_the_reply_reaches_approval(shop):
    chat = shop.chat()
    asked = await chat.say("Cancel order #W1000004")
    assert (statuses(asked), asked["active_expert"]) == (["needs_input"], "orders")
    (action,) = pending(await chat.say("no longer needed"))
    assert action["args"] == {"order_id": "#W1000004", "reason": "no longer needed"}


async def test_reports_follows_the_orders_expert_that_runs_beside_it(shop):
    chat = shop.chat("jonas")
    (listed,) = (await chat.send(task("orders", "list_orders")))["results"]
    (report,) = (await chat.send(task("reports", "my_spending")))["results"]
    assert sum(row["orders"] for row in report["data"]["rows"]) == len(listed["data"]["orders"]) > 0
