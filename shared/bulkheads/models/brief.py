"""Data in few tokens: JSON without needless quotes, and like objects as the rows of a table.

The space after a mark costs nothing, and lets the next word be one token.
"""

import json
import re
from itertools import islice
from typing import Any

_NEEDS_QUOTES = re.compile(r'[,:|"{}\[\]\x00-\x1f\x85\u2028\u2029]|^\s|\s$|^(?:true|false|null|)$')
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{500,}")

_Columns = list[tuple[str, list[Any]]]


def brief(value: Any) -> str:
    """`[{"a": 1, "b": {"c": "x"}}, {"a": 2, "b": {"c": "y"}}]` is `[a| b.c:`, `1| x`, `2| y]`."""
    return _brief(value, "\n")


def _brief(value: Any, between_rows: str) -> str:
    if isinstance(value, dict) and _is_index(value):
        value = list(value.values())
    if isinstance(value, dict):
        pairs = (f"{_text(str(key))}: {_brief(each, between_rows)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list) and _are_alike(value):
        header, rows = _table(value)
        return f"[{header}:{between_rows.lstrip(',')}{between_rows.join(rows)}]"
    if isinstance(value, list):
        return "[" + ", ".join(_brief(each, between_rows) for each in value) + "]"
    return _text(value) if isinstance(value, str) else json.dumps(value, default=str)


def _table(rows: list[dict[str, Any]]) -> tuple[str, list[str]]:
    """The header and the rows. Every row has a cell in every column, in the data's own order."""
    names, cells = zip(*(_column(*each) for each in _columns(rows)), strict=True)
    return "| ".join(names), ["| ".join(row) for row in zip(*cells, strict=True)]


def _column(name: str, cells: list[Any]) -> tuple[str, list[str]]:
    """Cells that are tables share one header, which follows the column's name."""
    if inner := _inner_rows(cells):
        header, rows = _table(inner)
        left = iter(rows)
        return f"{_text(name)}[{header}]", [f"[{', '.join(islice(left, len(c)))}]" for c in cells]
    return _text(name), [_brief(cell, ", ") for cell in cells]


def _inner_rows(cells: list[Any]) -> list[dict[str, Any]]:
    are_lists = all(isinstance(cell, list) for cell in cells)
    rows = [row for cell in cells for row in cell] if are_lists else []
    return rows if _are_alike(rows) else []


def _are_alike(values: list[Any]) -> bool:
    are_objects = len(values) > 1 and all(isinstance(each, dict) and each for each in values)
    return are_objects and all(each.keys() == values[0].keys() for each in values)


def _is_index(value: dict[Any, Any]) -> bool:
    """Whether its values are objects, and its keys only repeat one of their fields."""
    rows = list(value.values())
    if not rows or not all(isinstance(row, dict) for row in rows):
        return False
    return any([row.get(name) for row in rows] == list(value) for name in rows[0])


def _columns(rows: list[dict[str, Any]]) -> _Columns:
    columns = []
    for name in rows[0]:
        cells = [row[name] for row in rows]
        if _are_alike(cells):
            columns += [(f"{name}.{inner}", each) for inner, each in _columns(cells)]
        else:
            columns.append((str(name), cells))
    return columns


def _text(text: str) -> str:
    if _ENCODED.fullmatch(text):  # a file, which a model cannot read
        return f"({len(text):,} encoded characters)"
    return json.dumps(text, ensure_ascii=False) if _NEEDS_QUOTES.search(text) else text
