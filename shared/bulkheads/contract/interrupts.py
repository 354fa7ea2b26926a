"""What a graph's interrupts ask for, and the values that answer them. Pure functions.

Those of LangChain's human-in-the-loop middleware are approvals. Any other is a question.
"""

import json
from collections.abc import Sequence
from typing import Any

import jsonschema
from langgraph.types import Interrupt
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from bulkheads.errors import NeedsInput, Refused

InterruptJson = dict[str, Any]
"""One interrupt as JSON: `id`, `value` and `schema`."""

_STOCK_DESCRIPTION = "Tool execution requires approval"


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any]


def first_to_answer(interrupts: Sequence[Interrupt]) -> list[InterruptJson]:
    """All the approvals, or else one question. The graph raises the others again."""
    asked = [
        to_jsonable_python(
            {"id": each.id, "value": each.value, "schema": each.response_schema}, fallback=str
        )
        for each in interrupts
    ]
    return [each for each in asked if actions([each])] or asked[:1]


def actions(asked: list[InterruptJson]) -> list[dict[str, Any]]:
    """The tool calls that wait for approval, in either of the middleware's two modes."""
    found = []
    for value in (each["value"] for each in asked if isinstance(each["value"], dict)):
        if value.get("type") == "tool_approval":
            found.append(value)
        elif "review_configs" in value:
            found += value.get("action_requests", [])
    return found


def effect(asked: list[InterruptJson], calls: list[ToolCall]) -> str:
    lines = []
    for action, call in zip(actions(asked), calls, strict=True):
        words = action.get("description") or _STOCK_DESCRIPTION
        is_apt = call.args == action["args"] and not words.startswith(_STOCK_DESCRIPTION)
        lines.append(words if is_apt else f"{call.name}({_json(call.args)})")
    return "; ".join(lines)


def decisions(asked: list[InterruptJson], calls: list[ToolCall]) -> dict[str, Any]:
    """The resume value that runs these calls, or `Refused` if the graph would not take it."""
    if not calls or [call.name for call in calls] != [each["name"] for each in actions(asked)]:
        raise Refused("Those are not the tool calls that wait for approval.")
    left, resume = iter(calls), {}
    for each in asked:
        made = [_decide(each, action, next(left)) for action in actions([each])]
        resume[each["id"]] = {"decisions": made} if "review_configs" in each["value"] else made[0]
    return resume


def _decide(asked: InterruptJson, action: dict[str, Any], call: ToolCall) -> dict[str, Any]:
    decision: dict[str, Any] = {"type": "approve"}
    if call.args != action["args"]:
        decision = {"type": "edit", "edited_action": call.model_dump()}
    if configs := asked["value"].get("review_configs"):
        own = [each["allowed_decisions"] for each in configs if each["action_name"] == call.name]
        allowed = all(decision["type"] in each for each in own)
    else:
        allowed = _fits(decision, asked["schema"])
    if not allowed:
        raise Refused(f"The agent does not let you {decision['type']} {call.name} in this way.")
    return decision


def question(asked: InterruptJson) -> str:
    value = asked["value"]
    if not isinstance(value, dict):
        return _text(value)
    bare = ("question", "message", "prompt")
    lines = [_text(v) if key in bare else f"{key}: {_text(v)}" for key, v in value.items()]
    return "\n".join(lines)


def answer(asked: InterruptJson, reply: str) -> Any:
    """The user's words as they are or, if the interrupt has a `response_schema`, as that type."""
    schema = asked["schema"]
    if _fits(reply, schema):
        return reply
    wanted = schema.get("type")
    try:
        if wanted == "boolean":
            return TypeAdapter(bool).validate_python(reply.strip(" .!"))
        if _fits(value := json.loads(reply), schema):
            return value
    except ValueError:
        pass
    shape = {"boolean": "yes or no", "integer": "a whole number", "number": "a number"}
    hint = shape.get(str(wanted)) or _json(schema.get("enum", schema))
    raise NeedsInput(f"{question(asked)}\nPlease answer with {hint}.")


def _fits(value: Any, schema: dict[str, Any] | None) -> bool:
    return schema is None or jsonschema.Draft202012Validator(schema).is_valid(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
