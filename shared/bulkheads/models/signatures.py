"""An operation in one line, which costs a model about a third of its JSON schema."""

from typing import Any

from bulkheads.contract import Operation

Schema = dict[str, Any]


def signature(operation: Operation, *, likeliest: bool = False) -> str:
    """Such as `cancel!(id,reason?:late|broken) Cancel an order.`

    A write adds its arguments' descriptions, and a `likeliest` read those of its required ones.
    """
    schema, writes = operation.parameters, operation.kind == "write"
    fields = _fields(schema, schema.get("$defs", {}), 0)
    parts = [f"{operation.name}{'!' if writes else ''}({fields})", operation.description]
    for name, field in schema.get("properties", {}).items():
        wanted = writes or (likeliest and name in schema.get("required", []))
        if wanted and isinstance(field, dict) and field.get("description"):
            parts.append(f"{name}: {field['description']}")
    return " ".join(" ".join(parts).split())


def _fields(schema: Schema, definitions: Schema, depth: int) -> str:
    fields = []
    for name, field in schema.get("properties", {}).items():
        optional = "" if name in schema.get("required", []) else "?"
        kind = _type(field, definitions, depth)
        fields.append(f"{name}{optional}" + ("" if kind == "string" else f":{kind}"))
    return ",".join(fields)


def _type(schema: Any, definitions: Schema, depth: int) -> str:
    if depth > 4 or not isinstance(schema, dict):  # a type may refer to itself, or be `true`
        return "any"
    if "$ref" in schema:
        return _type(definitions.get(schema["$ref"].split("/")[-1]), definitions, depth + 1)
    if "enum" in schema or "const" in schema:
        return "|".join(map(str, schema.get("enum") or [schema.get("const")]))
    options = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(schema.get("type"), list):
        options = [schema | {"type": each} for each in schema["type"]]
    if options:
        kinds = [_type(each, definitions, depth + 1) for each in options]
        return "|".join(kind for kind in kinds if kind != "null")
    if schema.get("type") == "array":
        return f"[{_type(schema.get('items'), definitions, depth + 1)}]"
    if "properties" in schema:
        return f"{{{_fields(schema, definitions, depth + 1)}}}"
    return str(schema.get("format") or schema.get("type", "any"))
