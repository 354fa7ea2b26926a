"""examples/return_workflow, run as a user would, against a live shop."""

import asyncio
import subprocess
import sys

from tests.fleets import ROOT, task


def workflow(fleet, *arguments, answer=""):
    command = [sys.executable, "-m", "examples.return_workflow", *arguments]
    options = {"input": answer, "capture_output": True, "text": True}
    return asyncio.to_thread(subprocess.run, command, cwd=ROOT, env=fleet.shell, **options)


async def test_items_are_returned_only_on_approval_and_only_where_the_rules_allow(fragile_shop):
    returned, declined, pending, theirs = await asyncio.gather(
        workflow(fragile_shop, "--user", "jonas", "#W4000001", "2000000403", answer="y\n"),
        workflow(fragile_shop, "--user", "jonas", "#W4000002", answer="n\n"),
        workflow(fragile_shop, "#W1000001", answer="y\n"),
        workflow(fragile_shop, "#W4000002", answer="y\n"),
    )
    assert returned.returncode == 0, returned.stdout + returned.stderr
    assert "shop-policy.md" in returned.stdout
    assert "$24.00" in returned.stdout
    assert declined.stdout.endswith("Nothing was returned.\n")
    for refused in (pending, theirs):
        assert (refused.returncode, refused.stderr) == (1, "")
        assert "Approve?" not in refused.stdout

    reads = [task("orders", "get_order", order_id=f"#W400000{n}") for n in (1, 2)]
    orders = (await fragile_shop.chat("jonas").send(*reads))["results"]
    assert [order["data"]["status"] for order in orders] == ["return requested", "delivered"]
