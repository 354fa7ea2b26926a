"""One JSON form for all the ways to write the same arguments. Idempotency keys hash it."""

import dataclasses
import json
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def canonical(value: Any) -> Any:
    """A validated value as JSON. Stored keys depend on this form, so it must never change.

    A field that has its default is left out, so a new optional argument changes no key.
    """
    if isinstance(value, BaseModel):
        return {name: canonical(each) for name, each in value if not _is_default(value, name)}
    if dataclasses.is_dataclass(value):
        return {f.name: canonical(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): canonical(each) for key, each in value.items()}
    if isinstance(value, Set):
        return sorted(map(canonical, value), key=lambda each: json.dumps(each, sort_keys=True))
    if isinstance(value, list | tuple):
        return [canonical(each) for each in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, Decimal):
        return str(value.normalize())
    if hasattr(value, "get_secret_value"):  # as JSON, every secret is the same row of stars
        return canonical(value.get_secret_value())
    return to_jsonable_python(value, bytes_mode="hex", fallback=str)


def _is_default(model: BaseModel, name: str) -> bool:
    field = type(model).model_fields.get(name)
    if field is None or name not in model.model_fields_set:
        return field is not None
    default = field.get_default(call_default_factory=True, validated_data=dict(model))
    return bool(getattr(model, name) == default)
