"""A program written against a release keeps working.

Each line of frozen/*.txt is a promise, and stays. To add new ones: FREEZE=1 pytest tests/public
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fleets import ROOT, SHOP, task
from tests.public import surface


def check(name, lines):
    path, now = Path(__file__).parent / f"frozen/{name}.txt", set(lines)
    frozen = set(path.read_text().splitlines()) if path.exists() else set()
    if os.environ.get("FREEZE"):
        frozen |= now
        path.write_text("".join(f"{line}\n" for line in sorted(frozen)))
    assert frozen
    assert sorted(frozen - now) == [], "These were promised, and are gone or changed."
    return sorted(now - frozen)


@pytest.mark.parametrize("part", ["python_names", "flags", "settings", "manifest"])
def test_no_name_is_lost_or_left_unfrozen(part):
    assert check(part, getattr(surface, part)()) == []


def test_the_reference_lists_every_setting_key_and_command():
    reference = (ROOT / "docs/reference.md").read_text()
    keys = {line.rpartition(".")[2] for line in surface.manifest() if " " not in line}
    commands = {path.split()[1] for path, _ in surface.commands()}
    names = {*surface.settings(), *keys, *commands}
    assert {name for name in names if f"`{name}" not in reference} == set()


def test_the_services_keep_their_routes_and_operations(shop):
    def routes(service, module):
        code = f"import json, {module} as m; print(json.dumps(m.app.openapi()['paths']))"
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=shop.environment(service)
        )
        return [
            f"{service} {verb} {path}"
            for path, verbs in json.loads(printed).items()
            for verb in verbs
        ]

    lines = routes("orchestrator", "orchestrator.server") + routes("orders", "orders.graph")
    for name in SHOP:
        for operation in __import__(f"{name}.expert").expert.expert.card.operations:
            lines += surface.schema(f"{name}.{operation.name}", operation.parameters)
    assert check("services", lines) == []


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
