"""How a model is asked for a plan: by a tool, or in a schema that its server holds it to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel

from bulkheads.contract import Card, Operation
from bulkheads.contract.schema import Schema
from bulkheads.models.providers import provider_name
from bulkheads.models.traits import Traits
from bulkheads.orchestrator.planning.schema import TOOL_NAME, has_writes
from bulkheads.orchestrator.settings import PlanFormat

_TEXT = {"type": "string"}
_OBJECT = {"type": "object"}
_OBJECT_AS_TEXT = _TEXT | {"description": "A JSON object."}
_NAMES = {"type": "array", "items": _TEXT}
_MOST_STEPS = 8


def format_for(traits: Traits) -> PlanFormat:
    if traits.tool_calling:
        return "tool"
    return "json_schema" if traits.structured_output else "text"


@dataclass(frozen=True)
class Offer:
    """What a plan may hold for this user, now."""

    cards: list[Card]
    unreachable: Sequence[str] = ()
    can_cancel: bool = False
    can_describe: bool = False


def asking(format: PlanFormat, offer: Offer, chat: BaseChatModel) -> dict[str, Any]:
    """The options of a model call that asks for a plan. No schema is strict in OpenAI's sense."""
    if format == "tool":
        tool = {
            "name": TOOL_NAME,
            "description": "Run tasks.",
            "parameters": _for_tool(offer, chat),
        }
        return {"tools": [{"type": "function", "function": tool}]}
    if format == "json_schema":
        named = {"name": TOOL_NAME, "schema": _for_grammar(offer, chat)}
        return {"response_format": {"type": "json_schema", "json_schema": named}}
    return {"response_format": {"type": "json_object"}} if format == "json_object" else {}


def _for_tool(offer: Offer, chat: BaseChatModel) -> dict[str, Any]:
    """A tool's schema is a part of the prompt, so it is short."""
    # Google's client turns an object with no stated fields into a string, and does not say so.
    free = _OBJECT_AS_TEXT if provider_name(chat).startswith("gcp.") else _OBJECT
    fields = dict.fromkeys(["id", "expert", "operation"], _TEXT)
    if not chat.profile:  # a server for open models may hold a call to its tool's schema
        fields["expert"] = _one_of([*(card.name for card in offer.cards), *offer.unreachable])
        if not offer.can_describe:
            fields["operation"] = _one_of([each.name for c in offer.cards for each in _typed(c)])
    fields |= {"arguments": free, "instruction": _TEXT} | _task_options(offer)
    task = {"type": "object", "properties": fields, "required": ["expert"]}
    return {"type": "object", "properties": _plan(offer, task, free), "required": ["language"]}


def _for_grammar(offer: Offer, chat: BaseChatModel) -> dict[str, Any]:
    """Only real experts, each with its own operations and their arguments.

    A grammar has the model write the required fields first, so it decides on tasks before words.
    """
    options = {"id": _TEXT} | _task_options(offer)
    tasks = [
        _closed(
            {
                "operation": _one_of([each.name]),
                "expert": _one_of([card.name]),
                "arguments": _shape(Schema(each.parameters, max_steps=_MOST_STEPS)),
            },
            options,
        )
        for card in offer.cards
        for each in _typed(card)
    ]
    names = [*(card.name for card in offer.cards), *offer.unreachable]
    tasks.append(_closed({"expert": _one_of(names), "instruction": _TEXT}, options))
    plan = _plan(offer, {"anyOf": tasks}, _OBJECT)
    listed = plan.pop("tasks")
    if chat.profile:  # hosted models take no union at the top
        return _closed({"tasks": listed}, plan)
    # Beside its tasks, a small model makes up results and facts, or calls a proposal done.
    silent = {name: each for name, each in plan.items() if name not in ("reply", "remember")}
    working = _closed({"tasks": listed | {"minItems": 1}}, silent)
    return {"anyOf": [working, _closed({"tasks": {"const": []}}, plan)]}


def _plan(offer: Offer, task: dict[str, Any], free: dict[str, Any]) -> dict[str, Any]:
    """Written out, because the schema that pydantic derives has fields that no model should set."""
    return {
        "tasks": {"type": "array", "items": task},
        "then": _one_of(["show", "plan"]),
        "reply": _TEXT,
        "language": _TEXT,
        "remember": free,  # the prompt names and describes its fields
        **({"withdraw": {"type": "boolean"}, "rest": _TEXT} if has_writes(offer.cards) else {}),
        **({"cancel": _NAMES} if offer.can_cancel else {}),
        **({"describe": _NAMES} if offer.can_describe else {}),
    }


def _task_options(offer: Offer) -> dict[str, Any]:
    return {
        "after": _NAMES,
        **({"attach": _NAMES} if any(card.attachments for card in offer.cards) else {}),
        **({"account": _TEXT} if any(card.policy for card in offer.cards) else {}),
    }


def _typed(card: Card) -> list[Operation]:
    return [] if card.instructions_only else card.operations


def _one_of(names: list[str]) -> dict[str, Any]:
    return _TEXT | {"enum": list(dict.fromkeys(names))} if names else _TEXT


def _closed(required: dict[str, Any], optional: dict[str, Any]) -> dict[str, Any]:
    fields = {"properties": required | optional, "required": list(required)}
    return _OBJECT | fields | {"additionalProperties": False}


def _shape(schema: Schema) -> dict[str, Any]:
    """Its types, fields and choices alone. A pattern or a reference could fail the request."""
    if len(options := schema.options()) > 1:
        return {"anyOf": [_shape(each) for each in options]}
    (own,) = options
    if own.choices:
        return {"enum": own.choices}
    if "properties" in own:
        fields = {name: _shape(each) for name, each in own.fields().items()}
        return _closed({name: fields.pop(name) for name in own.required if name in fields}, fields)
    if own.get("type") == "array":
        return {"type": "array", "items": _shape(own.item())}
    return {"type": own["type"]} if "type" in own else {}
