"""What is the same for every tool that becomes an operation, whether LangChain's or MCP's."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.utils.json_schema import dereference_refs

from bulkheads.contract import Operation
from bulkheads.contract.effects import labelled
from bulkheads.contract.schema import Schema
from bulkheads.errors import BulkheadsError
from bulkheads.expert.call import Call
from bulkheads.expert.operations import Function, Handler, schema_check, schema_handler

Effect = Callable[..., str]

_ENTRY = r"(?m)^( +){name}(?: \(.*\))?:(.*(?:\n\1 .*)*)"
"""What a docstring says of one argument."""


@dataclass(frozen=True)
class AdoptedTool:
    name: str
    description: str
    schema: dict[str, Any]
    """The JSON schema that the tool itself gives for its arguments."""
    is_read: bool
    scope: str
    user_argument: str | None = None
    effect: Effect | None = None
    examples: Sequence[str] = ()

    def takes(self, argument: str) -> bool:
        return argument in _flat(self.schema).get("properties", {})

    def handler(self, run: Function) -> Handler:
        """`run` is given the checked arguments. It is to call `confirm` and `with_user`."""
        name, shown = self.name, self._shown_schema()
        if self.effect:
            self._check_effect(self.effect, Schema(shown))
        names = {key: shown.get(key, {}) for key in ("properties", "patternProperties")}
        known: dict[str, Any] = {key: dict.fromkeys(each, True) for key, each in names.items()}
        known["additionalProperties"] = shown.get("additionalProperties", False) is not False
        check_names = schema_check(name, known)
        check_values = schema_check(name, self.schema, filled=self.user_argument)
        operation = Operation(
            name=name,
            description=" ".join(self._shown_description().split()) or name,
            kind="read" if self.is_read else "write",
            scope=self.scope,
            parameters=shown,
            examples=list(self.examples),
            verbs=[] if self.is_read else re.split("[-_]", name.rpartition(".")[2])[:1],
        )
        return schema_handler(
            operation, run, lambda given: check_values(check_names(given)), outside=not self.is_read
        )

    async def confirm(self, call: Call, arguments: Mapping[str, Any]) -> None:
        """Stop a write until it is approved. A read goes straight on."""
        if not self.is_read:
            whole = _as_declared(dict(arguments), Schema(self._shown_schema()))
            await call.confirm(self.effect(**whole) if self.effect else labelled(self.name, whole))

    def with_user(self, call: Call, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return {**arguments, **({self.user_argument: call.user} if self.user_argument else {})}

    def _check_effect(self, effect: Effect, schema: Schema) -> None:
        fields = schema.fields()
        always = [k for k, each in fields.items() if k in schema.required or "default" in each]
        try:
            for given in (always, list(fields)):
                inspect.signature(effect).bind(**dict.fromkeys(given))
        except TypeError as error:
            raise BulkheadsError(
                f"The effect of {self.name} must take its arguments as keywords: "
                f"{', '.join(fields) or 'none'}. Add `**_` for those that it does not use, and a "
                f"default for any that may be left out ({error})."
            ) from None

    def _shown_description(self) -> str:
        """Without a docstring's entries for the arguments, which the shown schema has."""
        names = "|".join(map(re.escape, _flat(self.schema).get("properties", {})))
        rest = re.sub(_ENTRY.format(name=f"(?:{names})"), "", self.description)
        return re.sub(r"(?m)^ *Args:\n(?=\n|\Z)", "", rest)

    def _shown_schema(self) -> dict[str, Any]:
        schema, own = _flat(self.schema), self.user_argument
        fields = schema.get("properties", {}).items()
        schema["properties"] = {k: self._described(k, v) for k, v in fields if k != own}
        schema["required"] = [each for each in schema.get("required", []) if each != own]
        return schema

    def _described(self, name: str, field: Any) -> Any:
        entry = re.search(_ENTRY.format(name=re.escape(name)), self.description)
        if not (entry and isinstance(field, dict)):
            return field
        said = dict.fromkeys([field.get("description", ""), " ".join(entry[2].split())])
        return field | {"description": " ".join(said).strip()}


def _as_declared(value: Any, schema: Schema) -> Any:
    """The value with its defaults, and with its keys in an order that no database can change."""
    options = schema.options()
    if isinstance(value, list):
        item = next((each.item() for each in options if "items" in each), schema.item())
        return [_as_declared(each, item) for each in value]
    if not isinstance(value, dict):
        return value
    shapes = [each.fields() for each in options if "properties" in each]
    fields = shapes[0] if len(shapes) == 1 else {}
    whole = {name: each["default"] for name, each in fields.items() if "default" in each} | value
    order = [*(name for name in fields if name in whole), *sorted(whole.keys() - fields.keys())]
    return {name: _as_declared(whole[name], fields.get(name, Schema({}))) for name in order}


def _flat(schema: dict[str, Any]) -> dict[str, Any]:
    """For the card: with its fields at the top, and not behind `$ref` or `allOf`."""
    if not {"$ref", "allOf"} & schema.keys():
        return dict(schema)
    parts = [*schema.get("allOf", []), *([{"$ref": schema["$ref"]}] if "$ref" in schema else [])]
    own = {key: each for key, each in schema.items() if key != "$ref"}
    options = Schema(dereference_refs(own | {"allOf": parts})).options()
    fields = {k: v for each in options for k, v in each.get("properties", {}).items()}
    required = [k for k in options[0].required if all(k in each.required for each in options)]
    return {"type": "object"} | options[0] | {"properties": fields, "required": required}
