"""An operation in one line, which costs a model about a third of its JSON schema."""

from bulkheads.contract import Operation
from bulkheads.contract.schema import Schema


def signature(
    operation: Operation, *, likeliest: bool = False, said: set[str] | None = None
) -> str:
    """Return a line such as `cancel!(id,reason?:late|broken) Cancel a booking.`

    A write adds its arguments' descriptions, and a `likeliest` read those of its required ones.
    Those in `said` are left out, and the others join it.
    """
    schema, writes = Schema(operation.parameters, max_steps=5), operation.kind == "write"
    parts = [f"{operation.name}{'!' if writes else ''}({_fields(schema)})", operation.description]
    said = set() if said is None else said
    for name, field in schema.fields().items():
        text = field.get("description") and f"{name}: {field.get('description')}"
        if text and text not in said and (writes or (likeliest and name in schema.required)):
            parts.append(text)
            said.add(text)
    return " ".join(" ".join(parts).split())


def _fields(schema: Schema) -> str:
    fields = []
    for name, field in schema.fields().items():
        optional, kind = "" if name in schema.required else "?", _union(field)
        fields.append(f"{name}{optional}" + ("" if kind == "string" else f":{kind}"))
    return ",".join(fields)


def _union(schema: Schema) -> str:
    return "|".join(kind for kind in map(_type, schema.options()) if kind != "null") or "null"


def _type(option: Schema) -> str:
    if option.choices:
        return "|".join(map(str, option.choices))
    if option.get("type") == "array":
        return f"[{_union(option.item())}]"
    if "properties" in option:
        return f"{{{_fields(option)}}}"
    return str(option.get("format") or option.get("type", "any"))
