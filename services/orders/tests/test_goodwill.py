"""A goodwill credit, which staff must grant above $20."""

import pytest

from .steps import do, give_back

LATE = {"order_id": "#W1000002", "reason": "late"}
ALL_ITEMS = ["2000000201", "2000000401"]


async def test_up_to_20_dollars_the_customer_alone_confirms_it_once_for_an_order(shop):
    done = await shop.write("goodwill_credit", **LATE, dollars=20)
    assert (done.status, done.data["net_paid"]) == ("ok", 127)
    assert (
        "its one goodwill credit" in (await shop.call("goodwill_credit", **LATE, dollars=1)).answer
    )


async def test_above_that_it_needs_a_member_of_staff(shop):
    (proposal,) = (await shop.call("goodwill_credit", **LATE, dollars=21)).proposals
    assert (await shop.apply(proposal)).status == "refused"
    assert (await shop.apply(proposal, approved_by="sam", roles=["staff"])).status == "ok"


@pytest.mark.parametrize("wrong", [{"dollars": 148}, {"dollars": 0}, {"order_id": "#W1000001"}])
async def test_it_needs_a_delivered_order_and_no_more_than_was_paid(shop, wrong):
    result = await shop.call("goodwill_credit", **LATE | {"dollars": 5} | wrong)
    assert result.status == "refused"


async def test_a_later_return_refunds_only_what_is_left(shop):
    await shop.write("goodwill_credit", **LATE, dollars=20)
    returned = await do(shop, give_back("#W1000002", ALL_ITEMS))
    assert [each["amount"] for each in returned.data["refunds_due"]] == [127]
