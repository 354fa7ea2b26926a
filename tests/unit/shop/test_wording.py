"""What the shop says to a customer, in a terminal or on a page that renders Markdown."""

import json
import re
from importlib.resources import files

import pytest
from markdown_it import MarkdownIt

from bulkheads.testing import run_expert, run_fleet
from bulkheads_tools.scaffold.project import require_template, write_house_and_orchestrator
from knowledge_base.expert import expert as knowledge_base
from orders.expert import expert as orders
from reports.expert import expert as reports

GIFT, CARD, PAYPAL = "gift_card_1000001", "credit_card_1000002", "paypal_1000003"
ADDRESS = {"address1": "1 Main St", "city": "Reno", "state": "NV", "country": "USA", "zip": "89501"}
PENDING = {"order_id": "#W1000004"}
HEADPHONES = {"order_id": "#W1000002", "item_ids": ["2000000201"], "payment_method_id": CARD}
LAMP = PENDING | {"item_ids": ["2000000301"], "payment_method_id": CARD}
WRITES = {
    "cancel_order": PENDING | {"reason": "no longer needed"},
    "return_items": HEADPHONES,
    "exchange_items": HEADPHONES | {"new_item_ids": ["2000000203"]},
    "change_items": LAMP | {"new_item_ids": ["2000000302"]},
    "change_order_address": PENDING | ADDRESS,
    "change_payment": PENDING | {"payment_method_id": PAYPAL},
    "change_default_address": ADDRESS,
    "goodwill_credit": {"order_id": "#W1000002", "dollars": 20, "reason": "late"},
}
READS = {
    "get_customer": {},
    "list_orders": {},
    "get_order": {"order_id": "#W1000002"},
    "get_product": {"product_id": "Headphones"},
    "read_feed": {},
}
REFUSED = [
    ("change_payment", PENDING | {"payment_method_id": GIFT}),
    ("change_payment", PENDING | {"payment_method_id": CARD}),
    ("return_items", HEADPHONES | {"payment_method_id": PAYPAL}),
    ("change_items", LAMP | {"new_item_ids": ["2000000301"]}),
]


def faults(text):
    """What would read badly. Each paragraph and list item is one `inline` token."""
    blocks = [each for each in MarkdownIt().parse(text) if each.type == "inline"]
    found = [f"mathematics: {each.content}" for each in blocks if each.content.count("$") > 1]
    found += [f"joined lines: {each.content}" for each in blocks if "\n" in each.content]
    found += [f"markup: {c.type}" for b in blocks for c in b.children if c.type.endswith("_open")]
    return found + re.findall(r"\\\W|(?:gift_card|credit_card|paypal)_\d+", text)


@pytest.mark.parametrize("text", ["$1 or $2", "a\nb", "- a\nb", r"\$1", "*a*", f"to {GIFT}"])
def test_the_check_finds_each_kind_of_fault(text):
    assert faults(text)


@pytest.fixture
async def shop():
    async with run_expert(orders) as harness:
        yield harness


@pytest.fixture
async def split(shop, tmp_path):
    """Two methods paid each order, so a refund has two amounts. The customer has two gift cards."""
    sample = json.loads((files("orders") / "sample.json").read_text())
    for order in sample["orders"][:4]:
        (paid,) = order["payment_history"]
        share = {"amount": paid["amount"] - 1, "payment_method_id": PAYPAL}
        order["payment_history"] = [paid | {"amount": 1}, paid | share]
    sample["users"][0]["payment_methods"].append({"id": "g2", "source": "gift_card", "balance": 5})
    (tmp_path / "shop.json").write_text(json.dumps(sample))
    await shop.load(tmp_path / "shop.json", replace=True)
    return shop


@pytest.mark.parametrize("name", [each.name for each in orders.card.operations])
async def test_each_answer_and_effect_of_orders_reads_well(shop, name):
    results = [await shop.call(name, **(READS | WRITES)[name])]
    results += [await shop.apply(each) for each in results[0].proposals]
    assert results[-1].status == "ok"
    assert [fault for each in results for fault in faults(each.answer)] == []


@pytest.mark.parametrize("name", ["cancel_order", "return_items", "exchange_items", "change_items"])
async def test_a_refund_to_two_methods_reads_well(split, name):
    asked = await split.call(name, **WRITES[name])
    done = await split.apply(asked.proposals[0])
    assert asked.answer.count("$") == 2
    assert faults(asked.answer) + faults(done.answer) == []


async def test_two_gift_cards_are_told_apart(split):
    asked = await split.call("return_items", **HEADPHONES | {"payment_method_id": "g2"})
    assert "refunded to your gift card (g2)." in asked.answer


@pytest.mark.parametrize(("name", "arguments"), REFUSED)
async def test_a_refusal_reads_well(shop, name, arguments):
    result = await shop.call(name, **arguments)
    assert (result.status, faults(result.answer)) == ("refused", [])


@pytest.mark.parametrize(("verb", "questions"), [("return", 3), ("exchange", 4), ("cancel", 2)])
async def test_each_question_reads_well(shop, verb, questions):
    result = await shop.ask(f"I want to {verb} my order")
    for _ in range(questions):
        assert (result.status, faults(result.answer)) == ("needs_input", [])
        result = await shop.reply(result, "the first one")
    assert result.status == "needs_approval"


async def test_a_card_names_options_and_payment_and_its_outcome_says_what_comes_next(shop):
    asked = await shop.call("exchange_items", **WRITES["exchange_items"])
    assert "Headphones (type: in-ear instead of over-ear, color: black)" in asked.answer
    assert "$49.50 will be refunded to Visa ending 4242." in asked.answer
    done = (await shop.apply(asked.proposals[0])).answer
    assert "items back. Once they arrive, we will ship the new ones and refund $49.50." in done
    assert "in-ear" not in done


async def test_a_return_names_the_items_that_cannot_follow_it(shop):
    one = await shop.call("return_items", **HEADPHONES)
    assert one.answer.endswith("cannot return or exchange its other items: Water Bottle.")
    both = await shop.call(
        "return_items", **HEADPHONES | {"item_ids": ["2000000201", "2000000401"]}
    )
    assert "cannot" not in both.answer


async def test_an_item_that_is_kept_is_told_from_its_namesake(shop, tmp_path):
    sample = json.loads((files("orders") / "sample.json").read_text())
    order = next(each for each in sample["orders"] if each["order_id"] == "#W1000002")
    order["items"][1] = order["items"][0] | {"item_id": "2000000203", "options": {"type": "in-ear"}}
    (tmp_path / "shop.json").write_text(json.dumps(sample))
    await shop.load(tmp_path / "shop.json", replace=True)
    asked = await shop.call("return_items", **HEADPHONES)
    assert "its other items: Headphones (type: in-ear" in asked.answer


async def test_an_exchange_says_before_the_approval_when_it_is_charged(shop):
    asked = await shop.call("exchange_items", **HEADPHONES | {"new_item_ids": ["2000000202"]})
    assert "will be charged to Visa ending 4242 once your items arrive." in asked.answer


async def test_a_cancelled_order_says_why_nothing_is_paid(shop):
    await shop.write("cancel_order", **WRITES["cancel_order"])
    assert (
        "Paid: $0.00 (Visa ending 4242), after refunds."
        in (await shop.call("get_order", **PENDING)).answer
    )


async def test_a_product_that_the_shop_lacks_is_refused_with_those_near_it(shop):
    result = await shop.call("get_product", product_id="coffee machine")
    assert result.answer == "The shop has no product coffee machine. It has Coffee Grinder."


async def test_the_knowledge_bases_answers_read_well(monkeypatch):
    monkeypatch.setenv("BULKHEADS_EMBEDDINGS", "/no/such/model")  # which adds a note to each
    async with run_expert(knowledge_base) as kb:
        results = [await kb.call("search", query=each) for each in ("warranty", "refund", "zebra")]
        results.append(await kb.call("read_article", source="shop-policy.md"))
    assert [(each.status, faults(each.answer)) for each in results] == [("ok", [])] * 4


@pytest.mark.parametrize("name", [each.name for each in reports.card.operations if not each.job])
async def test_a_report_reads_well_with_a_note_of_its_age(monkeypatch, name):
    monkeypatch.setenv("BULKHEADS_MANIFESTS", "{}")
    monkeypatch.setattr("reports.expert.staleness", lambda *times: "These figures are old.")
    async with run_fleet(reports, orders) as fleet:
        result = await fleet.acting_for("demo").call("reports", name)
    assert result.data["rows"]
    assert faults(result.answer) == []


def test_a_new_project_does_not_inherit_the_shops_instructions(tmp_path):
    template, graph = require_template(), "services/orchestrator/src/orchestrator/graph.py"
    write_house_and_orchestrator(tmp_path, template)
    assert "555-0100" in (template / graph).read_text()
    assert [path for path in tmp_path.rglob("*.py") if "555-0100" in path.read_text()] == []
