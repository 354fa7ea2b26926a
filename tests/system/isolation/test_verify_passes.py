"""`bulkheads verify` on the sample shop."""

import json

from tests.fleets import SHOP, make_workspace, running, task


async def test_verify_passes_on_the_shop_and_leaves_its_customer_as_they_were(shop):
    async def robin():
        output = await shop.chat("robin").send(task("orders", "get_customer"))
        return output["results"][0]["data"], shop.json("memory", "show", "--user", "robin")

    await shop.chat("robin").send(task("orders", "list_orders"))
    before = await robin()
    report = shop.json("verify")
    found = {(each["service"], each["guarantee"]): each for each in report["findings"]}
    not_passed = {
        cell: each["outcome"] for cell, each in found.items() if each["outcome"] != "pass"
    }
    without_writes = ("orchestrator", "knowledge_base", "reports")
    nothing_to_try = [(service, "approval") for service in without_writes]
    nothing_to_try += [(service, "memory") for service in ("orders", "reports")]
    nothing_to_try += [(service, "sealed") for service in ("orchestrator", *SHOP)]
    assert not_passed == dict.fromkeys(nothing_to_try, "n/a")
    assert "8 reached" in found["orders", "approval"]["detail"]
    assert {service for service, _ in found} == {"orchestrator", *SHOP}
    assert report["ok"]
    assert "Rain Jacket" in str(before)
    assert await robin() == before


def test_approval_is_unchecked_in_a_shop_with_no_orders(tmp_path):
    with running(make_workspace(tmp_path, ["orders"]), empty=True, only=["orders"]) as fleet:
        done = fleet.cli("verify", "orders", "--json", check=False)
    (found,) = (
        each for each in json.loads(done.stdout)["findings"] if each["outcome"] == "unchecked"
    )
    assert (found["guarantee"], done.returncode) == ("approval", 2)
    assert "cancel_order (its probe ended refused: You have no order" in found["detail"]
