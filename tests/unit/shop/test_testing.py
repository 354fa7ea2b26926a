import pytest

from bulkheads import BulkheadsError, Refused
from bulkheads.testing import FakeExpert, expert_fixture, run_fleet
from examples import direct_call
from orders.expert import expert as orders
from reports.expert import expert as reports

own_shop = expert_fixture(orders)


@pytest.fixture
def card(tmp_path):
    path = tmp_path / "card.json"
    path.write_text(orders.card.model_dump_json(), encoding="utf-8-sig")
    return path


@pytest.mark.parametrize("time", [1, 2])
async def test_the_fixture_gives_each_test_a_fresh_expert(own_shop, time):
    assert await own_shop.memory() == {}
    order = (await own_shop.call("get_customer")).data["orders"][0]
    assert (await own_shop.call("get_order", order_id=order)).status == "ok"
    assert await own_shop.memory() != {}


async def test_a_graph_is_tested_against_a_fake(card):
    fake = FakeExpert(card, get_order={"status": "lost"})
    assert fake.card == orders.card
    async with run_fleet(fake) as fleet:
        state = await direct_call.build(fleet).ainvoke({"user": "ann", "order_id": "#W0000001"})
    assert state["reply"] == "That order is lost."
    assert fake.calls == [("get_order", {"order_id": "#W0000001"})]


async def test_a_fake_checks_arguments_and_approvals_as_the_card_says(card):
    fake = FakeExpert(
        card, cancel_order=lambda order_id, reason: f"Gone: {order_id}", get_order=Refused("No.")
    )
    arguments = {"order_id": "#W0000001", "reason": "no longer needed"}
    async with run_fleet(fake) as fleet:
        for wrong, named in [({"colour": "red"}, "colour"), ({"order_id": []}, "order_id")]:
            result = await fleet.call("orders", "cancel_order", **arguments | wrong)
            assert result.status == "refused"
            assert named in result.answer
        (proposal,) = (await fleet.call("orders", "cancel_order", **arguments)).proposals
        assert fake.calls == []
        for _ in range(2):
            assert (await fleet.apply("orders", proposal)).answer == "Gone: #W0000001"
        assert fake.calls == [("cancel_order", arguments)]
        assert (await fleet.call("orders", "get_order", order_id="#W0000001")).answer == "No."
        assert (await fleet.call("orders", "list_orders")).status == "failed"
        assert (await fleet.call("reports", "anything")).status == "refused"
        assert [each.name for each in await fleet.cards()] == ["orders"]


def test_a_fake_refuses_an_answer_that_its_card_lacks_and_a_file_that_is_no_card(card):
    with pytest.raises(BulkheadsError, match="get_ordr"):
        FakeExpert(card, get_ordr={})
    card.write_text("{}")
    with pytest.raises(BulkheadsError, match=r"card\.json is not a card"):
        FakeExpert(card)


async def test_experts_in_one_fleet_reach_each_other_in_process(monkeypatch):
    monkeypatch.setenv("BULKHEADS_MANIFESTS", "{}")  # so that no real fleet can answer
    async with run_fleet(reports, orders) as fleet:
        spent = await fleet.acting_for("demo").call("reports", "my_spending")
    assert spent.data["rows"]
