"""The one scripted model. It makes the fewest calls that each side's prompts allow."""

import re
from typing import Any

from benchmarks.rivals.job import Need
from bulkheads.testing import ScriptedModel

_NEED = re.compile(r"Use (\w+) at (\w+) for (R-\d+)\.")
_ANSWER = re.compile(r"The \w+ R-\d+ is [^.]+\.")


def reply(request: dict[str, Any]) -> object:
    """It repeats what tools returned, so a right answer shows that the tools ran."""
    tools = {tool["function"]["name"] for tool in request["tools"]}
    said, returned = (_text(request, role) for role in ("user", "tool"))
    needs = [Need(expert, tool, id) for tool, expert, id in dict.fromkeys(_NEED.findall(said))]
    if tools == {"plan"}:
        tasks = [
            {"expert": n.expert, "operation": n.tool, "arguments": {"record_id": n.record_id}}
            for n in needs
        ]
        return ScriptedModel.tools(("plan", {"tasks": tasks}))
    answer = " ".join(_ANSWER.findall(returned))
    need = next((each for each in needs if each.record_id not in answer), None)
    if "finish_task" in tools:  # one of ADK's experts
        call = (need.tool, {"record_id": need.record_id}) if need else None
        return ScriptedModel.tools(call or ("finish_task", {"result": answer}))
    # ADK tells its coordinator's model never to call an expert in parallel with another.
    return ScriptedModel.tools((need.expert, {"request": need.words})) if need else answer


def _text(request: dict[str, Any], role: str) -> str:
    return " ".join(str(each["content"]) for each in request["messages"] if each["role"] == role)
