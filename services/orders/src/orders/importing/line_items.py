"""Orders from a table with a row per line item. Customers and products are inferred from them."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

from bulkheads import BulkheadsError
from orders.importing import columns
from orders.importing.lines import Line, read_table
from orders.importing.sheet import read_sheet
from orders.importing.shop import UNNAMED_METHOD, Row, Shop, broken
from orders.importing.spelling import plain
from orders.money import dollars
from orders.rules import total
from orders.tables import Item, Payment, order_key

_OPTIONS = ("dates", "decimal", "encoding", "sheet")
_ITEM_FIELDS = {"product", "product_id", "item_id", "variant", "quantity", "price"}
_ADDRESS = ("address1", "address2", "city", "state", "country", "zip")
_UNPAID = {"pending", "authorized", "voided", "expired", "unpaid"}


@dataclass(slots=True)
class _Order:
    row: int
    fields: dict[str, Any] = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)


def read_line_items(path: Path, options: Mapping[str, str]) -> Shop:
    headings = {name: value for name, value in options.items() if name not in _OPTIONS}
    if unknown := [name for name in headings if name not in columns.PLAIN]:
        known = ", ".join([*_OPTIONS, *columns.PLAIN])
        raise BulkheadsError(f"There is no --option {unknown[0]}. There are: {known}.")
    sheet = read_sheet(path, options.get("sheet"), options.get("encoding"), headings)
    table = read_table(path, sheet, options)

    faults: list[str] = []
    orders = _group(table.lines, faults)
    shopify = columns.is_shopify(sheet.header)
    rows = []
    for order in orders:
        try:
            rows.append((_order_row(order, shopify), order.fields))
        except ValueError as error:
            faults.append(f"row {order.row}: order {order.fields['order_id']} {error}")
    codes = {order.fields["currency"] for order in orders if "currency" in order.fields}
    signs = table.currencies
    if len(codes) > 1 or len(signs) > 1:
        faults.append(f"amounts: in {' and '.join(sorted(codes | signs))}. A shop has one currency")
    if faults:
        raise broken(path, *faults)

    shop = _infer(rows)
    if foreign := (codes | signs) - {"USD"}:
        shop.notes.append(f"Amounts in {min(foreign)} are not converted, and are shown with $.")
    read = sheet.columns.values()
    unread = [name for at, name in enumerate(sheet.header) if name and at not in read]
    if unread and not shopify:
        shop.notes.append(f"Columns not read: {', '.join(unread)}.")
    if table.skipped:
        more = " and more" if table.skipped[10:] else ""
        shop.notes.append(f"Rows with no item: {', '.join(map(str, table.skipped[:10]))}{more}.")
    return shop


def _group(lines: list[Line], faults: list[str]) -> list[_Order]:
    """An order's own fields may stand on any of its rows, or on all if they agree."""
    orders: dict[str, _Order] = {}
    order = None
    for line in lines:
        own = {name: value for name, value in line.values.items() if name not in _ITEM_FIELDS}
        if key := order_key(own.get("order_id", "")):
            order = orders.setdefault(key, _Order(line.row))
        elif own or order is None:  # with only an item, as under merged cells, it continues one
            faults.append(f"row {line.row}: it has no order id")
            continue
        for name, value in own.items():
            first = order.fields.setdefault(name, value)
            if first != value and name != "order_id" and _bare(first) != _bare(value):
                both = f"{str(value)!r}, not {str(first)!r}"
                faults.append(f"row {line.row}: its {name} differs from row {order.row}'s: {both}")
        order.items += [_item(line.values)] * line.values.get("quantity", 1)
    return list(orders.values())


def _bare(value: Any) -> str:
    """'USA', 'usa.' and the same in full-width letters agree."""
    return plain(value).lower().rstrip(".")


def _item(values: Mapping[str, Any]) -> Item:
    name, variant = values["product"], values.get("variant")
    return Item(
        item_id=values.get("item_id") or _made_id(f"item {name} {variant}"),
        product_id=values.get("product_id") or _made_id(f"product {name}"),
        name=name,
        options={"variant": variant} if variant else {},
        price_cents=values["price"],
    )


@lru_cache(maxsize=4096)
def _made_id(what: str) -> str:
    """The same in every import."""
    return f"{int(hashlib.sha256(what.lower().encode()).hexdigest(), 16) % 10**12:012}"


def _order_row(order: _Order, shopify: bool) -> Row:
    fields = order.fields
    user = fields.get("customer") or fields.get("email", "").lower()
    status = "cancelled" if "cancelled_at" in fields else fields.get("status")
    if shopify:  # a sale at a till has no email, and an unfulfilled order may have no status
        user, status = user or f"guest {fields['order_id']}", status or "pending"
    if not user or not status:
        raise ValueError(f"has no {'status' if user else 'customer'}")
    return {
        "key": order_key(fields["order_id"]),
        "order_id": fields["order_id"],
        "user_id": user,
        "status": status,
        "ordered_at": fields.get("ordered_at"),
        "address": _address(fields),
        "items": order.items,
        "payments": _payments(order, status),
        "tracking_ids": [],
        "request": {},
    }


def _address(fields: Mapping[str, Any]) -> dict[str, str]:
    address = {part: fields.get(part, "") for part in _ADDRESS}
    if len(address["state"]) == 2:
        address["state"] = address["state"].upper()
    american = address["country"].upper() in ("US", "USA", "UNITED STATES")
    if american and re.fullmatch(r"\d{3,4}", address["zip"]):  # a spreadsheet dropped its zeros
        address["zip"] = address["zip"].zfill(5)
    return address


def _payments(order: _Order, status: str) -> list[Payment]:
    fields = order.fields
    financial = fields.get("financial_status", "").lower()
    if financial in _UNPAID:
        return []
    paid = fields.get("paid", total(order.items))
    all_back = financial == "refunded" or (status == "cancelled" and not financial)
    refunded = fields.get("refunded", paid if all_back else 0)
    if refunded > paid:
        raise ValueError(f"has {dollars(refunded)} refunded, but only {dollars(paid)} paid")
    method_id = re.sub(r"\W+", "_", fields.get("payment_method", UNNAMED_METHOD).lower())
    return [Payment(method_id=method_id, cents=cents) for cents in (paid, -refunded) if cents]


def _infer(orders: list[tuple[Row, dict[str, Any]]]) -> Shop:
    """A customer's latest order gives their address, and an item's latest sale its price."""
    customers, methods, variants = {}, {}, {}
    for row, fields in sorted(orders, key=lambda each: each[0]["ordered_at"] or date.min):
        user = row["user_id"]
        customers[user] = {
            "id": user,
            "name": fields.get("customer_name", ""),
            "email": fields.get("email", ""),
            "address": row["address"],
        }
        for payment in row["payments"]:
            methods[user, payment["method_id"]] = _method_row(user, payment["method_id"])
        variants.update({item["item_id"]: item for item in row["items"]})
    return Shop(
        variants=[_variant_row(item) for item in variants.values()],
        customers=list(customers.values()),
        methods=list(methods.values()),
        orders=[row for row, _ in orders],
        orders_only=True,
    )


def _method_row(user: str, method_id: str) -> Row:
    known = (each for each in ("gift_card", "credit_card", "paypal") if method_id.startswith(each))
    source = next(known, "other")
    return {
        "user_id": user,
        "id": method_id,
        "details": {"source": source},
        "balance_cents": 0 if source == "gift_card" else None,
    }


def _variant_row(item: Item) -> Row:
    described = {name: value for name, value in item.items() if name != "item_id"}
    return {"id": item["item_id"], **described, "available": True}
