"""Finding the table in a CSV file or a workbook, under whatever stands above it."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

from bulkheads import read_text
from orders.importing.layouts import Header
from orders.importing.shop import broken
from orders.importing.spelling import KNOWN_CURRENCY, Cell

Rows = Iterator[tuple[int, list[Cell]]]
"""Each row has its number, as a spreadsheet shows it."""

_HINTS = {
    "status": ". If there is no status, give --option default_status=STATUS, such as delivered",
    "price": ". If the amount is for all of a row's units, give "
    "--option line_subtotal=HEADING (before discounts) or line_total=HEADING",
}
_HEADER_WITHIN = 50
_END = "\uffff"


def read_sheet(path: Path, options: Mapping[str, str]) -> tuple[Header, Rows]:
    is_workbook = path.suffix.lower().startswith(".xls")
    sheets = _worksheets(path, options) if is_workbook else {"": _csv_rows(path, options)}
    found = {title: _find_header(rows, options) for title, rows in sheets.items()}
    if len(whole := [title for title in found if not found[title][0].missing]) > 1:
        why = "each holds orders. Choose with --option sheet=NAME"
        raise broken(path, f"sheets {', '.join(whole)}: {why}")
    title = min(found, key=lambda title: len(found[title][0].missing))
    header, number = found[title]
    if missing := header.missing:
        hints = "".join(_HINTS.get(name, "") for name in missing)
        how = f"If it has another heading, name it with --option {missing[0]}=HEADING{hints}"
        raise broken(path, f"row {number}: found no column for {', '.join(missing)}. {how}")
    for at in header.fields.keys() - header.named:
        if header.bare.count(header.bare[at]) > 1:
            why = f"two columns are headed {header.cells[at]!r}. Rename one"
            raise broken(path, f"row {number}: {why}")
    return header, sheets[title]


def _find_header(rows: Rows, options: Mapping[str, str]) -> tuple[Header, int]:
    """The first row with every heading that we need, or else the one that comes nearest."""
    nearest = Header([], options), 1
    for number, cells in islice(rows, _HEADER_WITHIN):
        header = Header([str(cell).strip() for cell in cells], options)
        nearest = min(nearest, (header, number), key=lambda each: len(each[0].missing))
        if not header.missing:
            break
    return nearest


def _csv_rows(path: Path, options: Mapping[str, str]) -> Rows:
    text = read_text(path, options.get("encoding"))
    top = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    separator = min(
        ",;\t|", key=lambda each: min(len(Header(x.split(each), options).missing) for x in top)
    )
    # A quote that is never closed swallows the rest of the file, and so this last line too.
    reader = csv.reader(io.StringIO(f"{text}\n{_END}"), delimiter=separator, skipinitialspace=True)
    try:
        for number, cells in enumerate(reader, 1):
            if cells and cells[-1].endswith(f"\n{_END}"):
                raise broken(path, f"row {number}: a quote is opened and never closed")
            if cells != [_END]:
                yield number, list(cells)
    except csv.Error as error:
        raise broken(path, f"line {reader.line_num}: {error}. Is a quote left open?") from None


def _worksheets(path: Path, options: Mapping[str, str]) -> dict[str, Rows]:
    from openpyxl import load_workbook

    if "encoding" in options:
        raise broken(path, "as a workbook: leave out --option encoding")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other things we skip
            book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except Exception as error:  # a damaged file can raise nearly anything
        raise broken(path, f"as a workbook: cannot be opened ({error})") from None
    name = options.get("sheet")
    chosen = [s for s in book if (s.title == name if name else s.sheet_state == "visible")]
    if not chosen:
        raise broken(path, f"sheet {name}: not found. It has {', '.join(book.sheetnames)}")
    return {sheet.title: _worksheet_rows(path, sheet) for sheet in chosen}


def _worksheet_rows(path: Path, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs record too small a size, which would drop rows
    try:
        yield from enumerate((list(map(_value, cells)) for cells in sheet.iter_rows()), 1)
    except Exception as error:
        raise broken(path, f"sheet {sheet.title}: cannot be read ({error})") from None


def _value(cell: Any) -> Cell:
    """A number keeps what its format adds: leading zeros, a percent sign or a currency."""
    value = cell.value
    if type(value) not in (int, float):
        return value if isinstance(value, date) else "" if value is None else str(value)
    shown = cell.number_format.replace("[$", "")
    if type(value) is int and re.fullmatch("00+", shown):
        return str(value).zfill(len(shown))
    if "%" in shown:
        return f"{value:%}"
    currency = KNOWN_CURRENCY.search(shown)
    return f"{value:f} {currency[0]}" if currency else value
