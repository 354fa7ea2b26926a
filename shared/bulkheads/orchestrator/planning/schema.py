"""A plan, and how a model is asked for one."""

from typing import Any, Literal

from pydantic import BaseModel

from bulkheads.contract import Card, Task
from bulkheads.errors import BulkheadsError
from bulkheads.orchestrator.settings import PlanFormat

TOOL_NAME = "plan"

_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}
_OBJECT_AS_TEXT = _TEXT | {"description": "A JSON object."}
_TASK = {
    **dict.fromkeys(["id", "expert", "operation"], _TEXT),
    "arguments": _OBJECT,
    "instruction": _TEXT,
    "after": {"type": "array", "items": _TEXT},
}


class BadPlan(BulkheadsError):
    """Its message is for the model, to help it repair."""


class Plan(BaseModel):
    """What a planner may say. `Planned` explains each field."""

    tasks: list[Task] = []
    then: Literal["plan"] | None = None
    rest: str | None = None
    reply: str | None = None
    language: str | None = None
    remember: dict[str, Any] | None = None
    withdraw: bool = False
    cancel: list[str] = []
    describe: list[str] = []


def has_writes(cards: list[Card]) -> bool:
    return any(each.kind == "write" for card in cards for each in card.operations)


def plan_schema(
    cards: list[Card],
    *,
    objects_as_text: bool = False,
    can_cancel: bool = False,
    can_describe: bool = False,
) -> dict[str, Any]:
    """Written out, because the one that pydantic derives holds fields that no model should set."""
    free = _OBJECT_AS_TEXT if objects_as_text else _OBJECT
    fields = _TASK | {"arguments": free}
    if any(card.attachments for card in cards):
        fields["attach"] = _TASK["after"]
    if any(card.policy for card in cards):
        fields["account"] = _TEXT
    task = {"type": "object", "properties": fields, "required": ["expert"]}
    properties = {
        "tasks": {"type": "array", "items": task},
        "then": {"type": "string", "enum": ["show", "plan"]},
        "reply": _TEXT,
        "language": _TEXT,
        "remember": free,  # the prompt names and describes its fields
        **({"withdraw": {"type": "boolean"}, "rest": _TEXT} if has_writes(cards) else {}),
        **({"cancel": _TASK["after"]} if can_cancel else {}),
        **({"describe": _TASK["after"]} if can_describe else {}),
    }
    # It is not strict, because `arguments` is free-form.
    return {"type": "object", "properties": properties, "required": ["language"]}


def asking(format: PlanFormat, schema: dict[str, Any]) -> dict[str, Any]:
    """The options of a model call that asks for a plan."""
    tool = {"name": TOOL_NAME, "description": "Run tasks.", "parameters": schema}
    named = {"name": TOOL_NAME, "schema": schema}
    options: dict[PlanFormat, dict[str, Any]] = {
        "tool": {"tools": [{"type": "function", "function": tool}]},
        "json_schema": {"response_format": {"type": "json_schema", "json_schema": named}},
        "json_object": {"response_format": {"type": "json_object"}},
        "text": {},
    }
    return options[format]
