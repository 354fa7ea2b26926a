"""Finding each column's field or meanings, by `layouts.toml` and the user's options."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orders.importing.amounts import MEANINGS, PRICES
from orders.importing.spelling import KNOWN_CURRENCY, is_number, plain

KNOWN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@dataclass
class Layout:
    marks: Collection[str] = ()
    text: dict[str, list[str]] = field(default_factory=dict)
    amounts: dict[str, list[str]] = field(default_factory=dict)
    complete: bool = False
    guests: bool = False
    default_status: str | None = None
    unpaid: Collection[str] = ()


_LAYOUTS = [*(Layout(**each) for each in KNOWN["layouts"].values()), Layout()]


class Header:
    """A row of cells, read as the table's header. A column is known by its place."""

    def __init__(self, cells: list[str], options: Mapping[str, str]) -> None:
        self.cells, self.bare = cells, list(map(_bare, cells))
        self.layout = layout = next(each for each in _LAYOUTS if all(map(self._find, each.marks)))
        self.text: dict[str, int] = {}
        self.amounts: dict[int, list[str]] = {}
        self.missing: list[str] = []
        self._take(options)
        self.named = {*self.text.values(), *self.amounts}
        for name, patterns in (KNOWN["text"] | layout.text).items():
            found = [at for each in patterns for at in self._find(each) if at not in self.named]
            if found and name not in options:
                self.text[name] = found[0]
        self._match(layout.amounts, options)
        self.declared = set(self.amounts)
        if not layout.complete:
            # A column of tax, say, is not replaced by another, since a table may well have two.
            single = {k: v for k, v in options.items() if not v or k in (*PRICES, "paid")}
            self._match(KNOWN["amounts"] | ({} if layout.marks else {".+": []}), single)
        self.prices = [at for at, each in self.amounts.items() if each and {*each} <= PRICES.keys()]
        has = {
            "order_id": "order_id" in self.text,
            "status": "status" in self.text or "default_status" in options,
            "product": "product" in self.text,
            "price": bool(self.prices),
            "customer": "customer" in self.text or "email" in self.text,
        }
        self.missing += [name for name in has if not has[name] and name not in self.missing]

    def meanings(self, at: int, texts: set[str]) -> list[str]:
        """What a column of amounts may mean, given the kind of cell that it holds."""
        meanings = self.amounts[at]
        numbers = {text for text in texts if is_number(text.removesuffix("%"))}
        amounts = {text for text in numbers if re.search("[1-9]", text)}
        if not meanings:  # an unknown heading counts if its cells look like money
            is_money = any(re.search(r"[.,]\d", x) or KNOWN_CURRENCY.search(x) for x in amounts)
            return ["unknown"] if is_money and numbers == texts else []
        if meanings == ["ignore"] or not (texts or at in self.prices):
            return []
        if at in self.named or at in self.prices or meanings[0] in ("paid", "refunded"):
            return meanings
        if not amounts:  # it holds only zeros, or the names of carriers or coupons
            return meanings[:1] if at in self.declared and numbers == texts else []
        if all(text.endswith("%") for text in amounts):
            is_discount = meanings[0] in ("discount", "line_discount", "discount_percent")
            return ["discount_percent", "line_discount_percent"] if is_discount else []
        if meanings[0].startswith("discount") and all(re.match(r"0?[.,]", x) for x in amounts):
            return [*meanings, "discount_fraction", "line_discount_fraction"]
        return meanings

    def _take(self, options: Mapping[str, str]) -> None:
        """Amounts of one meaning add up, so their option may list several headings."""
        for name in sorted(options.keys() & {*KNOWN["text"], *MEANINGS}):
            is_one = name not in MEANINGS or _bare(options[name]) in self.bare
            for heading in filter(None, [options[name]] if is_one else options[name].split(",")):
                same = [at for at, cell in enumerate(self.cells) if cell == heading]
                if not (found := same or self._find(_bare(heading))):
                    self.missing.append(name)
                elif name in MEANINGS:
                    self.amounts[found[0]] = [name]
                else:
                    self.text[name] = found[0]

    def _match(self, amounts: dict[str, list[str]], replaced: Collection[str]) -> None:
        for pattern, meanings in amounts.items():
            for at in set(self._find(pattern)) - {*self.text.values(), *self.amounts}:
                self.amounts[at] = ["ignore"] if meanings and meanings[0] in replaced else meanings

    def _find(self, pattern: str) -> list[int]:
        matches = re.compile(pattern).fullmatch
        return [at for at, heading in enumerate(self.bare) if matches(heading)]


def _bare(heading: str) -> str:
    """'Unit Price (USD)' is 'unitprice', but brackets that change the meaning stay."""
    text = plain(heading).casefold().replace("%", "percent")
    unit = r"[(\[](?![^)\]]*(percent|tax|refund|billing|shipping)).*[)\]]"
    return re.sub(r"[\W_]", "", re.sub(unit, "", text))
