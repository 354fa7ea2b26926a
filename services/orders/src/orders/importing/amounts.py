"""What a table's amounts say that an order cost. All amounts are in cents.

A reading gives each column of amounts one meaning. Where a table has several readings, those in
which its figures add up rule out the others. The rest must agree, or the user must choose.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product
from typing import Any, NamedTuple

from orders.money import apportion

Line = dict[Any, Any]
"""One row: its text by field, its amounts by column, and its number under "row"."""
Reading = dict[int, str]

_OF_AN_ORDER = {
    "discount": "taken off the order",
    "discount_percent": "taken off the order, where 10 is 10%",
    "discount_fraction": "taken off the order, where 0.1 is 10%",
    "shipping": "the shipping of the order",
    "shipping_discount": "taken off the shipping of the order",
    "tax": "tax added to the order",
    "paid": "all that was charged for the order",
    "refunded": "all that was refunded for the order",
}
MEANINGS = {f"line_{name}": text.replace("order", "row") for name, text in _OF_AN_ORDER.items()}
_OF_AN_ORDER |= {
    "total_discount": "the sum of the order's discounts, with those of its rows",
    "subtotal": "the order's items after all discounts",
    "outstanding": "not yet paid",
}
PRICES = {
    "price": "one unit before discounts",
    "unit_total": "one unit after discounts",
    "line_subtotal": "all of the row's units before discounts",
    "line_total": "all of the row's units after discounts",
}
MEANINGS |= _OF_AN_ORDER | PRICES
MEANINGS |= {"unit_discount": "taken off each unit", "ignore": "counted elsewhere, or not needed"}

_SINGLE = (*PRICES, "paid")
_MOST_READINGS, _MOST_TRIALS = 5_000, 50_000


class Bill(NamedTuple):
    prices: list[int]
    costs: list[int]
    """For each row with an item, what was paid for all of its units."""
    paid: int
    refunded: int | None
    outstanding: int


class Uncertain(Exception):
    """Its argument gives the meanings that each column may still have."""


def bills(orders: list[list[Line]], meanings: dict[int, list[str]]) -> Iterator[Bill | str]:
    """Each order's bill, or why it has none."""
    every = (dict(zip(meanings, each, strict=True)) for each in product(*meanings.values()))
    tried = list(islice(every, _MOST_READINGS))
    if len(tried) == _MOST_READINGS:
        raise Uncertain(meanings)
    if not (readings := list(filter(_is_possible, tried))):
        raise Uncertain({at: [*x, "ignore"] for at, x in meanings.items() if x[0] in _SINGLE})
    ruled_out: set[int] = set()
    for order in orders[: _MOST_TRIALS // len(readings)] if readings[1:] else []:
        checks = [_bill(order, reading)[1] for reading in readings]
        fewest = min((each.count(False) for each in checks if any(each)), default=2)
        ruled_out.update(n for n, each in enumerate(checks) if each.count(False) > fewest)
    readings = [each for n, each in enumerate(readings) if n not in ruled_out] or readings
    for order in orders:
        found = [_bill(order, reading)[0] for reading in readings]
        if any(each != found[0] for each in found[1:]):
            deciding = [at for at in meanings if _decides(at, readings, found)] or meanings
            raise Uncertain({at: [*dict.fromkeys(x[at] for x in readings)] for at in deciding})
        yield found[0]


def _decides(at: int, readings: list[Reading], found: list[Bill | str]) -> bool:
    """Whether two readings that differ only in this column give different bills."""
    seen: dict[str, Bill | str] = {}
    pairs = zip(readings, found, strict=True)
    return any(seen.setdefault(str(reading | {at: ""}), bill) != bill for reading, bill in pairs)


def _is_possible(reading: Reading) -> bool:
    """Two columns of tax add up, but two columns cannot both be the price or the total."""
    single = [each.replace("line_paid", "paid") for each in reading.values()]
    return all(single.count(each) < 2 for each in _SINGLE)


def _bill(order: list[Line], reading: Reading) -> tuple[Bill | str, list[bool]]:
    """The bill, and whether the rows' totals and the order's total add up, where it has them."""
    whole: dict[str, Any] = defaultdict(int)
    rows = [{"units": line.get("quantity", 1)} for line in order]
    for at, meaning in reading.items():
        given = [(row, line[at]) for row, line in zip(rows, order, strict=True) if at in line]
        if given and meaning in _OF_AN_ORDER:
            if len(values := {value for _, value in given if value}) > 1:
                own_name = "line_discount" if meaning == "total_discount" else f"line_{meaning}"
                how = f". If each has its own, give --option {own_name}=HEADING"
                why = f"has rows whose {meaning} differs{how if own_name in MEANINGS else ''}"
                return why, [False] * 3  # worse than any reading whose figures do not add up
            whole[meaning] += sum(values)
        else:
            for row, value in given:
                row[meaning] = row.get(meaning, 0) + value
    rows = [row for row, line in zip(rows, order, strict=True) if "product" in line]
    for name in ("shipping", "shipping_discount", "tax", "paid", "refunded"):
        if own := [row[f"line_{name}"] for row in rows if f"line_{name}" in row]:
            whole[name] += sum(own)
    has_shipping = "shipping" in whole
    shipping = max(whole["shipping"] - whole["shipping_discount"], 0)
    tax = max(whole["tax"], 0)

    def is_near(cents: int, *others: int) -> bool:
        return any(abs(cents - each) <= len(rows) for each in others)

    prices, reduced, totals = zip(*(_row(row, whole) for row in rows), strict=True)
    nets = [max(min(each), 0) for each in zip(reduced, totals, strict=True)]
    goods, checks = sum(nets), []
    if any("price" in row or "line_subtotal" in row for row in rows):
        most = sum(prices) - whole["total_discount"]
        expected = min(sum(reduced) - whole["discount"], most)
        # The rows' totals may include the order's discount already.
        goods = min(goods, expected) if is_near(goods, expected) else goods - whole["discount"]
        goods = min(goods, most)
        if any(len(row.keys() & PRICES) > 1 for row in rows):
            listed = (row.get("line_subtotal", p) for row, p in zip(rows, prices, strict=True))
            adds_up = is_near(sum(totals), sum(reduced), expected)
            checks.append(adds_up and is_near(sum(listed), sum(prices)))
    if "subtotal" in whole:
        goods = min(whole["subtotal"], sum(nets), whole.get("paid", sum(nets)))
    elif "paid" in whole:
        charged = (whole["paid"] - shipping, whole["paid"] - shipping - tax)
        if has_shipping and sum(nets) in charged and goods not in charged:
            goods = sum(nets)  # the prices include the order's discount
        checks.append(is_near(goods, *charged))
        goods = min(goods, charged[0])
    costs = apportion(round(max(goods, 0)), nets)
    paid = round(whole.get("paid", sum(costs) + shipping + tax))
    refunded = round(whole["refunded"]) if "refunded" in whole else None
    return Bill(list(prices), costs, paid, refunded, round(max(whole["outstanding"], 0))), checks


def _row(row: dict[str, Any], whole: dict[str, Any]) -> tuple[int, int, int]:
    """The price of a row's units, that price less its discounts, and the row's stated total."""
    units = row["units"]
    price = row["price"] * units if "price" in row else row.get("line_subtotal")
    total = row.get("line_total", row["unit_total"] * units if "unit_total" in row else None)
    if price is None or not units:
        total = round(total or 0) if units else 0
        return total, total, total
    # A rate is in hundredths, like every amount.
    rate = whole["discount_percent"] + row.get("line_discount_percent", 0)
    rate += 100 * (whole["discount_fraction"] + row.get("line_discount_fraction", 0))
    off = row.get("line_discount", 0) + units * row.get("unit_discount", 0)
    reduced = round(price - off - round(price * rate / 10_000))
    return round(price), reduced, reduced if total is None else round(total)
