"""Finding each column's field, by `layouts.toml` and the user's options."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from orders.importing.amounts import MEANINGS, PRICES, SUMMED
from orders.importing.spelling import KNOWN_CURRENCY, plain

_KNOWN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
TEXT_FIELDS = [name for name in _KNOWN["columns"] if name not in MEANINGS]
STATUS_WORDS = _KNOWN["statuses"]
_QUANTITY = "qty|quantity"
_OWN_NAMES = {name: [name] for name in MEANINGS if name not in ("subtotal", "ignore")}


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
        self._short = [_bare(re.split(r"[(\[]", plain(cell))[0]) for cell in cells]
        self.layout = _layout(self.bare, options)
        self.fields: dict[int, str] = {}
        self.missing: list[str] = []
        self._take(options)
        self.named = set(self.fields)
        for name, headings in (_OWN_NAMES | _KNOWN["columns"] | self.layout.columns).items():
            if found := self._free(headings, is_text=name in TEXT_FIELDS):
                is_replaced = name in options and not (options[name] and name in SUMMED)
                self.fields[found[0]] = "ignore" if is_replaced else name
        self.uncertain: dict[int, list[str]] = {}
        for each in [] if self.layout.complete else _KNOWN["uncertain"]:
            for at in self._free(each["headings"]):
                if any(options.get(name) == "" for name in each["meanings"]):
                    self.fields[at] = "ignore"
                else:
                    self.uncertain[at] = each["meanings"]
        self.prices = [at for at, name in self.fields.items() if name in PRICES]
        self.prices += [at for at, meanings in self.uncertain.items() if meanings[0] in PRICES]
        has = {*self.fields.values()}
        needs = {
            "order_id": "order_id" in has,
            "status": "status" in has or "default_status" in options,
            "product": "product" in has,
            "price": self.prices,
            "customer": has & {"customer", "email"},
            "quantity": "quantity" in {*has, *options} or not re.search(_QUANTITY, str(self.bare)),
        }
        self.missing += [name for name in needs if not needs[name] and name not in self.missing]

    def _take(self, options: Mapping[str, str]) -> None:
        for name in sorted(options.keys() & {*TEXT_FIELDS, *MEANINGS}):
            is_list = name in SUMMED and options[name] not in self.cells
            for heading in filter(None, options[name].split(",") if is_list else [options[name]]):
                same = [at for at, cell in enumerate(self.cells) if cell == heading]
                if found := same or self._free([heading], is_text=True):
                    self.fields |= dict.fromkeys(found if name in SUMMED else found[:1], name)
                else:
                    self.missing.append(name)

    def _free(self, headings: list[str], *, is_text: bool = False) -> list[int]:
        """The columns that have one of these headings, and no field yet.

        What a heading adds in brackets can change an amount, as "(total)" does, but not a text.
        """
        spellings = [self.bare, self._short] if is_text else [self.bare]
        wanted = [(own, _bare(heading)) for own in spellings for heading in headings]
        found = (at for own, heading in wanted for at, each in enumerate(own) if each == heading)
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
    """'Unit Price (USD)' is 'unitprice'."""
    unit = rf"[(\[] *(?:in )?(?:{KNOWN_CURRENCY.pattern}|each) *[)\]]"
    text = re.sub(unit, "", plain(heading), flags=re.IGNORECASE)
    return re.sub(r"[\W_]", "", text.casefold().replace("%", "percent"))
