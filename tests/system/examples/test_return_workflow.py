"""examples/return_workflow, against a live shop."""

import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from examples.return_workflow.graph import Context, builder
from tests.fleets import task
from tests.system.failure.tills import caller


async def status_of(fleet, order_id):
    output = await fleet.chat("jonas").send(task("orders", "get_order", order_id=order_id))
    return output["results"][0]["data"]["status"]


async def test_the_command_shows_the_policy_and_returns_an_item_on_approval(fleet, examples):
    command = ["-m", "examples.return_workflow", "--user", "jonas", "#W4000001", "2000000403"]
    shown = subprocess.check_output(
        [sys.executable, *command], cwd=examples.parent, env=fleet.shell, input="y\n", text=True
    )
    assert "shop-policy.md" in shown
    assert "$24.00" in shown
    assert await status_of(fleet, "#W4000001") == "return requested"


@pytest.mark.parametrize(("user", "status"), [("jonas", "rejected"), ("demo", "refused")])
async def test_nothing_is_returned_without_its_owners_yes(fleet, user, status):
    graph, config = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    async with caller(fleet, "return_workflow") as experts:
        context = Context(experts.acting_for(user))
        state = await graph.ainvoke({"order_id": "#W4000002"}, config, context=context)
        if "__interrupt__" in state:
            state = await graph.ainvoke(Command(resume="no"), config, context=context)
    assert state["result"]["status"] == status
    assert await status_of(fleet, "#W4000002") == "delivered"
