"""From a table's rows to checked values, with every fault named by its row and column."""

import re
import shlex
from collections.abc import Callable, Mapping
from decimal import ROUND_UP, Decimal
from functools import cache, partial
from typing import Any, get_args

from orders.importing import spelling
from orders.importing.amounts import PRICES, Line
from orders.importing.layouts import STATUS_WORDS, TEXT_FIELDS, Header
from orders.importing.meanings import candidates
from orders.importing.sheet import Rows
from orders.importing.shop import clean, first_few
from orders.importing.spelling import KNOWN_CURRENCY, Cell
from orders.money import to_cents
from orders.tables import Status

STATUSES = {word: x for x in get_args(Status) for word in [x, *STATUS_WORDS.get(x, [])]}

_TOTAL = re.compile(
    r"(grand |sub|\S*\d )?totals?( sales| orders| amount| \(.*\))?:?|(summe?|gesamt|合计|总计):?",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"\W?\s*[-–—]\s*\W?|free( shipping)?|none|n/a", re.IGNORECASE)


class _Unsound(ValueError):
    """A number that is well written, but that an order cannot hold."""


class Lines:
    """A table's rows as values. A line may have "faults", or be "unsound" for its order."""

    def __init__(self, header: Header, rows: Rows, options: Mapping[str, str]) -> None:
        self.header = header
        self.all: list[Line] = []
        self.faults: list[str] = []
        self.notes: list[str] = []
        self.currencies: set[str] = set()
        self.text = {name: at for at, name in header.fields.items() if name in TEXT_FIELDS}
        places = list(header.fields if header.layout.complete else range(len(header.cells)))
        others = [at for at in places if header.fields.get(at) not in ("ignore", *self.text)]
        self._gather(rows, others)
        self.meanings: dict[int, list[str]] = {}
        for at in others:
            texts = {x for x in map(spelling.plain, self._cells(at)) if not _NOTHING.fullmatch(x)}
            if found := candidates(header, at, texts):
                self.meanings[at] = found
        self._convert(options)
        read = {*self.text.values(), *self.meanings}
        unread = [name for at, name in enumerate(header.cells) if name and at not in read]
        if unread and not header.layout.complete:
            self.notes.append(f"Columns not read: {', '.join(unread)}.")

    def _cells(self, key: str | int) -> set[Any]:
        return {line[key] for line in self.all if key in line}

    def _gather(self, rows: Rows, others: list[int]) -> None:
        header, skipped = self.header, []
        places = [*self.text.items(), *((at, at) for at in others)]
        for number, cells in rows:
            cells += [""] * (len(header.cells) - len(cells))
            line: Line = {key: cells[at] for key, at in places if str(cells[at]).strip()}
            if not line or cells == header.cells:  # it comes again where exports were joined
                continue
            if self._is_remark(cells, line):
                skipped.append(str(number))
                units = " ".join(str(cells[at]) for at in header.prices)
                self.currencies.update(KNOWN_CURRENCY.findall(units))
            elif any(str(cell).strip() for cell in cells[len(header.cells) :]):
                why = "more than the header. Put quotes around a value that holds the separator"
                self.faults.append(f"row {number}: it has {len(cells)} cells, {why}")
            else:
                line["row"] = number
                self.all.append(line)
        if skipped:
            self.notes.append(f"Rows with no item: {first_few(skipped)}.")

    def _is_remark(self, cells: list[Cell], line: Line) -> bool:
        """Whether the row is a total, a footnote, or a row of units."""
        named = [name for name in ("order_id", "product") if line.get(name, "-") != "-"]
        if len(named) == 2:
            return bool(_TOTAL.fullmatch(str(line["order_id"]).strip()))
        priced = any(re.search(r"\d", str(cells[at])) for at in self.header.prices)
        is_total = any(_TOTAL.fullmatch(str(cell).strip()) for cell in cells)
        only_figures = not named and line.keys() & self.text <= {"quantity"}
        return is_total or only_figures or (not priced and (len(line) == 1 or not named))

    def _convert(self, options: Mapping[str, str]) -> None:
        header, amounts = self.header, set().union(*map(self._cells, self.meanings))
        number = spelling.numbers(amounts | self._cells("quantity"), options.get("decimal"))
        has_total = len(header.prices) > 1 or any("paid" in x for x in self.meanings.values())
        readers: dict[Any, Callable[[Cell], Any]] = {
            **dict.fromkeys(self.text, cache(_text)),
            **dict.fromkeys(("order_id", "customer", "product_id", "item_id", "zip"), cache(_id)),
            **{
                k: cache(partial(_cents, number, x[0], has_total)) for k, x in self.meanings.items()
            },
            "quantity": cache(partial(_quantity, number)),
            "ordered_at": cache(spelling.dates(self._cells("ordered_at"), options.get("dates"))),
            "status": cache(status_word),
            "currency": cache(lambda cell: spelling.plain(_text(cell)).upper().rstrip(".")),
        }
        needed: list[Any] = [header.prices[0], *self.text.keys() & {"quantity"}]
        for line in self.all:
            faults = {key: "it is empty" for key in needed if key not in line and "product" in line}
            for key in line.keys() & readers.keys():
                try:
                    if (value := readers[key](line[key])) is None:
                        del line[key]
                    else:
                        line[key] = value
                except _Unsound as error:
                    line["unsound"] = f"row {line['row']}, column {self._heading(key)}: {error}"
                except ValueError as error:
                    heading = shlex.quote(self._heading(key))
                    way_out = (
                        f". Correct it, or leave the column out with --option ignore={heading}"
                    )
                    is_needed = key in (*needed, "order_id", "product", "customer")
                    faults[key] = str(error) if is_needed else f"{error}{way_out}"
            if faults:
                where = f"row {line['row']}, column"
                line["faults"] = [f"{where} {self._heading(x)}: {why}" for x, why in faults.items()]
        headings = " ".join(header.cells[at].upper() for at in self.meanings)
        self.currencies.update(KNOWN_CURRENCY.findall(headings))
        self.currencies.update(filter(None, map(spelling.currency, amounts)))
        self.currencies.update(self._cells("currency"))

    def _heading(self, key: Any) -> str:
        return self.header.cells[self.text.get(key, key)]


def status_word(cell: Cell) -> str:
    text = spelling.plain(cell).lower().replace("_", " ").rstrip(".")
    text = "pending payment" if text == "wc-pending" else text.removeprefix("wc-")
    if text not in STATUSES:
        raise ValueError(f"{cell!r} is not one of: {', '.join(get_args(Status))}")
    return text


def _cents(number: Callable[[Cell], Decimal], meaning: str, has_total: bool, cell: Cell) -> Any:
    """An amount that only divides what was paid may have a fraction of a cent."""
    if meaning not in (*PRICES, "paid") and _NOTHING.fullmatch(str(cell).strip()):
        return None
    is_rate = meaning.endswith("percent") and isinstance(cell, str)
    value = number(spelling.plain(cell).removesuffix("%") if is_rate else cell)
    if "discount" in meaning or "refunded" in meaning:  # some exports give these a minus
        value = abs(value)
    try:
        if meaning in ("price", "paid", "refunded") or (meaning in PRICES and not has_total):
            return to_cents(value)
        to_cents((value if meaning in PRICES else abs(value)).to_integral(ROUND_UP))  # its range
    except ValueError as error:
        raise _Unsound(error) from None
    return value * 100


def _quantity(number: Callable[[Cell], Decimal], cell: Cell) -> int:
    if not 0 <= (units := number(cell)) <= 10_000 or units % 1:
        raise _Unsound(f"{cell!r} is not a whole number from 0 to 10,000")
    return int(units)


def _text(cell: Cell) -> str:
    if re.fullmatch(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)", text := clean(str(cell))):
        raise ValueError(f"{text} is a spreadsheet's error")
    return text


def _id(cell: Cell) -> str:
    text = _text(cell).removeprefix("'")  # how Shopify keeps a zip code's leading zero
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", text):
        raise ValueError(f"{text} has lost digits in a spreadsheet. Format the column as text")
    return re.sub(r"^(\d+)\.0$", r"\1", text)
