"""Made-up arguments, so that a probe gets past an operation's argument check."""

from typing import Any

from bulkheads.contract import Operation
from bulkheads.contract.schema import Schema

_FORMATS = {
    "date": "2099-01-31",
    "date-time": "2099-01-31T12:00:00Z",
    "time": "12:00:00",
    "duration": "PT1H",
    "email": "probe@example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def made_up(operation: Operation) -> dict[str, Any]:
    schema = Schema({"type": "object"} | operation.parameters, max_steps=16)
    return dict(_value(schema, next(iter(operation.examples), "probe")))


def _value(schema: Schema, words: str) -> Any:
    """Return a small value of the schema's shape."""
    option = schema.options()[0]
    kind, fields = option.get("type"), option.fields()
    if option.choices:
        return option.choices[0]
    if kind == "array":
        return [_value(option.item(), words)]
    if kind == "object" or fields:
        return {n: _value(fields[n], words) if n in fields else words for n in option.required}
    if kind in ("integer", "number"):
        return option.get("minimum", 1)
    return False if kind == "boolean" else _FORMATS.get(option.get("format", ""), words)
