"""What this expert remembers of a customer: the kinds of product they buy."""

from collections.abc import Iterable
from typing import Any

from orders.tables import Order

_KEPT = 12


def remember(memory: dict[str, Any], orders: Iterable[Order]) -> None:
    """Note the products of the orders that the customer has just asked about."""
    seen = [item["name"] for order in orders if order.status != "cancelled" for item in order.items]
    known = buys(memory)
    if new := [name for name in list(dict.fromkeys(seen))[:_KEPT] if name not in known]:
        memory["buys"] = [*new, *known][:_KEPT]


def buys(memory: dict[str, Any]) -> list[str]:
    return list(memory.get("buys", []))
