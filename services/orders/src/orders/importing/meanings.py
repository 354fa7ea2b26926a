"""Giving each column of money one meaning, or asking the user for it."""

import re
import shlex
from collections.abc import Mapping

from orders.importing.amounts import MEANINGS, OF_AN_ORDER, Bill, Line, bill
from orders.importing.layouts import OURS, Header
from orders.importing.spelling import currency, is_number

Choices = dict[int, list[str]]
"""What each column may mean."""

_MONEY = re.compile("price|total|amount|cost|discount|coupon|promo|tax|vat$|shipping$|refund|paid")
_ANY_MEANING = ["discount", "line_discount", "shipping", "line_shipping", "line_shipping_discount"]
_ANY_MEANING += ["tax", "line_tax", "paid", "refunded", "line_refunded"]
_MAYBE_A_RATE = ["discount", "line_discount", "discount_fraction", "line_discount_fraction"]


def candidates(header: Header, at: int, texts: set[str]) -> list[str]:
    """What a column with these cells may mean. Nothing, if it holds no money."""
    known = [header.fields[at]] if at in header.fields else header.uncertain.get(at, [])
    numbers = {text for text in texts if is_number(text.removesuffix("%"))}
    amounts = {text for text in numbers if re.search("[1-9]", text)}
    if not known:
        is_money = any(re.search(r"[.,]\d\d$", text) or currency(text) for text in amounts)
        is_money = is_money or bool(amounts and _MONEY.search(header.bare[at]))
        return _ANY_MEANING if is_money and numbers == texts else []
    if at in header.prices or (texts and (at in header.named or known[0] in ("paid", "refunded"))):
        return known
    if not amounts:  # it holds only zeros, or the names of carriers or coupons
        return known[:1] if at in header.fields and texts and numbers == texts else []
    if all(text.endswith("%") for text in amounts) and not known[0].endswith("percent"):
        return [f"{each}_percent" for each in known if each in ("discount", "line_discount")]
    if header.bare[at] == "discount" and all(re.match(r"0?[.,]", text) for text in amounts):
        return [] if "paid" in header.fields.values() else _MAYBE_A_RATE  # 0.2 may be 20%
    return known


def settle(header: Header, orders: list[list[Line]], given: Choices) -> Choices:
    """Narrow each column down to one meaning, unless the choice matters to some order."""
    choices = {at: _possible(header, orders, at, each) for at, each in given.items()}
    _doubt_line_totals(header, choices)
    # Totals come first, since the other columns matter more where a total is left out.
    for at, meanings in sorted(choices.items(), key=lambda each: "ignore" not in each[1]):
        if meanings[1:] and (at in header.fields or at in header.uncertain):
            others = {other: each[0] for other, each in choices.items() if other != at}
            if meanings[-1] == "ignore" and all(_repeats(at, x, bill(x, others)) for x in orders):
                choices[at] = ["ignore"]
            elif all(len({bill(x, others | {at: m}) for m in meanings}) == 1 for x in orders):
                choices[at] = meanings[:1]
    return choices


def question(heading: str, meanings: list[str], options: Mapping[str, str]) -> str:
    text = f"column {heading}: its meaning is not certain. Give one of these:"
    for name in dict.fromkeys([*meanings, "ignore"]):
        headings = shlex.quote(f"{options[name]},{heading}" if options.get(name) else heading)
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
    if is_ours and first.startswith("discount") and any(0 in each for each in values):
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


def _repeats(at: int, order: list[Line], known: Bill) -> bool:
    """Whether a column only repeats the rows' amounts, or their sum, or the order's total."""
    own = tuple(line.get(at) for line in order if "product" in line)
    sums = [{sum(known.prices)}, {sum(known.costs)}, {known.paid}]
    return own in (known.prices, known.costs) or {x[at] for x in order if at in x} in sums
