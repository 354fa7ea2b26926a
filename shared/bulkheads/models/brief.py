"""Data in few tokens: JSON without needless quotes, and like objects as the rows of a table.

The space after a mark costs nothing, and lets the next word be one token.
"""

import json
import re
from itertools import islice
from typing import Any

_DITTO = "as above"
_NEEDS_QUOTES = re.compile(
    rf'[,|"{{}}\[\]\x00-\x1f\x85\u2028\u2029]|:(?:\s|$)|^\s|\s$|^(?:true|false|null|{_DITTO}|)$'
)
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{500,}")

_Columns = list[tuple[str, list[Any]]]


def brief(value: Any) -> str:
    """`[{"a": 1, "b": {"c": "x"}}, {"a": 2, "b": {"c": "y"}}]` is `[a| b.c:`, `1| x`, `2| y]`."""
    return _brief(value, "\n", is_outermost=True)


def _brief(value: Any, between_rows: str, *, is_outermost: bool = False) -> str:
    if isinstance(value, dict) and _is_index(value):
        value = list(value.values())
    if isinstance(value, dict):
        pairs = (
            f"{_key(str(k), is_outermost)} {_brief(v, between_rows)}" for k, v in value.items()
        )
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list) and _are_alike(value):
        header, rows = _table(value, is_inner=between_rows != "\n")
        return f"[{header}:{between_rows.lstrip(',')}{between_rows.join(rows)}]"
    if isinstance(value, list) and len(value) > 1 and _inner_rows(value):
        header, groups = _tables(value)
        return f"[[{header}]:{between_rows.lstrip(',')}{between_rows.join(groups)}]"
    if isinstance(value, list):
        return "[" + ", ".join(_brief(each, between_rows) for each in value) + "]"
    return _text(value) if isinstance(value, str) else json.dumps(value, default=str)


def _key(key: str, is_outermost: bool) -> str:
    """In an inner object, one that is a single word needs no colon."""
    return _text(key) + ("" if key.isidentifier() and not is_outermost else ":")


def _table(rows: list[dict[str, Any]], *, is_inner: bool) -> tuple[str, list[str]]:
    """The header and the rows. Every row has a cell in every column, in the data's own order."""
    columns = _columns(rows)
    names, cells = zip(*(_column(*each, columns, is_inner) for each in columns), strict=True)
    return "| ".join(names), ["| ".join(row) for row in zip(*cells, strict=True)]


def _tables(tables: list[Any]) -> tuple[str, list[str]]:
    """The header that these tables share, and each of them on one line."""
    header, rows = _table(_inner_rows(tables), is_inner=True)
    left = iter(rows)
    return header, [f"[{', '.join(islice(left, len(each)))}]" for each in tables]


def _column(name: str, cells: list[Any], table: _Columns, is_inner: bool) -> tuple[str, list[str]]:
    """Cells that are tables share one header. What a cell would only repeat, it points to."""
    if _inner_rows(cells):
        header, groups = _tables(cells)
        return f"{_text(name)}[{header}]", groups
    if source := _copied_from(cells, table):
        return f"{_text(name)} (see {_text(source)})", [""] * len(cells)
    texts = [_brief(cell, ", ") for cell in cells]
    above = [None] * len(texts) if is_inner else [None, *texts[:-1]]
    pairs = zip(above, texts, strict=True)
    return _text(name), [_DITTO if a == b and len(b) > 2 * len(_DITTO) else b for a, b in pairs]


def _copied_from(cells: list[Any], columns: _Columns) -> str | None:
    """The field of an inner table, such as `items.name`, that these cells only list."""
    for name, tables in columns:
        for field in next(iter(_inner_rows(tables)), {}):
            values = [list(dict.fromkeys(repr(row[field]) for row in table)) for table in tables]
            if values == [list(map(repr, c)) if isinstance(c, list) else None for c in cells]:
                return f"{name}.{field}"
    return None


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
