"""Finding each column's field, by `layouts.toml` and the user's options."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from orders.importing.amounts import MEANINGS, PRICES
from orders.importing.spelling import plain

_KNOWN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
TEXT_FIELDS = [name for name in _KNOWN["columns"] if name not in MEANINGS]
STATUS_WORDS = _KNOWN["statuses"]
_SUMMED = MEANINGS.keys() - {*PRICES, "paid"}
"""Several columns may have one of these meanings."""


@dataclass
class Layout:
    marks: Collection[list[str]] = ()
    columns: dict[str, list[str]] = field(default_factory=dict)
    complete: bool = False
    guests: bool = False
    default_status: str | None = None
    unpaid: Collection[str] = ()


_LAYOUTS = {name: Layout(**each) for name, each in _KNOWN["layouts"].items()}
OURS = _LAYOUTS["ours"]


class Header:
    """A row of cells, read as the table's header. A column is known by its place."""

    def __init__(self, cells: list[str], options: Mapping[str, str]) -> None:
        self.cells, self.bare = cells, list(map(_bare, cells))
        self.layout = _layout(self.bare, options)
        self.fields: dict[int, str] = {}
        self.missing: list[str] = []
        self._take(options)
        self.named = set(self.fields)
        for name, headings in (_KNOWN["columns"] | self.layout.columns).items():
            if found := self._free(headings):
                is_replaced = name in options and not (options[name] and name in _SUMMED)
                self.fields[found[0]] = "ignore" if is_replaced else name
        self.uncertain: dict[int, list[str]] = {
            at: each["meanings"]
            for each in ([] if self.layout.complete else _KNOWN["uncertain"])
            for at in self._free(each["headings"])
        }
        self.prices = [at for at, name in self.fields.items() if name in PRICES]
        self.prices += [at for at, meanings in self.uncertain.items() if meanings[0] in PRICES]
        has = {*self.fields.values()}
        needs = {
            "order_id": "order_id" in has,
            "status": "status" in has or "default_status" in options,
            "product": "product" in has,
            "price": self.prices,
            "customer": has & {"customer", "email"},
        }
        self.missing += [name for name in needs if not needs[name] and name not in self.missing]

    def _take(self, options: Mapping[str, str]) -> None:
        for name in sorted(options.keys() & {*TEXT_FIELDS, *MEANINGS}):
            is_list = name in _SUMMED and _bare(options[name]) not in self.bare
            for heading in filter(None, options[name].split(",") if is_list else [options[name]]):
                same = [at for at, cell in enumerate(self.cells) if cell == heading]
                if found := same or self._free([heading]):
                    self.fields[found[0]] = name
                else:
                    self.missing.append(name)

    def _free(self, headings: list[str]) -> list[int]:
        """The columns that have one of these headings, and no field yet."""
        found = (at for x in map(_bare, headings) for at, own in enumerate(self.bare) if own == x)
        return [at for at in found if at not in self.fields]


def _layout(headings: list[str], options: Mapping[str, str]) -> Layout:
    for layout in _LAYOUTS.values():
        if any({*map(_bare, marks)} <= {*headings} for marks in layout.marks):
            return layout
    return (
        _LAYOUTS["other"] if options.keys() & {"order_id", "customer", "email", "product"} else OURS
    )


@lru_cache(maxsize=1024)
def _bare(heading: str) -> str:
    """'Unit Price (USD)' is 'unitprice', but brackets that change the meaning stay."""
    text = plain(heading).casefold().replace("%", "percent")
    unit = r"[(\[](?![^)\]]*(percent|tax|refund|billing|shipping)).*[)\]]"
    return re.sub(r"[\W_]", "", re.sub(unit, "", text))
