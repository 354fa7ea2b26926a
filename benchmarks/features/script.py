"""The scripted model, which takes no time. It tells only what a tool has returned."""

import re
from typing import Any

from bulkheads.testing import ScriptedModel
from tests.fleets import is_planning, task

LATEST_ORDER = "Which is my latest order?"
CHECKSUM = "What is the checksum of this file?"
PHOTO = "photo.jpg"


def reply(request: dict[str, Any]) -> object:
    last = request["messages"][-1]
    if is_planning(request):
        planned = {"expert": "orders", "instruction": LATEST_ORDER}
        if CHECKSUM in last["content"]:
            planned = task("files", "checksum") | {"attach": [PHOTO]}
        return ScriptedModel.tools(("plan", {"tasks": [planned]}))
    if last["role"] != "tool":
        return ScriptedModel.tools(("list_orders", {}))
    order = re.findall(r"#W\d+", last["content"])[0]
    return f"Your latest order is {order}."
