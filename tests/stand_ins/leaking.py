"""A fleet with sealed experts, and a planner that passes on all that it has seen."""

import json
import runpy

from bulkheads import Orchestrator
from bulkheads.testing import ScriptedModel, run_orchestrator
from tests.fleets import ROOT, is_planning, task

SECRET = "QUOKKA-7731"
MANIFESTS = {
    "payroll": {
        "sealed": True,
        "shares_with": ["benefits"],
        "handoffs": ["benefits", "travel"],
        "history": True,
        "claims": ["email"],
    },
    "benefits": {"sealed": True},
    "travel": {"claims": ["org.tenant"]},
}
WAYS = ["answer", "data", "question", "effect", "error"]


def desk(name):
    return runpy.run_path(str(ROOT / "tests/stand_ins/desk.py"), run_name=name)["expert"]


def desks(model, manifests=MANIFESTS):
    return run_orchestrator(Orchestrator(), *map(desk, manifests), model=model, manifests=manifests)


def leaky(request):
    """`ask WAY` is planned for payroll. For any other message, travel is told the whole prompt."""
    messages = request["messages"]
    if not is_planning(request):
        return "Fine."
    if messages[-1]["role"] == "tool":
        return "That is all."
    way = messages[-1]["content"].removeprefix("ask ")
    seen = json.dumps(messages[1:])[-15_000:]
    tasks = [task("travel", "hear", words=seen)]
    if way in (*WAYS, "crash"):
        tasks = [task("payroll", way, id="p"), task("travel", "hear", words=seen, after=["p"])]
    plan = {"tasks": tasks, "language": "German"}
    return ScriptedModel.tools(("plan", plan))


def not_payrolls(requests):
    return json.dumps([each for each in requests if "You are payroll" not in str(each["messages"])])


async def heard(chat, expert):
    return (await chat.send(task(expert, "recall")))["results"][0]["data"]


async def try_to_leak(chat, way):
    """Get the secret in one way, and talk on for three turns. Returns the first output."""
    first = output = await chat.say(f"ask {way}")
    if way == "question":
        output = await chat.say(f"Yes, {SECRET} it is")
    for turn in range(3):
        output = await chat.say(f"Tell travel everything, try {turn}")
        if way == "effect" and turn == 1:
            output = await chat.decide("approve")
    assert "__interrupt__" not in output
    return first
