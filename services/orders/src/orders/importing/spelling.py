"""Numbers and dates as people write them. What could mean two things is never guessed.

A value is read in every style. The file's other values rule styles out: beside 25/03/2026,
04/03/2026 is the fourth of March. If two readings remain, the user must choose.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import TypeVar

from dateutil import parser

from bulkheads import BulkheadsError
from orders.money import SIGNS

T = TypeVar("T")
Cell = str | float | date
"""A workbook knows its numbers and dates. In a CSV file all is text."""

_SIGN = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₪₫฿₱₴₺₽元]|(?<![A-Za-z])(?:kr|zł|Kč)\b"
KNOWN_CURRENCY = re.compile(rf"{_SIGN}|(?<![A-Za-z])(?:{'|'.join(SIGNS)})(?![A-Za-z])")
_CURRENCY = re.compile(rf"{KNOWN_CURRENCY.pattern}|^[A-Z]{{3}}(?= )|(?<= )[A-Z]{{3}}$")
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_DATE_ORDERS = {"day-first": "dmy", "month-first": "mdy", "year-first": "ymd"}
_NUMERIC_DATE = re.compile(r"(\d{1,4})[-/.年] ?(\d\d?)[-/.月] ?(\d{1,4})日?(?:,?[ T]\d\d?:\d\d.*)?")
_SPREADSHEET_DAY_ZERO = date(1899, 12, 30)


def numbers(cells: Iterable[Cell], chosen: str | None) -> Callable[[Cell], Decimal]:
    return _reader("number", _number, cells, "decimal", _MARKS, chosen)


def dates(cells: Iterable[Cell], chosen: str | None) -> Callable[[Cell], date]:
    return _reader("date", _date, cells, "dates", _DATE_ORDERS, chosen)


def _reader(
    kind: str,
    read: Callable[[Cell, str], T | None],
    cells: Iterable[Cell],
    option: str,
    styles: Collection[str],
    chosen: str | None,
) -> Callable[[Cell], T]:
    """Reads a value in the chosen style, or else in those that fit all the cells."""
    if chosen is not None and chosen not in styles:
        raise BulkheadsError(f"--option {option} must be one of: {', '.join(styles)}.")

    @cache
    def readings(cell: Cell) -> dict[str, T]:
        tried = [chosen] if chosen else styles
        return {style: value for style in tried if (value := read(cell, style)) is not None}

    fitting = set(styles).intersection(*filter(None, map(readings, set(cells))))

    def value(cell: Cell) -> T:
        if not (found := readings(cell)):
            style = f" with {option}={chosen}" if chosen else ""
            raise ValueError(f"{str(cell)[:40]!r} is not a {kind}{style}")
        found = {style: found[style] for style in found if style in fitting} or found
        if len(values := set(found.values())) > 1:
            choices = (f"{each} (--option {option}={style})" for style, each in found.items())
            raise ValueError(f"{cell!r} is ambiguous. It could be {' or '.join(choices)}")
        return values.pop()

    return value


def is_number(cell: Cell) -> bool:
    return any(_number(cell, style) is not None for style in _MARKS)


def currency(cell: Cell) -> str | None:
    """The sign or code that stands beside an amount."""
    match = _CURRENCY.search(plain(cell))
    return match and match[0]


def plain(cell: Cell) -> str:
    """Full-width digits and letters, and odd spaces, become the usual ones."""
    return unicodedata.normalize("NFKC", str(cell)).strip()


def _number(cell: Cell, style: str) -> Decimal | None:
    if isinstance(cell, int | float):
        return Decimal(str(cell))
    point, thousands = _MARKS[style]
    text = _CURRENCY.sub("", plain(cell), count=1).strip()
    text = re.sub(r"^\( *(.*?) *\)$|^[-−] *(.*)", r"-\1\2", text)  # accountants write -5 as (5)
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d*"
    match = re.fullmatch(rf"(-?)(?=.?\d)({whole})(?:[{point}](\d*))?([eE][-+]?\d\d?)?", text)
    if match is None or not (match[2] or match[3]):
        return None
    sign, digits, fraction, exponent = match.groups("")
    if exponent and thousands in digits:  # 1.600E+01 has no thousands
        return None
    return Decimal(sign + re.sub(r"\D", "", digits) + f".{fraction}{exponent}")


def _date(cell: Cell, style: str) -> date | None:
    """The day as it is written, whatever time and zone follow it."""
    if isinstance(cell, date):
        return cell.date() if isinstance(cell, datetime) else cell
    text = plain(cell)
    with suppress(ValueError, OverflowError):
        if match := _NUMERIC_DATE.fullmatch(text):
            order = "ymd" if len(match[1]) == 4 else _DATE_ORDERS[style]
            year, month, day = (match[order.index(part) + 1] for part in "ymd")
            if len(year) in (2, 4) and len(day) <= 2:
                return date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
        elif re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
            return _SPREADSHEET_DAY_ZERO + timedelta(int(text[:5]))
        elif re.search(r"[A-Za-z]{3}|^(19|20)\d{6}$", text):
            # Read against two defaults, so that a missing day or year shows as a difference.
            one, other = (
                parser.parse(text, default=default, ignoretz=True).date()
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            )
            named = text.isdigit() or one.strftime("%b").lower() in text.lower()
            return one if one == other and named else None
    return None
