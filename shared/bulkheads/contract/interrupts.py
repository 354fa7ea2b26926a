"""What a graph's interrupts ask for, and the values that answer them. Pure functions.

Those of LangChain's human-in-the-loop middleware are approvals, and so are those in Agent Inbox's
format that can be accepted or edited. Any other is a question.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import jsonschema
from langgraph.types import Interrupt
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from bulkheads.contract.effects import in_lines, labelled
from bulkheads.errors import NeedsInput, Refused

InterruptJson = dict[str, Any]
"""One interrupt as JSON: `id`, `value` and `schema`, and for Agent Inbox's format `inbox`."""

ALREADY_DONE = "\n\nAlready done:\n\n"
_STOCK_DESCRIPTION = re.compile(r"\ATool execution requires approval|\n\nTool: .*\nArgs: \{")
_SHAPES = {"boolean": "yes or no", "integer": "a whole number", "number": "a number"}


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any]


class _InboxAction(BaseModel):
    action: str
    args: dict[str, Any] | None = None


class _InboxConfig(BaseModel):
    allow_accept: bool = False
    allow_edit: bool = False
    allow_respond: bool = False


class _InboxRequest(BaseModel):
    action_request: _InboxAction
    config: _InboxConfig
    description: str | None = None


def first_to_answer(
    interrupts: Sequence[Interrupt], *, reads_inbox: bool = True
) -> list[InterruptJson]:
    """All the approvals, or else one question. The graph raises the others again."""
    asked = [
        as_json({"id": each.id, "value": each.value, "schema": each.response_schema})
        for each in interrupts
    ]
    for each in asked:
        if reads_inbox and (requests := _inbox_requests(each["value"])):
            each["inbox"] = requests
    return [each for each in asked if actions([each])] or asked[:1]


def as_json(value: Any) -> Any:
    """Any value that a graph may hold. One that has no JSON form is its text."""

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return to_jsonable_python(value, fallback=plain, inf_nan_mode="null")


def _inbox_requests(value: Any) -> list[dict[str, Any]]:
    listed = value if isinstance(value, list) else [value]
    try:
        requests = [_InboxRequest.model_validate(each) for each in listed]
    except ValidationError:
        return []
    return [
        {
            "name": each.action_request.action,
            "args": each.action_request.args or {},
            "heading": each.description,
            **each.config.model_dump(),
        }
        for each in requests
    ]


def actions(asked: list[InterruptJson]) -> list[dict[str, Any]]:
    """The tool calls that wait for approval."""
    found: list[dict[str, Any]] = []
    for each in asked:
        value = each["value"] if isinstance(each["value"], dict) else {}
        if requests := each.get("inbox"):
            can_approve = all(one["allow_accept"] or one["allow_edit"] for one in requests)
            found += requests if can_approve else []
        elif value.get("type") == "tool_approval":
            found.append(value)
        elif "review_configs" in value:
            found += value.get("action_requests", [])
    return found


def effect(asked: list[InterruptJson], calls: list[ToolCall]) -> str:
    """It is the same in whatever order the calls have their keys, which Postgres changes."""
    return "\n\n".join(
        _as_asked(action)
        if call.args == action["args"]
        else labelled(call.name, json.loads(json.dumps(call.args, sort_keys=True)))
        for action, call in zip(actions(asked), calls, strict=True)
    )


def _as_asked(action: dict[str, Any]) -> str:
    """The middleware's description is the whole effect. Agent Inbox's only stands above it."""
    if (words := action.get("description")) and not _STOCK_DESCRIPTION.search(words):
        return str(words)
    return after(action.get("heading") or "", labelled(action["name"], action["args"]))


def after(draft: str, text: str) -> str:
    """A question or an effect, below the words that it is about, unless it quotes them."""
    return text if draft.strip() in text else f"{draft.strip()}\n\n{text}"


def with_done(text: str, done: Sequence[str]) -> str:
    """A question or an effect, above the effects that were approved on the way to it."""
    return text + ALREADY_DONE + "\n\n".join(done) if done else text


def decisions(asked: list[InterruptJson], calls: list[ToolCall]) -> dict[str, Any]:
    """The resume value that runs these calls, or `Refused` if the graph would not take it."""
    if not calls or [call.name for call in calls] != [each["name"] for each in actions(asked)]:
        raise Refused("Those are not the tool calls that wait for approval.")
    left, resume = iter(calls), dict[str, Any]()
    for each in asked:
        if "inbox" in each:
            resume[each["id"]] = [_accept(action, next(left)) for action in actions([each])]
            continue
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
        raise _not_allowed(decision["type"], call)
    return decision


def _accept(request: dict[str, Any], call: ToolCall) -> dict[str, Any]:
    """A request that can only be edited is approved by an edit that changes nothing."""
    kind = "accept" if call.args == request["args"] and request["allow_accept"] else "edit"
    if not request[f"allow_{kind}"]:
        raise _not_allowed(kind, call)
    return {"type": kind, "args": {"action": call.name, "args": call.args}}


def _not_allowed(decision: str, call: ToolCall) -> Refused:
    return Refused(f"The agent does not let you {decision} {call.name} in this way.")


def question(asked: InterruptJson) -> str:
    if requests := asked.get("inbox"):
        return "\n\n".join(map(_as_asked, requests))
    value = asked["value"]
    if not isinstance(value, dict):
        return in_lines(value)
    return "\n".join(_entry(key, each) for key, each in value.items())


def _entry(key: str, value: Any) -> str:
    text = in_lines(value)
    if key in ("question", "message", "prompt"):
        return text
    return f"{key}:\n{text}" if "\n" in text or text.startswith("- ") else f"{key}: {text}"


def answer(asked: InterruptJson, reply: str) -> Any:
    """The user's words as they are or, if the interrupt has a `response_schema`, as that type."""
    if requests := asked.get("inbox"):
        response, ignore = {"type": "response", "args": reply}, {"type": "ignore", "args": None}
        return [response if each["allow_respond"] else ignore for each in requests]
    schema = asked["schema"]
    if _fits(reply, schema):
        return reply
    try:
        return _read(reply, schema, schema)
    except ValueError:
        raise NeedsInput(
            f"{question(asked)}\nPlease answer with {_hint(schema, schema)}."
        ) from None


def _read(text: str, schema: dict[str, Any], root: dict[str, Any]) -> Any:
    """The first reading of a text that fits a part of the schema `root`, or `ValueError`."""
    schema = _resolved(schema, root)
    readings: list[Any] = [text.strip()]
    with suppress(ValueError):
        readings.append(json.loads(text))
    with suppress(ValueError):
        readings.append(TypeAdapter(bool).validate_python(text.strip(" .!")))
    with suppress(ValueError, KeyError):
        if isinstance(items := schema.get("items"), dict):
            readings.append([_read(each, items, root) for each in text.split(",")])
        elif fields := schema.get("properties"):
            names = {_spoken(name): name for name in fields}
            pairs = (each.split(":", 1) for each in re.split("[\n;]", text) if each.strip())
            given = {names[_spoken(name)]: value for name, value in pairs}
            readings.append({name: _read(each, fields[name], root) for name, each in given.items()})
    for value in readings:
        if jsonschema.Draft202012Validator(root).evolve(schema=schema).is_valid(value):
            return value
    raise ValueError(text)


def _hint(schema: dict[str, Any], root: dict[str, Any]) -> str:
    schema = _resolved(schema, root)
    if "enum" in schema:
        return f"one of {', '.join(map(in_lines, schema['enum']))}"
    if others := [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]:
        return " or ".join(_hint(each, root) for each in others)
    if isinstance(items := schema.get("items"), dict) and schema is root:
        return f"a list with commas, each {_hint(items, root)}"
    if (fields := schema.get("properties")) and schema is root:
        parts = (f"{_spoken(name)}: {_hint(each, root)}" for name, each in fields.items())
        return f"“{'; '.join(parts)}”"
    kind = str(schema.get("type"))
    return _SHAPES.get(kind) or ("a list with commas" if kind == "array" else "text that fits")


def _resolved(schema: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    name = str(schema.get("$ref")).removeprefix("#/$defs/")
    found: dict[str, Any] = root.get("$defs", {}).get(name, schema)
    return found


def _spoken(name: str) -> str:
    return name.replace("_", " ").strip().lower()


def _fits(value: Any, schema: dict[str, Any] | None) -> bool:
    return schema is None or jsonschema.Draft202012Validator(schema).is_valid(value)
