"""Telling whether two calls of an operation are the same, however their arguments are written."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from bulkheads.contract import Card
from bulkheads.contract.schema import Schema


class Operations:
    """The operations on the cards that one user sees."""

    def __init__(self, cards: Iterable[Card]) -> None:
        self._known = {(card.name, each.name): each for card in cards for each in card.operations}

    def is_read(self, expert: str, operation: str) -> bool:
        known = self._known.get((expert, operation))
        return known is not None and known.kind == "read"

    def key(self, expert: str, operation: str, arguments: dict[str, Any]) -> str:
        """A text that is equal for equivalent calls."""
        return _dump([expert, operation, _plain(arguments, self._schema(expert, operation))])

    def unknown_keys(self, expert: str, operation: str, arguments: dict[str, Any]) -> list[str]:
        """The paths of the arguments that the operation does not take."""
        return list(_unknown_keys(arguments, self._schema(expert, operation), "arguments"))

    def _schema(self, expert: str, operation: str) -> Schema:
        known = self._known.get((expert, operation))
        return Schema(known.parameters if known else {})


def _plain(value: Any, schema: Schema) -> Any:
    if isinstance(value, dict):
        return _plain_object(value, _fields(schema))
    if isinstance(value, list):
        return sorted((_plain(each, _item(schema)) for each in value), key=_dump)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None:
        return None
    return " ".join(str(value).casefold().split()).removeprefix("#")


def _plain_object(value: dict[str, Any], fields: dict[str, Schema]) -> Any:
    """Lists of one length are taken as the columns of a table, whose rows may be in any order."""
    single: dict[str, Any] = {}
    tables: dict[int, dict[str, list[Any]]] = defaultdict(dict)
    for name, each in value.items():
        schema = fields.get(name, Schema({}))
        if _plain(each, schema) == _plain(schema.get("default"), schema):
            continue
        if isinstance(each, list) and each:
            tables[len(each)][name] = [_plain(item, _item(schema)) for item in each]
        else:
            single[name] = _plain(each, schema)
    rows = [
        {name: column[n] for name, column in columns.items()}
        for length, columns in tables.items()
        for n in range(length)
    ]
    return [single, sorted(rows, key=_dump)]


def _unknown_keys(value: Any, schema: Schema, path: str) -> Iterator[str]:
    if isinstance(value, list):
        for number, each in enumerate(value):
            yield from _unknown_keys(each, _item(schema), f"{path}.{number}")
    elif isinstance(value, dict):
        fields, options = _fields(schema), schema.options()
        is_open = any(option.get("additionalProperties") for option in options)
        for name, each in value.items():
            if name in fields:
                yield from _unknown_keys(each, fields[name], f"{path}.{name}")
            elif not is_open and any("properties" in option for option in options):
                yield f"{path}.{name}"


def _fields(schema: Schema) -> dict[str, Schema]:
    return {name: each for option in schema.options() for name, each in option.fields().items()}


def _item(schema: Schema) -> Schema:
    return next((option.item() for option in schema.options() if "items" in option), Schema({}))


def _dump(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
