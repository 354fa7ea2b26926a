"""Facts have one owner, and each expert has a memory of its own."""

import asyncio
import json
import threading

import pytest

from bulkheads.errors import BulkheadsError
from tests.fleets import SHOP, eventually, is_planning, reply, task
from tests.system.isolation.watching import received


async def test_a_wish_for_chinese_reaches_the_experts_that_list_it_in_later_threads(watched, model):
    model.script({"remember": {"language": "Chinese", "tier": "gold"}, "reply": "好的。"})
    assert reply(await watched.chat("mei").say("Answer me in Chinese from now on")) == "好的。"

    def answer(request):
        if is_planning(request):
            return {"tasks": [{"expert": name, "instruction": "Refunds?"} for name in SHOP]}
        in_chinese = "Answer the request in Chinese" in request["messages"][0]["content"]
        return "五天。" if in_chinese else "Five days."

    model.script(answer)
    hers, another = await asyncio.gather(*(watched.chat(u).say("Refunds?") for u in ("mei", "bob")))
    assert (reply(hers), reply(another)) == ("五天。", "\n\n".join(["Five days."] * 3))
    assert {name: received(watched, name, "mei")[0]["task"].get("facts") for name in SHOP} == {
        "orders": {"language": "Chinese"},
        "knowledge_base": {"language": "Chinese"},
        "reports": None,
    }
    agents = [each for each in model.requests if each.get("tools") and not is_planning(each)]
    assert sum("Chinese" in each["messages"][0]["content"] for each in agents) == 2


async def test_a_plan_that_was_being_made_brings_back_no_forgotten_fact(watched, model):
    chat, forgotten = watched.chat("private"), threading.Event()
    model.script(lambda _: forgotten.wait(60) and {"remember": {"preferences": "Vegan"}})
    saying = asyncio.create_task(chat.say("I am vegan"))
    await eventually(lambda: model.requests)
    await chat.request("DELETE", "/memory?user=private")
    forgotten.set()
    await saying
    assert (await chat.request("GET", "/memory?user=private"))["memory"]["orchestrator"] == {}


async def test_only_an_operator_sets_a_tier_and_only_orders_is_told(watched):
    chat = watched.chat("tiered", "staff")
    with pytest.raises(BulkheadsError, match="Only an operator may set a tier"):
        await chat.request("PATCH", "/facts?user=tiered", json={"tier": "gold"})
    watched.cli("memory", "set", "--user", "tiered", "--tier", "silver")
    await chat.send(task("orders", "list_orders"), task("knowledge_base", "search", query="x"))
    assert received(watched, "orders", "tiered")[0]["task"]["facts"] == {"tier": "silver"}
    assert "facts" not in received(watched, "knowledge_base", "tiered")[0]["task"]


async def test_the_command_sets_any_fact_by_name(watched):
    def set_fact(text):
        return watched.cli("memory", "set", "--user", "named", "--fact", text, check=False)

    assert '"preferences": "size=42"' in set_fact("preferences=size=42").stdout
    assert "NAME=VALUE" in set_fact("preferences").stderr
    assert "shoe_size" in set_fact("shoe_size=42").stderr


async def test_a_users_own_edits_cannot_undo_an_operators(watched):
    user, operator = watched.chat("racer"), watched.chat("ops", "operator")
    for tier in ("gold", "silver", "none"):
        edits = [(user, {"language": f"L{n}"}) for n in range(10)]
        edits.insert(3, (operator, {"tier": tier}))
        await asyncio.gather(
            *(who.request("PATCH", "/facts?user=racer", json=f) for who, f in edits)
        )
        assert (await user.request("PATCH", "/facts?user=racer", json={}))["tier"] == tier


async def test_each_expert_uses_its_own_memory_of_this_user_alone(watched):
    ask = task("knowledge_base", "search", query="exchange a delivered order")
    await watched.chat().send(ask, task("orders", "list_orders"))
    again, stranger = await asyncio.gather(
        watched.chat().send(ask, task("orders", "get_customer")), watched.chat("new").send(ask)
    )
    assert "which you asked about before" in reply(again)
    assert "You have bought: " in reply(again)
    assert "asked about before" not in reply(stranger)
    memory = (await watched.chat().request("GET", "/memory?user=demo"))["memory"]
    assert [list(memory[name]) for name in SHOP] == [["buys"], ["topics"], []]


async def test_a_user_id_is_only_text(watched):
    odd = "a.b/../%_' OR 1=1 --&user=demo 梅"
    operator = watched.chat("ops", "operator")
    await watched.chat(odd).send(task("knowledge_base", "search", query="refund"))
    for user, remembered in {odd: True, "a": False, "%": False}.items():
        found = await operator.request("GET", "/memory", params={"user": user})
        assert bool(found["memory"]["knowledge_base"]) == remembered, json.dumps(found)
    with pytest.raises(BulkheadsError, match="422"):
        await operator.request("DELETE", "/memory?user=")
