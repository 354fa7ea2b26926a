"""τ²-bench's retail tasks end in the state that its own tools leave."""

import json
from collections import Counter


async def state(shop, expected):
    customer = (await shop.call("get_customer")).data
    methods = customer["payment_methods"]
    orders = {}
    for order_id, fields in expected["orders"].items():
        order = (await shop.call("get_order", order_id=order_id)).data
        order |= order["address"] | {"item_ids": sorted(i["item_id"] for i in order["items"])}
        orders[order_id] = {name: order.get(name) for name in fields}
    return {
        "default_address1": customer["address"]["address1"],
        "default_zip": customer["address"]["zip"],
        "gift_cards": {key: each["balance"] for key, each in methods.items() if "balance" in each},
        "orders": orders,
    }


async def test_every_case_ends_in_its_expected_state(empty, retail):
    lines = (retail / "cases.jsonl").read_text().splitlines()
    seen, rounds = Counter(), {}
    for case in map(json.loads, lines):  # a customer's next case needs a fresh shop
        rounds.setdefault(seen[case["customer"]], []).append(case)
        seen[case["customer"]] += 1
    assert seen.total() == 68

    for cases in rounds.values():
        await empty.load(retail / "db.json", replace=True)
        for case in cases:
            empty.user = case["customer"]
            for step in case["steps"]:
                result = await empty.write(step["operation"], **step["arguments"])
                assert result.status == ("ok" if step["accepted"] else "refused"), case["id"]
            assert await state(empty, case["after"]) == case["after"], case["id"]
