"""What a table's amounts say that an order cost. All amounts are in cents."""

from collections import defaultdict
from typing import Any, NamedTuple

from orders.money import apportion

Line = dict[Any, Any]
"""One row: its text by field, its amounts by column, and its number under "row"."""

PRICES = {
    "price": "one unit before discounts",
    "unit_total": "one unit after discounts",
    "line_subtotal": "all of the row's units before discounts",
    "line_total": "all of the row's units after discounts",
}
OF_AN_ORDER = {
    "discount": "taken off the order",
    "discount_percent": "taken off the order, where 10 is 10%",
    "discount_fraction": "taken off the order, where 0.1 is 10%",
    "shipping": "the shipping of the order",
    "shipping_discount": "taken off the shipping of the order",
    "tax": "tax added to the order",
    "paid": "all that was charged for the order",
    "refunded": "all that was refunded for the order",
}
_OF_A_ROW = {f"line_{name}": text.replace("order", "row") for name, text in OF_AN_ORDER.items()}
OF_AN_ORDER |= {
    "total_discount": "the sum of the order's discounts, with those of its rows",
    "subtotal": "the order's items after all discounts",
    "outstanding": "not yet paid",
}
MEANINGS = PRICES | OF_AN_ORDER | _OF_A_ROW | {"ignore": "counted elsewhere, or not needed"}
SUMMED = MEANINGS.keys() - {*PRICES, "paid"}
"""Several columns may have one of these meanings."""


class Bill(NamedTuple):
    prices: tuple[int, ...]
    costs: tuple[int, ...]
    """For each row with an item, what was paid for all of its units."""
    paid: int
    refunded: int | None
    outstanding: int


def bill(order: list[Line], meanings: dict[int, str]) -> Bill:
    """An order's own amount may stand on one of its rows or on all, and counts once."""
    items = [line for line in order if "product" in line]
    whole: dict[str, Any] = defaultdict(int)
    rows: list[dict[str, Any]] = [defaultdict(int, units=x.get("quantity", 1)) for x in items]
    for at, meaning in meanings.items():
        if meaning in OF_AN_ORDER and any(at in line for line in order):
            whole[meaning] += sum({line[at] for line in order if at in line})
        for row, line in zip(rows, items, strict=True):
            if at in line and meaning not in OF_AN_ORDER:
                row[meaning] += line[at]
                if meaning in _OF_A_ROW and not meaning.startswith("line_discount"):
                    whole[meaning.removeprefix("line_")] += line[at]

    has_shipping, has_list_prices = "shipping" in whole, any(map(_listed, rows))
    shipping, tax = max(whole["shipping"] - whole["shipping_discount"], 0), max(whole["tax"], 0)
    prices, reduced, nets = zip(*(_row(row, whole) for row in rows), strict=True)
    goods = min(sum(nets), sum(reduced) - whole["discount"], sum(prices) - whole["total_discount"])
    if "subtotal" in whole:
        goods = min(whole["subtotal"], sum(nets), whole.get("paid", sum(nets)))
    elif "paid" in whole:
        charged = (whole["paid"] - shipping, whole["paid"] - shipping - tax)
        # Where no shipping can hide in it, the total shows that the rows include the discount.
        if (has_shipping or not has_list_prices) and sum(nets) in charged and goods not in charged:
            goods = sum(nets)
        goods = min(goods, charged[0])
    costs = apportion(round(max(goods, 0)), nets)
    paid = round(whole.get("paid", sum(costs) + shipping + tax))
    refunded = round(whole["refunded"]) if "refunded" in whole else None
    return Bill(prices, tuple(costs), paid, refunded, round(max(whole["outstanding"], 0)))


def _listed(row: dict[str, Any]) -> Any:
    return row["price"] * row["units"] if "price" in row else row.get("line_subtotal")


def _row(row: dict[str, Any], whole: dict[str, Any]) -> tuple[int, int, int]:
    """The price of a row's units, that less its own discounts, and what they cost at most."""
    total = row["unit_total"] * row["units"] if "unit_total" in row else None
    total, price = row.get("line_total", total), _listed(row)
    price = ((total or 0) if price is None else price) if row["units"] else 0
    # A rate is in hundredths, like every amount.
    percent = whole["discount_percent"] + row["line_discount_percent"]
    percent += 100 * (whole["discount_fraction"] + row["line_discount_fraction"])
    reduced = round(price - row["line_discount"] - round(price * percent / 10_000))
    return round(price), reduced, max(reduced if total is None else min(reduced, round(total)), 0)
