"""Orders from a table with a row per line item. Customers and products are inferred from them."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from bulkheads import BulkheadsError
from orders import money
from orders.importing.amounts import MEANINGS, Bill, Line, bill
from orders.importing.layouts import TEXT_FIELDS, Layout
from orders.importing.lines import STATUSES, Lines, status_word
from orders.importing.meanings import question, settle
from orders.importing.sheet import read_sheet
from orders.importing.shop import UNNAMED_METHOD, Row, Shop, broken
from orders.importing.spelling import plain
from orders.rules import costing
from orders.tables import Item, Payment, order_key

_OPTIONS = ["dates", "decimal", "default_status", "encoding", "sheet", "shop_currency"]
_OPTIONS += [*TEXT_FIELDS, *MEANINGS]
_OF_AN_ITEM = {"product", "product_id", "item_id", "variant", "quantity"}
_OF_AN_ORDER = set(TEXT_FIELDS) - _OF_AN_ITEM
_ADDRESS = ("address1", "address2", "city", "state", "country", "zip")
_UNPAID_ORDER = {"on-hold", "pending payment", "draft", "checkout-draft", "failed"}
_UNPAID = {"pending", "authorized", "voided", "expired", "unpaid"}


def read_table(path: Path, options: Mapping[str, str]) -> Shop:
    if unknown := options.keys() - _OPTIONS:
        known = ", ".join(_OPTIONS)
        raise BulkheadsError(f"There is no --option {min(unknown)}. There are: {known}.")
    try:
        default = status_word(options["default_status"]) if "default_status" in options else None
    except ValueError as error:
        raise BulkheadsError(f"--option default_status: {error}.") from None
    header, rows = read_sheet(path, options)
    lines = Lines(header, rows, options)
    if lines.faults:
        raise broken(path, *lines.faults)
    if len(currencies := money.currencies(lines.currencies)) > 1:
        raise broken(path, f"amounts: in {' and '.join(currencies)}. A shop has one currency")

    faults: list[str] = []
    orders, left_out = _group(lines.all, header.layout, faults)
    if faults or not orders:
        raise broken(path, *(faults or left_out or ["below the header: there are no orders"]))
    shop = Shop([], [], [], [], orders_only=True, currencies=set(currencies), notes=lines.notes)
    meanings = _meanings(path, lines, orders, options)
    for order in orders:
        try:
            shop.orders.append(_order_row(order, bill(order, meanings), header.layout, default))
        except ValueError as error:
            faults.append(f"row {order[0]['row']}: order {order[0]['order_id']} {error}")
    if faults:
        raise broken(path, *faults)
    _infer(shop, orders)
    ids = (row[name] for row in shop.orders for name in ("order_id", "user_id"))
    if odd := next(filter(re.compile(r"[1-9]\d{0,2}([ ,.]\d{3})+").fullmatch, ids), None):
        shop.notes.append(f"Ids such as {odd!r} are kept as written. Are they formatted numbers?")
    if left_out:
        shop.notes += [f"Orders left out: {len(left_out):,}.", *(f"- {x}." for x in left_out)]
    return shop


def _meanings(
    path: Path, lines: Lines, orders: list[list[Line]], options: Mapping[str, str]
) -> dict[int, str]:
    try:
        choices = settle(lines.header, orders, lines.meanings)
    except ValueError as error:
        raise broken(path, str(error)) from None
    if unsure := {lines.header.cells[at]: each for at, each in choices.items() if each[1:]}:
        raise broken(path, *(question(name, each, options) for name, each in unsure.items()))
    return {at: meaning for at, (meaning,) in choices.items() if meaning != "ignore"}


def _group(
    lines: list[Line], layout: Layout, faults: list[str]
) -> tuple[list[list[Line]], list[str]]:
    """The lines of each sound order, and the name of each other order with the reason."""
    orders: dict[str, list[Line]] = {}
    order: list[Line] = []
    for line in lines:
        if key := order_key(str(line.get("order_id", ""))):
            order = orders.setdefault(key, [])
        elif not order or line.keys() & _OF_AN_ORDER:  # under merged cells, only the item is given
            faults += line.get("faults", [f"row {line['row']}: it has no order id"])
            continue
        order.append(line)

    sound, left_out = [], []
    for order in orders.values():
        first, why = order[0], next((line["unsound"] for line in order if "unsound" in line), None)
        if not (why or layout.guests or any(line.keys() & {"customer", "email"} for line in order)):
            why = f"row {first['row']}: it has no customer"
        if why:
            left_out.append(f"order {first['order_id']}, {why}")
            continue
        faults += [fault for line in order for fault in line.get("faults", ())] or _merge(order)
        if "customer" not in first or (layout.guests and first["customer"] == "0"):  # 0 is a guest
            first["customer"] = str(first.get("email", "")).lower() or f"guest {first['order_id']}"
        sound.append(order)
    return sound, left_out


def _merge(order: list[Line]) -> Iterator[str]:
    """Put the order's own fields on its first line. Yields the faults."""
    first, *rest = order
    for line in rest:
        for name in line.keys() & _OF_AN_ORDER - {"order_id"}:
            one, other = first.setdefault(name, line[name]), line[name]
            if one != other and _bare(name, one) != _bare(name, other):
                differs = f"differs from row {first['row']}'s: {str(other)!r}, not {str(one)!r}"
                yield f"row {line['row']}: its {name} {differs}"
    # Some exports sum up an order in a row of its own, above its items.
    is_summed = rest[1:] and first.get("quantity") == sum(x.get("quantity", 1) for x in rest)
    for line in rest if is_summed else order:
        if "product" not in line:
            yield f"row {line['row']}: it has no product"


def _bare(name: str, value: Any) -> str:
    """'USA' and 'usa.' agree, as do two words for one status."""
    return str(STATUSES[value] if name == "status" else plain(value).lower().rstrip("."))


def _order_row(order: list[Line], bill: Bill, layout: Layout, default: str | None) -> Row:
    first, items = order[0], [line for line in order if "product" in line]
    word = "cancelled" if "cancelled_at" in first else first.get("status", default)
    if not (word := word or layout.default_status):
        raise ValueError("has no status. Give one with --option default_status=STATUS")
    is_unpaid = word in _UNPAID_ORDER or word in layout.unpaid
    return {
        "key": order_key(first["order_id"]),
        "order_id": first["order_id"],
        "user_id": first["customer"],
        "status": STATUSES[word],
        "ordered_at": first.get("ordered_at"),
        "address": _address(first),
        "items": [unit for units in map(_units, items, bill.prices, bill.costs) for unit in units],
        "payments": [] if is_unpaid else _payments(first, STATUSES[word], bill),
        "tracking_ids": [],
        "request": {},
    }


def _units(line: Line, price: int, cost: int) -> list[Item]:
    """Where the line's amounts do not divide evenly, its units differ by a cent."""
    name, variant = line["product"], line.get("variant")
    item = Item(
        item_id=line.get("item_id") or _made_id(f"item {name} {variant}"),
        product_id=line.get("product_id") or _made_id(f"product {name}"),
        name=name,
        options={"variant": variant} if variant else {},
        price_cents=0,
    )
    each = [1] * line.get("quantity", 1)
    units = list(zip(money.apportion(price, each), money.apportion(cost, each), strict=True))
    alike = {unit: costing(item | {"price_cents": unit[0]}, unit[1]) for unit in set(units)}
    return [alike[unit] for unit in units]


@lru_cache(maxsize=4096)
def _made_id(what: str) -> str:
    """An id that is the same in every import."""
    return f"{int(hashlib.sha256(what.lower().encode()).hexdigest(), 16) % 10**12:012}"


def _address(line: Line) -> dict[str, str]:
    address = {part: line.get(part, "") for part in _ADDRESS}
    if len(address["state"]) == 2:
        address["state"] = address["state"].upper()
    american = address["country"].upper() in ("US", "USA", "UNITED STATES")
    if american and re.fullmatch(r"\d{3,4}", address["zip"]):  # a spreadsheet dropped its zeros
        address["zip"] = address["zip"].zfill(5)
    return address


def _payments(line: Line, status: str, bill: Bill) -> list[Payment]:
    financial = line.get("financial_status", "").lower().replace("_", " ")
    if financial in _UNPAID:
        return []
    paid = max(bill.paid - bill.outstanding, 0) if financial == "partially paid" else bill.paid
    all_back = financial == "refunded" or (status == "cancelled" and not financial)
    refunded = (paid if all_back else 0) if bill.refunded is None else bill.refunded
    if refunded > paid:
        raise ValueError(f"has {money.as_number(refunded)} refunded, which is more than was paid")
    method_id = re.sub(r"\W+", "_", line.get("payment_method", UNNAMED_METHOD).lower())
    return [Payment(method_id=method_id, cents=cents) for cents in (paid, -refunded) if cents]


def _infer(shop: Shop, orders: list[list[Line]]) -> None:
    """A customer's latest order gives their address, and an item's latest sale its price."""
    customers, variants = {}, {}
    pairs = zip(shop.orders, orders, strict=True)
    for row, (first, *_) in sorted(pairs, key=lambda each: each[0]["ordered_at"] or date.min):
        user = row["user_id"]
        contact = {"name": first.get("customer_name", ""), "email": first.get("email", "")}
        customers[user] = {"id": user, **contact, "address": row["address"]}
        variants.update({item["item_id"]: item for item in row["items"]})
    shop.customers = list(customers.values())
    used = {(row["user_id"], each["method_id"]) for row in shop.orders for each in row["payments"]}
    for user, method_id in sorted(used):
        known = re.match("gift_card|credit_card|paypal", method_id)
        source = known[0] if known else "other"
        row = {"user_id": user, "id": method_id, "details": {"source": source}}
        shop.methods.append(row | {"balance_cents": 0 if source == "gift_card" else None})
    for id_, item in variants.items():
        row = {name: item[name] for name in ("product_id", "name", "options", "price_cents")}
        shop.variants.append({"id": id_, **row, "available": True})
