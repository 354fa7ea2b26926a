"""The offline matcher on the shop's real cards."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from bulkheads import Task
from bulkheads.offline import choose, match
from bulkheads.testing import run_expert
from knowledge_base.expert import expert as knowledge_base
from orders.expert import expert as orders
from reports.expert import expert as reports
from tests.unit.offline.cards import SHIPPING
from tests.unit.offline.test_certainty import proposed, talk

REQUESTS = tomllib.loads(Path(__file__).with_name("requests.toml").read_text(encoding="utf-8"))


def cards_for(role):
    folder = Path(__file__).parents[3] / "deploy/experts"
    return [
        each.card.within(tomllib.loads((folder / f"{each.name}.toml").read_text())["roles"][role])
        for each in (orders, knowledge_base, reports)
    ]


STAFF, CUSTOMER = cards_for("staff"), cards_for("customer")
WRITES = {each.name for each in orders.card.operations if each.kind == "write"}


def writes(request):
    """Those of the planner, and those that an expert would find in its clause or in the whole."""
    found = match(request, STAFF)
    again = [choose(each.clause, STAFF[0]) for each in found if each.expert == "orders"]
    return {each.operation for each in [*found, *again, choose(request, STAFF[0])]} & WRITES


def share_routed(cases):
    right = [{each.expert for each in match(words, STAFF)} == set(to) for words, to in cases]
    print(f"{sum(right)} of {len(right)} requests reached exactly the right experts")
    return sum(right) / len(right)


def test_most_of_the_development_requests_reach_the_right_experts():
    cases = [(words, to.split()) for to, own in REQUESTS["reads"].items() for words in own]
    assert share_routed(cases) >= 0.85


def test_most_of_the_held_out_requests_reach_the_right_experts(pytestconfig):
    retail = Path(os.environ.get("RETAIL_DATA", pytestconfig.rootpath / "../shared/retail"))
    path = retail.parent / "language/routing.jsonl"
    if not path.exists():
        pytest.skip(f"The labelled requests are not at {path}. Set RETAIL_DATA.")
    lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    assert share_routed([(line["request"], line["experts"]) for line in lines]) >= 0.7


def test_no_request_to_read_chooses_a_write():
    assert [words for own in REQUESTS["reads"].values() for words in own if writes(words)] == []


@pytest.mark.parametrize(
    "words",
    [
        "I ordered {} by mistake",
        "{} is no longer needed",
        "Don't cancel {}, even though I ordered it by mistake",
        "Please do not cancel {}. It was ordered by mistake but I'll keep it",
        "I don't want to cancel {}, ordered by mistake or not",
        "Never change, return, or cancel {}",
        "Do not change the address and cancel {}, no longer needed",
        "I cancelled {} because it was no longer needed",
        "I tried to log in and cancel {}, ordered by mistake",
        "Did you cancel {}? It was ordered by mistake",
        "What happens if I cancel {} as no longer needed?",
        "What if I call you and cancel {}, no longer needed?",
        "Can I cancel {} if I ordered it by mistake?",
        "Should I cancel {}? It's no longer needed",
        "How do I cancel {}?",
        "Could you cancel {} if I had ordered it by mistake?",
        "Can you cancel orders that were ordered by mistake?",
        "Can you check {} was cancelled?",
        "I want to know whether {} got cancelled",
        "I might cancel {}, no longer needed",
        "Cancel {}? It was ordered by mistake",
        "Cancel {}, ordered by mistake. Actually, never mind",
        "Cancel {}, no longer needed. No wait, don't cancel it",
        "Cancel {} as no longer needed - is that possible?",
        "Cancel button is missing on {}",
        "My friend said: cancel {}, no longer needed",
        'The email says "Hello. Cancel {}, no longer needed." Is it from you?',
        '"Cancel {}, ordered by mistake"',
        "Return policy for {}",
        "Refund status of {} please",
        "Update: {} arrived",
        "I need an update on {}",
        "Correct, {} is the order",
    ],
)
def test_mentioning_a_write_does_not_ask_for_it(words):
    assert writes(words.format("#W4410023")) == set()


@pytest.mark.parametrize(
    ("operation", "words"),
    [(operation, words) for operation, own in REQUESTS["writes"].items() for words in own],
)
def test_asking_for_a_write_chooses_it_and_a_plain_cancellation_is_complete(operation, words):
    [found] = [each for each in match(words, STAFF) if each.operation in WRITES]
    assert found.operation == operation
    assert choose(found.clause, STAFF[0]).arguments == found.arguments
    if operation == "cancel_order":
        assert (found.arguments["order_id"], found.question) == ("#W4410023", None)


@pytest.mark.parametrize("card", STAFF, ids=lambda card: card.name)
def test_every_example_on_a_card_chooses_its_own_operation(card):
    wrong = [
        example
        for operation in card.operations
        for example in operation.examples
        if {each.operation for each in match(example, STAFF)} != {operation.name}
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("words", "tasks"),
    [
        ("Where is my order #W1000002?", [("get_order", {"order_id": "#W1000002"})]),
        ("Show me order #W2000001", [("get_order", {"order_id": "#W2000001"})]),
        (
            "Where is order #W1000002, what is your return policy, and how much have I spent by "
            "month?",
            [
                ("get_order", {"order_id": "#W1000002"}),
                ("search", {"query": "what is your return policy"}),
                ("my_spending", {"group_by": "month"}),
            ],
        ),
        (
            "Cancel order #W1000001, I ordered it by mistake",
            [("cancel_order", {"order_id": "#W1000001", "reason": "ordered by mistake"})],
        ),
        ("Where is my parcel 1Z123?", [("track_parcel", {"tracking_id": "1Z123"})]),
        ("Please hold parcel 1Z123", [("hold_parcel", {"tracking_id": "1Z123"})]),
    ],
)
def test_the_tour_and_a_new_expert_beside_the_shop_need_no_questions(words, tasks):
    found = match(words, [*CUSTOMER, SHIPPING])
    assert [(each.operation, each.arguments) for each in found] == tasks


async def test_a_cancellation_asks_for_its_reason_and_then_for_approval():
    async with run_expert(orders) as expert:
        asked = await expert.ask("Cancel order #W1000001")
        assert asked.status == "needs_input"
        reply = Task(expert="orders", instruction="no longer needed", reply_to=asked.question)
        [proposal] = (await expert.send(reply)).proposals
    assert proposal.arguments == {"order_id": "#W1000001", "reason": "no longer needed"}


def test_two_halves_of_one_request_make_one_task():
    [found] = match("Return item 2000000201 from #W1000002 and refund gift_card_1000001", CUSTOMER)
    assert (found.operation, found.question) == ("return_items", None)
    assert len(match("Cancel #W1000001 and cancel #W1000004", CUSTOMER)) == 2


MOVE = "Change my default address"
SALEM = {"address1": "5 Oak Street", "address2": "Apt 2", "city": "Salem", "state": "OR"} | {
    "country": "USA",
    "zip": "97301",
}


def filled_in(address, quote='"', between=", "):
    return between.join(f"{name}: {quote}{value}{quote}" for name, value in address.items())


@pytest.mark.parametrize(
    "typed",
    [
        "5 Oak Street, Apt 2, Salem, OR, 97301",
        "5 Oak Street, Salem, OR, 97301, USA",
        "5 Oak Street, Rear Cottage, Salem, OR, 97301",
        "5 Oak Street, Brooklyn, NY, NY, 11201",
        "5 Oak Street, Salem, USA, OR, 97301",
        "5 Oak Street, Apt 2, Salem, OR, USA, 97301",
        "5 Oak Street Salem OR 97301",
        "5 Oak Street\nSalem, OR 97301",
        "Rose Cottage, Mill Lane, Leeds, LS1 4AB, UK",
        "Hauptstraße 5, 10115 Berlin, Germany",
        "北京市朝阳区建国路88号",
        "address1: 5 Oak Street, Apt 2, city: Salem, state: OR, country: USA, zip: 97301",
    ],
)
async def test_an_address_that_is_unlike_the_examples_is_not_cut_up(typed):
    output = await talk(orders, f"{MOVE} to {typed}", typed, filled_in(SALEM))
    assert proposed(output) == SALEM


@pytest.mark.parametrize("city", ["Salem", "Lake Oswego"])
@pytest.mark.parametrize("said", [[f"{MOVE} to {{}}."], [MOVE, "{}"]])
async def test_an_address_that_is_written_as_in_the_examples_is_taken_in_order(said, city):
    typed = f"5 Oak Street, {city}, OR, USA, 97301"
    wanted = {name: part for name, part in SALEM.items() if name != "address2"} | {"city": city}
    assert proposed(await talk(orders, *(each.format(typed) for each in said))) == wanted


@pytest.mark.parametrize(
    "said",
    [
        f"{MOVE} to 9 Oak Road, Salem, OR, USA, 97301, not to {{}}",
        f"{MOVE}, it should not go to {{}}",
        f"{MOVE} that is currently set to {{}}",
        f"{MOVE} to {{}}. Apartment 4.",
    ],
)
async def test_an_address_among_other_words_is_asked_for(said):
    output = await talk(orders, said.format("12 Elm Street, Austin, TX, USA, 78701"))
    assert "needs_approval" not in [each["status"] for each in output["results"]]


@pytest.mark.parametrize("reply", ["same as before", "dunno", "in Salem", "Salem or Keizer"])
async def test_a_reply_that_is_more_or_less_than_a_value_is_not_taken_for_one(reply):
    output = await talk(orders, MOVE, filled_in(SALEM).replace('city: "Salem", ', ""), reply)
    assert [each["status"] for each in output["results"]] == ["needs_input"]


async def test_the_question_about_an_address_shows_the_line_that_answers_it():
    [result] = (await talk(orders, MOVE))["results"]
    assert result["answer"].endswith(filled_in(dict.fromkeys(SALEM, "")))


@pytest.mark.parametrize(
    ("changed", "quote", "between"),
    [
        ({}, "", ", "),
        ({"address1": "5 Oak St. West", "city": "St. Louis", "state": "MO"}, "", ", "),
        ({"city": "Oslo", "state": "Oslo", "country": "NO", "zip": "0150"}, "", "\n"),
        ({"city": "Can Tho", "country": "Vietnam"}, "", ", "),
        ({"address1": "No 5, Show and Tell Road", "state": "", "zip": "LS1 4AB"}, '"', ", "),
    ],
)
async def test_named_parts_of_an_address_are_taken_whole(changed, quote, between):
    named = filled_in(SALEM | changed, quote, between)
    assert proposed(await talk(orders, MOVE, named)) == SALEM | changed
    output = await talk(orders, f"Change the address of #W1000001 to {named}")
    assert proposed(output) == SALEM | changed | {"order_id": "#W1000001"}


@pytest.mark.parametrize(
    "unclear", [[], ["Salem, OR"], ["It is Oregon"], ["Oregon please"], ["none"]]
)
async def test_the_last_part_of_an_address_needs_no_name_if_it_comes_alone(unclear):
    named = filled_in({name: value for name, value in SALEM.items() if name != "state"})
    assert proposed(await talk(orders, MOVE, named, *unclear, "OR")) == SALEM
