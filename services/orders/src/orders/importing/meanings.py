"""Giving each column of money one meaning, or asking the user for it."""

import re
import shlex
from collections.abc import Mapping

from orders.importing.amounts import MEANINGS, OF_AN_ORDER, SUMMED, Bill, Line, bill
from orders.importing.layouts import OURS, Header
from orders.importing.spelling import currency, is_number

Choices = dict[int, list[str]]
"""What each column may mean."""

_KINDS = {
    "discount": "discount|coupon|promo|voucher",
    "shipping": "ship|postage|delivery",
    "tax": "tax|vat$",
    "refunded": "refund",
}
_MONEY = re.compile(
    "price|total|amount|cost|paid|discount|coupon|promo|tax|refund|(vat|shipping|postage|fee)$"
)


def candidates(header: Header, at: int, texts: set[str]) -> list[str]:
    """What a column with these cells may mean. Nothing, if it holds no money."""
    known = [header.fields[at]] if at in header.fields else header.uncertain.get(at, [])
    numbers = {text for text in texts if is_number(text.removesuffix("%"))}
    amounts = {text for text in numbers if re.search("[1-9]", text)}
    if not known and amounts and header.cells[at]:
        looks_so = any(re.search(r"[.,]\d\d$", text) or currency(text) for text in amounts)
        if _MONEY.search(header.bare[at]) or (looks_so and numbers == texts):
            known = _likely(header.bare[at])
    if at in header.prices or not known:
        return known
    if not amounts:  # it holds only zeros, or the names of carriers or coupons
        is_needed = at in header.named or known[0] in ("paid", "refunded")
        return (
            known[:1] if texts and at in header.fields and (is_needed or numbers == texts) else []
        )
    if all(text.endswith("%") for text in amounts):
        rates = dict.fromkeys(f"{name.removesuffix('_percent')}_percent" for name in known)
        return [name for name in rates if name in MEANINGS]
    is_rate = header.bare[at] in ("discount", "discountpercent") and at not in header.named
    if is_rate and all(re.match(r"0?[.,]", text) for text in amounts):  # 0.2 may be 20%
        rates_too = [known[0], f"line_{known[0]}", "discount_fraction", "line_discount_fraction"]
        return [] if "paid" in header.fields.values() else rates_too
    return known


def _likely(heading: str) -> list[str]:
    """What an unknown heading may mean. It counts for nothing until the user has chosen."""
    kinds = [kind for kind, words in _KINDS.items() if re.search(words, heading)]
    is_open = not kinds or "total" in heading
    return ["ignore", *(name for name in MEANINGS if is_open or any(x in name for x in kinds))]


def settle(header: Header, orders: list[list[Line]], given: Choices) -> Choices:
    """Narrow each column down to one meaning, unless the choice matters to some order."""
    known = [at for at in given if at in header.fields or at in header.uncertain]
    choices = given | {at: _possible(header, orders, at, given[at]) for at in known}
    _doubt_line_totals(header, choices)
    _doubt_duplicates(header, choices)
    # Totals come first, since the other columns matter more where a total is left out.
    for at in sorted(known, key=lambda at: not _is_total(choices[at])):
        if (meanings := choices[at])[1:]:
            others = {other: each[0] for other, each in choices.items() if other != at}
            if _is_total(meanings) and all(_repeats(at, x, bill(x, others)) for x in orders):
                choices[at] = ["ignore"]
            elif all(len({bill(x, others | {at: m}) for m in meanings}) == 1 for x in orders):
                choices[at] = meanings[:1]
    return choices


def question(heading: str, meanings: list[str], options: Mapping[str, str]) -> str:
    text = f"column {heading}: its meaning is not certain. Give one of these:"
    for name in [*(each for each in meanings if each != "ignore"), "ignore"]:
        if not (taken := options.get(name)) or name in SUMMED:
            headings = shlex.quote(f"{taken},{heading}" if taken else heading)
            text += f"\n  --option {name}={headings} if it is {MEANINGS[name]}"
    return text


def _possible(header: Header, orders: list[list[Line]], at: int, meanings: list[str]) -> list[str]:
    """An amount that differs between the rows of an order cannot be that order's."""
    first, own = meanings[0], "line_" + meanings[0].removeprefix("total_")
    values = [{line[at] for line in order if at in line} for order in orders]
    is_ours = header.layout is OURS and at not in header.named
    if first in OF_AN_ORDER and any(len(each - {0}) > 1 for each in values):
        if meanings[1:]:
            return [each for each in meanings if each not in OF_AN_ORDER]
        if is_ours and first not in ("paid", "refunded"):
            return [own]
        how = f". If each row has its own, give --option {own}=HEADING" if own in MEANINGS else ""
        raise ValueError(f"column {header.cells[at]}: it differs between an order's rows{how}")
    if is_ours and first.startswith("discount") and any(0 in x and any(x) for x in values):
        return [*dict.fromkeys([first, own, *meanings])]  # a row that says 0 may mean its own
    return meanings


def _doubt_line_totals(header: Header, choices: Choices) -> None:
    """With no price beside them, only `paid` can show whether they include a discount."""
    firsts = {at: each[0] for at, each in choices.items()}
    discounts = [at for at, x in firsts.items() if "discount" in x and "shipping" not in x]
    if discounts and not {"price", "line_subtotal"} & {*firsts.values()}:
        if header.prices[0] in header.named or header.layout.complete:
            choices.update({at: ["ignore"] for at in discounts})
        elif "paid" not in firsts.values():
            heading = header.cells[header.prices[0]]
            raise ValueError(question(heading, ["line_total", "line_subtotal"], {}))


def _doubt_duplicates(header: Header, choices: Choices) -> None:
    """Two columns of tax, say, may add up or may state one amount twice."""
    for kind in _KINDS:
        alike = [
            at for at, each in choices.items() if each[0].removeprefix("line_").startswith(kind)
        ]
        is_declared = all(at in header.fields and "percent" not in choices[at][0] for at in alike)
        if alike[1:] and not is_declared:
            for at in set(alike) - header.named:
                choices[at] = [*choices[at], "ignore"]


def _is_total(meanings: list[str]) -> bool:
    return meanings[0] in ("paid", "line_paid", "subtotal", "ignore")


def _repeats(at: int, order: list[Line], known: Bill) -> bool:
    """Whether a column only repeats the rows' amounts, or their sum, or the order's total."""
    own = tuple(line.get(at) for line in order if "product" in line)
    sums = [{sum(known.prices)}, {sum(known.costs)}, {known.paid}]
    return own in (known.prices, known.costs) or {x[at] for x in order if at in x} in sums
