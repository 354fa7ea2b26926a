"""How each write asks for a missing argument when no model is set, and the choices it offers."""

from functools import partial
from typing import Any

from bulkheads import Call, Refused
from orders import account, names, rules, words
from orders.tables import Order, Status

Known = dict[str, Any]
Asked = tuple[str, list[tuple[str, str]]]
"""A question, and the value and words of each choice."""


async def _which_order(status: Status, call: Call, known: Known) -> Asked:
    orders = [each for each in await account.own_orders(call) if each.status == status]
    if not orders:
        raise Refused(f"That needs a {status} order, and you have none.")
    return "Which order?", [(o.order_id, f"{o.order_id}: {words.products(o)}") for o in orders]


async def _which_items(status: Status, call: Call, known: Known) -> Asked:
    order = await _order(status, call, known)
    choices = [(each["item_id"], words.items([each])) for each in order.items]
    return "Which items? Name them all, since this can be done only once.", choices


async def _which_variants(status: Status, call: Call, known: Known) -> Asked:
    order, choices = await _order(status, call, known), []
    for place in rules.find_items(order, known["item_ids"]):
        old = order.items[place]
        choices += [
            (each.id, words.priced(each))
            for each in await account.product_variants(call, old["product_id"])
            if each.available and each.id != old["item_id"]
        ]
    if not choices:
        raise Refused("No other variant of that is in stock.")
    return "Which would you like instead? Name one for each item.", list(dict.fromkeys(choices))


async def _which_method(call: Call, known: Known) -> Asked:
    methods = await account.own_methods(call)
    return "Which payment method?", [(each, names.method(methods, each)) for each in methods]


async def _refund_where(call: Call, known: Known) -> Asked:
    order, methods = await _order("delivered", call, known), await account.own_methods(call)
    paid = rules.paid_by(order.payments)
    choices = [
        (each, names.method(methods, each) + (", as originally paid" if paid[each] > 0 else ""))
        for each in rules.refundable_to(order, methods)
    ]
    if not choices:
        raise Refused(f"None of your payment methods can take a refund for {order.order_id}.")
    return "Where should the refund go?", choices


async def _order(status: Status, call: Call, known: Known) -> Order:
    order = await account.own_order(call, known["order_id"])
    action = "be returned or exchanged" if status == "delivered" else "have its items changed"
    rules.require_status(order, status, action)
    return order


def _swap(status: Status) -> dict[str, Any]:
    return {
        "order_id": partial(_which_order, status),
        "item_ids": partial(_which_items, status),
        "new_item_ids": partial(_which_variants, status),
        "payment_method_id": _which_method,
    }


CANCEL_ORDER: dict[str, Any] = {"order_id": partial(_which_order, "pending")}
RETURN_ITEMS: dict[str, Any] = {
    "order_id": partial(_which_order, "delivered"),
    "item_ids": partial(_which_items, "delivered"),
    "payment_method_id": _refund_where,
}
EXCHANGE_ITEMS = _swap("delivered")
CHANGE_ITEMS = _swap("pending")
CHANGE_PAYMENT = CANCEL_ORDER | {"payment_method_id": _which_method}
GOODWILL_CREDIT = {"order_id": partial(_which_order, "delivered")}
