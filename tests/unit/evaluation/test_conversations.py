"""Conversations with the sample shop, in this process."""

import json

import pytest

from bulkheads import Orchestrator
from bulkheads.errors import BulkheadsError
from bulkheads.testing import ScriptedModel, run_orchestrator
from bulkheads_tools.checks.evaluation import conversations
from bulkheads_tools.checks.evaluation.cases import Cases, ConversationCase, read_cases
from bulkheads_tools.checks.evaluation.customer import customer_model
from bulkheads_tools.checks.evaluation.report import as_text, summarise
from bulkheads_tools.local.settings import CommandSettings
from orders.expert import expert as orders
from tests.fleets import ROOT, task

CANCEL = {"say": "Cancel order #W1000004, I ordered it by mistake"}
LOOK = {"say": "Where is my order #W1000002?"}
APPROVE, REJECT = {"decide": "approve"}, {"decide": "reject"}
CANCELLED = task("orders", "cancel_order", order_id="#W1000004", reason="ordered by mistake")
WRITE = {key: CANCELLED[key] for key in ("expert", "operation", "arguments")}


def case(**keys):
    return ConversationCase(**{"id": "a", "user": "demo", "role": "customer"} | keys)


async def play(case, *, repeat=1, model=None, customer=None, max_turns=10, change=None):
    """On fresh data. `model` is the product's, and `customer` plays the scenario."""
    played = customer and customer_model("customer", customer.url, CommandSettings.only(), None)
    async with run_orchestrator(Orchestrator(), orders, model=model, user=case.user) as chat:
        operations = await conversations.read_operations(chat)
        if change:
            change(chat)
        return await conversations.play(case, repeat, chat, operations, played, max_turns)


async def test_the_examples_pass(model):
    model.script(
        "Return item 2000000401 of order #W1000002 to credit_card_1000002", "[approve]", "[end]"
    )
    for name in ("conversations", "scenarios"):
        cases = read_cases(ROOT / f"examples/{name}.jsonl", "eval", "customer")
        for each in cases.conversations.values():
            assert (await play(each, customer=model)).faults == []


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"turns": [CANCEL, REJECT], "writes": [WRITE]}, "Not written: orders.cancel_order"),
        ({"turns": [CANCEL, APPROVE]}, "Written, but not expected: orders.cancel_order"),
        ({"turns": [CANCEL], "tell": ["90.25", "90.26"]}, "Not told: 90.26"),
        ({"turns": [CANCEL], "never": ["desk lamp", "sofa"]}, "Told, but must never be: desk lamp"),
        ({"turns": [LOOK, APPROVE]}, "Turn 2 cannot be taken. No approval is waiting."),
        ({"turns": [CANCEL, {"decide": ["reject"] * 2}]}, "Turn 2 cannot be taken. There are 2"),
    ],
)
async def test_a_conversation_fails_for_its_own_fault(keys, fault):
    (found,) = (await play(case(**keys))).faults
    assert found.startswith(fault)


async def test_one_decision_answers_every_card(model):
    other = task("orders", "cancel_order", order_id="#W1000001", reason="no longer needed")
    model.script({"tasks": [CANCELLED, other]})
    writes = [WRITE | {"arguments": other["arguments"]}, WRITE]
    assert (await play(case(turns=[CANCEL, APPROVE], writes=writes), model=model)).faults == []


async def test_a_broken_planner_does_not_pass_by_doing_nothing(model):
    model.script(model.error(401))
    outcome = await play(case(turns=[LOOK], never=["Headphones"]), model=model)
    assert outcome.faults == ["The planner failed."]


@pytest.mark.parametrize(
    "audit",
    [
        {"writes": {}, "unreachable": ["orders"]},
        {"writes": {"orders": [{"result": "unknown", "effect": "Pay."}]}, "unreachable": []},
    ],
)
async def test_writes_that_are_not_known_do_not_pass_as_none(audit):
    async def request(*_, **__):
        return audit | {"next_offset": None}

    outcome = await play(case(turns=[LOOK]), change=lambda chat: setattr(chat, "request", request))
    assert [fault[:25] for fault in outcome.faults] == ["The writes are not known."]


async def test_a_write_on_a_later_page_of_the_audit_record_counts():
    def in_pages_of_one(chat):
        request = chat.request

        async def paged(method, path, params=None):
            return await request(method, path, params=params and params | {"limit": 1})

        chat.request = paged

    other = {"say": "Cancel order #W1000001, I no longer need it"}
    turns = [other, APPROVE, CANCEL, APPROVE]
    outcome = await play(case(turns=turns, writes=[WRITE]), change=in_pages_of_one)
    assert ["#W1000001" in fault for fault in outcome.faults] == [True]


async def test_a_lookup_is_a_repeat_until_a_write_comes_between():
    turns = [LOOK, CANCEL, REJECT, LOOK, CANCEL, APPROVE, LOOK]
    outcome = await play(case(turns=turns, writes=[WRITE]))
    assert outcome.faults == []
    assert outcome.repeated_lookups == ['orders.get_order {"order_id": "#W1000002"}']


async def test_the_report_counts_each_call_once_and_a_case_only_if_every_repeat_passed(model):
    model.script(lambda _: {"tasks": [CANCELLED]})
    outcomes = [
        await play(case(id=id, turns=[CANCEL, last], writes=[WRITE]), repeat=repeat, model=model)
        for id, lasts in {"a": [APPROVE, APPROVE], "b": [APPROVE, REJECT]}.items()
        for repeat, last in enumerate(lasts, 1)
    ]
    report = summarise(outcomes)
    assert (report["repeats"], report["pass_1"], report["pass_k"]) == (2, 0.75, 0.5)
    assert {key: report["per_conversation"][key] * 4 for key in model.usage} == model.usage
    *passed, failed = [each["transcript"] for each in report["conversations"]]
    assert passed == [None] * 3
    assert failed.count(f"orders.cancel_order {json.dumps(WRITE['arguments'])} -> needs_") == 1
    assert "customer   [reject]" in failed


async def test_the_played_customer_sees_messages_and_cards_but_no_tasks(model):
    model.script("[end]", "[approve]", CANCEL["say"], "Yes [end]", "[Approve]", "[end]")
    outcome = await play(case(scenario="Get rid of the lamp.", writes=[WRITE]), customer=model)
    assert outcome.faults == []
    seen = json.dumps(model.requests[-1]["messages"])
    assert seen.count("That was not sent") == 3
    for text in ("Get rid of the lamp.", "Approval card 1: Cancel order", "is cancelled"):
        assert text in seen
    assert "cancel_order" not in seen
    assert "cancel_order" in as_text(outcome)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (LOOK["say"], "It had not ended after 2 turns."),
        ("", "The customer's model made no usable move."),
        (ScriptedModel.error(401), "The customer's model failed (HTTP 401)."),
    ],
)
async def test_a_played_customer_that_goes_wrong_fails_its_case(model, reply, fault):
    model.script(*[reply] * 4)
    (found,) = (await play(case(scenario="Ask."), customer=model, max_turns=2)).faults
    assert found.startswith(fault)


def test_the_products_key_goes_only_to_the_products_endpoint():
    settings = CommandSettings.only(openai_api_key="product", customer_api_key="own")
    models = [customer_model("m", url, settings, None) for url in (None, "http://127.0.0.1:1/v1")]
    assert [each.openai_api_key.get_secret_value() for each in models] == ["product", "own"]


async def test_an_argument_that_the_operation_does_not_take_is_an_error_of_its_line(tmp_path):
    wrong = case(turns=[CANCEL], writes=[WRITE | {"arguments": {"order": "#W1000004"}}])
    async with run_orchestrator(Orchestrator(), orders) as chat:
        by_role = {"customer": await conversations.read_operations(chat)}
    with pytest.raises(BulkheadsError, match=r"line 4, is wrong\. writes\.0\.arguments\.order:"):
        conversations.check_arguments(Cases(tmp_path, conversations={4: wrong}), by_role)
