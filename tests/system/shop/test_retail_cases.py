"""The τ²-bench retail cases, through the running orchestrator and plain langgraph-sdk."""

import asyncio
import json
import re
from collections import defaultdict
from itertools import zip_longest

import pytest
from langgraph_sdk import get_client

from tests.fleets import make_workspace, pending, running, statuses, task


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, retail):
    workspace = make_workspace(tmp_path_factory.mktemp("retail"), shop=["orders", "reports"])
    with running(workspace, empty=True) as fleet:
        yield fleet


async def run(fleet, user, *tasks, role="customer"):
    """Run tasks on a new thread, and approve whatever they propose."""
    headers = {"Authorization": f"Bearer {fleet.token(user, role)}"}
    async with get_client(url=fleet.urls()["orchestrator"], api_key=None, headers=headers) as sdk:
        thread = (await sdk.threads.create())["thread_id"]
        output = await sdk.runs.wait(thread, "orchestrator", input={"tasks": list(tasks)})
        if actions := pending(output):
            resume = {"decisions": [{"type": "approve"}] * len(actions)}
            output = await sdk.runs.wait(thread, "orchestrator", command={"resume": resume})
    return output


async def play(fleet, case):
    user, wanted = case["customer"], case["after"]
    for step in case["steps"]:
        output = await run(fleet, user, task("orders", step["operation"], **step["arguments"]))
        assert statuses(output) == ["ok" if step["accepted"] else "refused"], case["id"]

    reads = [task("orders", "get_order", order_id=order_id) for order_id in wanted["orders"]]
    output = await run(fleet, user, task("orders", "get_customer"), *reads)
    customer, *orders = [result["data"] for result in output["results"]]
    methods = customer["payment_methods"]
    assert wanted == {
        "default_address1": customer["address"]["address1"],
        "default_zip": customer["address"]["zip"],
        "gift_cards": {id: each["balance"] for id, each in methods.items() if "balance" in each},
        "orders": {o["order_id"]: as_in_case(o, wanted["orders"][o["order_id"]]) for o in orders},
    }, case["id"]


def as_in_case(order, wanted):
    flat = order | order["address"] | {"item_ids": sorted(i["item_id"] for i in order["items"])}
    return {key: flat.get(key) for key in wanted}


async def test_every_case_ends_in_its_after_state(fleet, retail):
    by_customer = defaultdict(list)
    for line in (retail / "cases.jsonl").read_text().splitlines():
        case = json.loads(line)
        by_customer[case["customer"]].append(case)
    played = 0
    for wave in zip_longest(*by_customer.values()):  # no customer twice between two imports
        fleet.cli("import", "orders", retail / "db.json", "--replace")
        played += len(await asyncio.gather(*(play(fleet, case) for case in wave if case)))
    assert played == 68


async def by_status(fleet):
    output = await run(
        fleet, "sam", task("reports", "sales_summary", group_by="status"), role="staff"
    )
    return {
        row["key"]: (row["orders"], row["amount"]) for row in output["results"][0]["data"]["rows"]
    }


async def test_reports_match_the_published_table_and_follow_a_cancellation(fleet, retail):
    table = re.findall(r"\| (\w+) \| (\d+) \| ([\d,.]+) \|", (retail / "README.md").read_text())
    published = {key: (int(count), float(amount.replace(",", ""))) for key, count, amount in table}
    fleet.cli("import", "orders", retail / "db.json", "--replace")
    assert await by_status(fleet) == published

    orders = json.loads((retail / "db.json").read_text())["orders"].values()
    order = next(order for order in orders if order["status"] == "pending")
    cancel = task("orders", "cancel_order", order_id=order["order_id"], reason="no longer needed")
    assert statuses(await run(fleet, order["user_id"], cancel)) == ["ok"]
    assert (await by_status(fleet))["cancelled"][0] == published["cancelled"][0] + 1
