"""A conversation that draws every marker from an expert of `talker.py`."""

import re

from bulkheads.testing import ScriptedModel
from tests.fleets import eventually, is_planning, pending, reply, statuses, task

MANIFESTS = {
    "payroll": {"sealed": True},
    "benefits": {"sealed": True, "traced": True},
    "travel": {},
}
WAYS = {
    *("lifespan", "background", "direct", "decorated", "error", "job", "effect", "write"),
    *("tool", "model", "question", "reply"),
}


def script(request):
    """The planner hands `ask NAME` to that expert, whose agent calls a tool and then answers."""
    first, last = request["messages"][0], request["messages"][-1]
    if is_planning(request):
        if asked := re.fullmatch(r"ask (\w+)", last["content"]):
            tasks = [{"expert": asked[1], "instruction": "Look it up."}]
            return ScriptedModel.tools(("plan", {"tasks": tasks, "language": "German"}))
        return "planner-model-7731"
    if not (name := re.search(rf"You are ({'|'.join(MANIFESTS)})\.", first["content"])):
        return last["content"]
    if last["role"] == "tool":
        return f"It is {name[1]}-model-7731"
    return ScriptedModel.tools(("look_up", {"way": "tool"}))


async def talk(chat, name):
    """The user must get each marker, or its absence from a trace would prove nothing."""

    def told(way, output):
        return f"{name}-{way}-7731" in reply(output)

    async def has_news():
        return told("job", await chat.news())

    assert told("direct", await chat.send(task(name, "look_up", way="direct")))
    assert told("decorated", await chat.send(task(name, "decorated")))
    assert statuses(await chat.send(task(name, "crash"))) == ["failed"]
    assert f"{name}-effect-7731" in str(pending(await chat.send(task(name, "change"))))
    assert told("write", await chat.decide("approve"))
    assert told("model", await chat.say(f"ask {name}"))
    assert told("question", await chat.send(task(name, "question")))
    await chat.say(f"It is {name}-reply-7731")
    if not told("job", await chat.send(task(name, "slow"))):
        await eventually(has_news)
    assert reply(await chat.say("What did they say?")) == "planner-model-7731"
