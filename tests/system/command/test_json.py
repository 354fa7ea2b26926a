"""The JSON that programs read keeps every key of tests/public/frozen/json.txt."""

import asyncio
import json

from tests.fleets import task
from tests.public import surface
from tests.public.freezing import check


async def test_json_keeps_its_shape(shop, tmp_path):
    (tmp_path / "cases").write_text('{"request": "Hello", "experts": ["orders"]}')
    reads = {
        "get_customer": task("orders", "get_customer"),
        "list_orders": task("orders", "list_orders"),
        "get_order": task("orders", "get_order", order_id="#W1000002"),
        "get_product": task("orders", "get_product", product_id="1000000003"),
        "search": task("knowledge_base", "search", query="How do I return an item?"),
        "my_spending": task("reports", "my_spending", group_by="status"),
    }
    output = await shop.chat().send(*reads.values())
    values = {name: result["data"] for name, result in zip(reads, output["results"], strict=True)}
    values["trace"] = shop.json("trace")["turns"][0] | {"cost": output["cost"]}

    cancel = "Where is #W1000002? Cancel order #W1000004, I ordered it by mistake."
    commands = {
        "status": ["status"],
        "ask": ["ask", "--user", "demo", cancel],
        "call": ["call", "orders", "list_orders", "--user", "demo"],
        "cost": ["cost"],
        "eval": ["eval", tmp_path / "cases"],
        "memory show": ["memory", "show", "--user", "nobody"],
        "memory forget": ["memory", "forget", "--user", "nobody"],
        "doctor": ["doctor"],
        "verify": ["verify", "reports"],
        "advise": ["advise", "--contexts", "--permissions", "--failures", "--symptom", "tools"],
    }
    runs = (asyncio.to_thread(shop.cli, *each, "--json", check=False) for each in commands.values())
    for name, done in zip(commands, await asyncio.gather(*runs), strict=True):
        values[name] = json.loads(done.stdout)
    check("json", (line for name, value in values.items() for line in surface.shape(name, value)))
