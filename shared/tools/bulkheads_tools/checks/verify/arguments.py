"""Made-up arguments, so that a probe gets past an operation's argument check."""

from typing import Any

from bulkheads.contract import Operation

_FORMATS = {
    "date": "2099-01-31",
    "date-time": "2099-01-31T12:00:00Z",
    "time": "12:00:00",
    "duration": "PT1H",
    "email": "probe@example.com",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


def made_up(operation: Operation) -> dict[str, Any]:
    schema, words = operation.parameters, next(iter(operation.examples), "probe")
    return dict(_value({"type": "object"} | schema, schema.get("$defs", {}), words))


def _value(schema: dict[str, Any], definitions: dict[str, Any], words: str) -> Any:
    """A small value of the schema's shape."""
    if "$ref" in schema:
        name = schema["$ref"].split("/")[-1]
        others = {key: each for key, each in definitions.items() if key != name}  # may be recursive
        return _value(definitions.get(name, {}), others, words)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if "anyOf" in schema:
        return _value(schema["anyOf"][0], definitions, words)
    if schema.get("type") == "array":
        return [_value(schema.get("items", {}), definitions, words)]
    if schema.get("type") == "object" or "properties" in schema:
        fields, required = schema.get("properties", {}), schema.get("required", [])
        return {name: _value(fields.get(name, {}), definitions, words) for name in required}
    if schema.get("type") in ("integer", "number"):
        return schema.get("minimum", 1)
    return (
        False if schema.get("type") == "boolean" else _FORMATS.get(schema.get("format", ""), words)
    )
