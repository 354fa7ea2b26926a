"""A task's arguments against its operation's schema: harmless slips are tidied, others named."""

import json
from contextlib import suppress
from functools import cache, partial
from typing import Any

from bulkheads.contract import Operation
from bulkheads.contract.caps import cut
from bulkheads.contract.schema import Schema
from bulkheads.orchestrator.planning.schema import BadPlan

_TYPES: dict[type, set[str]] = {
    str: {"string"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}


def checked(operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    schema = Schema(operation.parameters, max_steps=12)
    tidied: dict[str, Any] = _tidy(arguments, schema)
    if missing := [name for name in schema.required if name not in tidied]:
        raise BadPlan(f"{operation.name} lacks the argument {missing[0]!r}.")
    if unknown := [name for name in tidied if name not in schema.fields()]:
        raise BadPlan(f"{operation.name} has no argument {unknown[0]!r}.")
    if fault := _fault(operation.parameters, tidied):
        raise BadPlan(f"{operation.name} has a wrong argument. {fault}.")
    return tidied


def unquoted(value: Any) -> Any:
    """What a string holds, if that is JSON."""
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(value)
    return value


def _tidy(value: Any, schema: Schema) -> Any:
    options = schema.options()
    if not fitting(value, options):
        other = str(value) if type(value) is int else unquoted(value)
        value = other if fitting(other, options) else value
    apt = fitting(value, options)
    if len(apt) != 1:
        return value
    option = apt[0]
    if isinstance(value, str) and value not in option.choices:
        return next((c for c in option.choices if str(c).casefold() == value.casefold()), value)
    if isinstance(value, list):
        return [_tidy(each, option.item()) for each in value] if "items" in option else value
    if isinstance(value, dict):
        fields = option.fields()
        return {
            name: _tidy(each, fields[name]) if name in fields else each
            for name, each in value.items()
            if not (each is None and name in fields and _means_default(name, option))
        }
    return value


def _means_default(name: str, parent: Schema) -> bool:
    return name not in parent.required and not fitting(None, parent.fields()[name].options())


def fitting(value: Any, options: list[Schema]) -> list[Schema]:
    types = _TYPES.get(type(value), set())
    return [each for each in options if "type" not in each or str(each["type"]) in types]


@cache
def _validator() -> Any:
    """The schema is an expert's: we run none of its patterns, and fetch none of its references."""
    from jsonschema import Draft202012Validator, validators  # slow to import
    from referencing import Registry

    skipped = ["pattern", "patternProperties", "additionalProperties", "unevaluatedProperties"]
    extend: Any = validators.extend
    kind = extend(Draft202012Validator, dict.fromkeys(skipped, lambda *_: None))
    return partial(kind, registry=Registry())


def _fault(parameters: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    from jsonschema.exceptions import best_match

    try:
        error = best_match(_validator()(parameters).iter_errors(arguments))
    except Exception:  # a schema that is itself wrong, so the check is left to its expert
        return None
    return error and cut(f"{'.'.join(map(str, error.absolute_path))}: {error.message}", 400)
