"""From a table's rows to checked values, with every fault named by its row and column."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from orders.importing import spelling
from orders.importing.sheet import Cell, Sheet
from orders.importing.shop import broken, clean
from orders.money import to_cents
from orders.tables import Status

_MONEY = ("price", "paid", "refunded")
_MOST_UNITS = 10_000
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|合计|总计):?", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)")
_STATUSES = {status: status for status in get_args(Status)} | {
    "unfulfilled": "pending",
    "on hold": "pending",
    "scheduled": "pending",
    "partial": "processed",
    "partially fulfilled": "processed",
    "shipped": "processed",
    "fulfilled": "delivered",
    "completed": "delivered",
    "canceled": "cancelled",
    "restocked": "cancelled",
}


@dataclass(slots=True)
class Line:
    row: int
    values: dict[str, Any]
    """By field. An empty cell has no entry."""


@dataclass
class Table:
    lines: list[Line]
    currencies: set[str]
    """Those that stood beside the amounts."""
    skipped: list[int]
    """Rows that hold something, but no line item."""


def read_table(path: Path, sheet: Sheet, options: Mapping[str, str]) -> Table:
    faults: list[str] = []
    skipped: list[int] = []
    lines = list(_line_items(sheet, faults, skipped))

    def cells(*fields: str) -> set[Cell]:
        return {line.values[field] for line in lines for field in fields if field in line.values}

    number = spelling.numbers(cells(*_MONEY, "quantity"), options.get("decimal"))
    signs = {sign for cell in cells(*_MONEY) if (sign := spelling.currency(cell))}

    def quantity(cell: Cell) -> int:
        if not 0 <= (units := number(cell)) <= _MOST_UNITS or units % 1:
            raise ValueError(f"{cell!r} is not a whole number from 0 to {_MOST_UNITS:,}")
        return int(units)

    readers: dict[str, Callable[[Cell], Any]] = {
        **dict.fromkeys(_MONEY, lambda cell: to_cents(number(cell))),
        **dict.fromkeys(("order_id", "customer", "product_id", "item_id", "zip"), _id),
        "quantity": quantity,
        "ordered_at": spelling.dates(cells("ordered_at"), options.get("dates")),
        "status": _status,
        "currency": lambda cell: spelling.currency(_text(cell).upper()) or _text(cell),
    }
    needed = [field for field in ("product", "price", "quantity") if field in sheet.columns]
    for line in lines:
        wrong: dict[str, str] = {
            field: "it is empty" for field in needed if field not in line.values
        }
        for field, cell in line.values.items():
            try:
                line.values[field] = readers.get(field, _text)(cell)
            except ValueError as error:
                wrong[field] = str(error)
        for field, why in wrong.items():
            faults.append(f"row {line.row}, column {sheet.header[sheet.columns[field]]}: {why}")
    if not lines and not faults:
        faults.append(f"row {sheet.header_row}: there are no orders below the header")
    if faults:
        raise broken(path, *faults)
    return Table(lines, signs, skipped)


def _line_items(sheet: Sheet, faults: list[str], skipped: list[int]) -> Iterator[Line]:
    width = len(sheet.header)
    for row, cells in sheet.rows:
        values = {
            field: cells[at]
            for field, at in sheet.columns.items()
            if at < len(cells) and str(cells[at]).strip()
        }
        if not values or cells == sheet.header:  # the header comes again where exports were joined
            continue
        if _is_remark(cells, values):
            skipped.append(row)
        elif any(str(cell).strip() for cell in cells[width:]):
            faults.append(
                f"row {row}: it has {len(cells)} cells, and the header {width}. "
                "Put quotes around a value that holds the separator"
            )
        else:
            yield Line(row, values)


def _is_remark(cells: list[Cell], values: dict[str, Cell]) -> bool:
    """A total, a footnote, or a row of units."""
    named = values.keys() & {"order_id", "product"}
    if len(named) == 2:
        return False
    if any(_TOTAL.fullmatch(str(cell).strip()) for cell in cells):
        return True
    priced = re.search(r"\d", str(values.get("price", "")))
    return not priced and (len(values) == 1 or not named)


def _text(cell: Cell) -> str:
    if _SPREADSHEET_ERROR.fullmatch(text := clean(str(cell))):
        raise ValueError(f"{text} is a spreadsheet's error")
    return text


def _id(cell: Cell) -> str:
    text = _text(cell).removeprefix("'")  # how Shopify keeps a zip code's leading zero
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", text):
        raise ValueError(f"{text} has lost digits in a spreadsheet. Format the column as text")
    return re.sub(r"^(\d+)\.0$", r"\1", text)


def _status(cell: Cell) -> str:
    word = spelling.plain(cell).lower().replace("_", " ").rstrip(".")
    if word not in _STATUSES:
        raise ValueError(f"{cell!r} is not one of: {', '.join(get_args(Status))}")
    return _STATUSES[word]
