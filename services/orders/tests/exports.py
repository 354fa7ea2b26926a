"""The sample shop as files to import, and the writes that move its orders' money."""

import copy
import json
from importlib.resources import files

from .steps import change, exchange, give_back

SAMPLE = json.loads((files("orders") / "sample.json").read_text())
KEYBOARD, HEADPHONES, LAMP = "#W1000001", "#W1000002", "#W1000004"
SWAPS = {
    "dearer keyboard": (KEYBOARD, "2000000101", "2000000102"),  # $5.00 more
    "cheaper lamp": (LAMP, "2000000301", "2000000302"),  # $11.50 less
    "cheaper headphones": (HEADPHONES, "2000000201", "2000000203"),  # $49.50 less
}


def swap(name, method):
    order, old, new = SWAPS[name]
    return (exchange if order == HEADPHONES else change)(order, [old], [new], method)


def return_all(method):
    return give_back(HEADPHONES, ["2000000201", "2000000401"], method)


def entry(method, amount):
    kind = "refund" if amount < 0 else "payment"
    return {"transaction_type": kind, "amount": abs(amount), "payment_method_id": method}


def export(balance=40, *, without=(), order=None, paid=(), status=None):
    """The sample's first customer, with one order's payments or status as given."""
    shop = copy.deepcopy(SAMPLE | {"users": SAMPLE["users"][:1], "orders": SAMPLE["orders"][:4]})
    shop["users"][0]["payment_methods"][0]["balance"] = balance
    shop["orders"] = [each for each in shop["orders"] if each["order_id"] not in without]
    for each in shop["orders"]:
        if each["order_id"] == order:
            each["payment_history"] = [entry(*payment) for payment in paid]
            each["status"] = status or each["status"]
    return shop


def table(*orders, customer="demo"):
    rows = ["order_id,customer,status,product,product_id,item_id,price,payment_method"]
    for order_id, status, method in orders:
        (order,) = (each for each in SAMPLE["orders"] if each["order_id"] == order_id)
        for item in order["items"]:
            described = [item[name] for name in ("name", "product_id", "item_id", "price")]
            rows.append(",".join(map(str, [order_id, customer, status, *described, method])))
    return "\n".join(rows)
