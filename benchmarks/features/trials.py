"""One use of each feature. A trial makes its input, times the use, and then checks the outcome."""

import base64
import csv
import hashlib
import io
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from openpyxl import load_workbook

from benchmarks.features import inputs, script
from benchmarks.features.interfaces import ByCommand, Interface, Json, OverHttp
from benchmarks.features.shop import AG_UI, COMMAND, FLEET, LANGGRAPH, WAITING, Shop, credit
from benchmarks.fleet import check_ok
from tests.fleets import task


async def timed(use: Awaitable[Json]) -> tuple[float, Json]:
    began = time.perf_counter()
    result = await use
    seconds = time.perf_counter() - began
    check_ok({"results": [result]})
    return seconds, result


async def read_back(shop: Shop, order: inputs.Order) -> Json:
    read = task("orders", "get_order", order_id=order.id)
    _, result = await timed(shop.interfaces[FLEET].call(order.customer, "customer", read))
    return result["data"]


def content_of(result: Json) -> bytes:
    return base64.b64decode(result["data"]["file"]["base64"])


async def read(shop: Shop, way: Interface) -> float:
    user = shop.any_customer()
    seconds, result = await timed(way.call(user, "customer", task("orders", "list_orders")))
    listed = sorted(each["order_id"] for each in result["data"]["orders"])
    assert listed == sorted(order.id for order in shop.orders[user]), result
    return seconds


async def write(shop: Shop, way: Interface) -> float:
    order = shop.orders[shop.untouched_customer()][0]
    items = sorted(f"i{number}" for number in order.products)
    arguments = {"order_id": order.id, "item_ids": items, "payment_method_id": "original_payment"}
    returning = task("orders", "return_items", **arguments)
    seconds, _ = await timed(way.call(order.customer, "customer", returning))
    assert (stored := await read_back(shop, order))["return_items"] == items, stored
    return seconds


async def in_words(shop: Shop, way: Interface) -> float:
    user = shop.any_customer()
    seconds, result = await timed(way.ask(user, "orders", script.LATEST_ORDER))
    assert any(order.id in result["answer"] for order in shop.orders[user]), result
    return seconds


async def job(shop: Shop, way: Interface) -> float:
    ledger = task("reports", "export_ledger")
    seconds, result = await timed(way.call(shop.new_staff(), "staff", ledger))
    rows = csv.DictReader(io.StringIO(content_of(result).decode("utf-8-sig")))
    known = sorted(order.id for orders in shop.orders.values() for order in orders)
    assert sorted(row["order"] for row in rows) == known, result["answer"]
    return seconds


async def approver(shop: Shop, way: Interface) -> float:
    order = shop.orders[shop.untouched_customer()][0]
    use = way.call_with_approver(order.customer, credit(order), shop.new_staff())
    seconds, _ = await timed(use)
    payments = (await read_back(shop, order))["payment_history"]
    refunds = [each["amount"] for each in payments if each["transaction_type"] == "refund"]
    assert refunds == [35], payments
    return seconds


async def file(shop: Shop, way: Interface) -> float:
    path, content = (
        shop.new_path(script.PHOTO),
        shop.chance.randbytes(inputs.FILE_BYTES * shop.scale),
    )
    path.write_bytes(content)
    seconds, result = await timed(way.send_file(shop.any_customer(), path))
    assert result["answer"] == hashlib.sha256(content).hexdigest(), result
    return seconds


async def search(shop: Shop, way: Interface) -> float:
    name = shop.chance.choice(shop.articles)
    question = task("knowledge_base", "search", query=f"What should I know about the {name}?")
    seconds, result = await timed(way.call(shop.any_customer(), "customer", question))
    sources = [each["source"] for each in result["data"]["passages"]]
    assert f"{name}.md" in sources, result
    assert result["data"]["method"] == "meaning", result
    return seconds


async def export(shop: Shop, way: Interface) -> float:
    report = task("reports", "sales_summary", group_by="product", export="xlsx")
    seconds, result = await timed(way.call(shop.new_staff(), "staff", report))
    _, *rows = load_workbook(io.BytesIO(content_of(result))).worksheets[0].values
    sold = {n for orders in shop.orders.values() for order in orders for n in order.products}
    assert sorted(row[0] for row in rows) == sorted(f"Product {n}" for n in sold), result["answer"]
    return seconds


async def opening(shop: Shop, way: OverHttp) -> float:
    way.sign_in(shop.talker)
    began = time.perf_counter()
    texts = await way.open(shop.thread)
    seconds = time.perf_counter() - began
    shown = list(dict.fromkeys(re.findall(r"#W\d+", " ".join(texts))))
    asked = [order.id for order in shop.orders[shop.talker]]
    assert len(shown) >= inputs.TURNS, texts
    assert shown == asked[-len(shown) :], texts
    return seconds


async def import_orders(shop: Shop, way: ByCommand) -> float:
    orders = inputs.write_orders(path := shop.new_path("orders.csv"), shop.scale, shop.chance)
    began = time.perf_counter()
    summary = way.load("orders", path)
    seconds = time.perf_counter() - began
    assert f"Orders: {sum(map(len, orders.values())):,} new." in summary, summary
    last = [*orders.values()][-1][-1]
    assert len((await read_back(shop, last))["items"]) == len(last.products)
    await shop.catch_up()
    return seconds


@dataclass(frozen=True)
class Feature:
    usual: str
    """Its input in the usual shop."""
    trial: Callable[[Shop, Any], Awaitable[float]]
    interfaces: tuple[str, ...] = (AG_UI, LANGGRAPH, FLEET, COMMAND)


_ORDERS = f"{inputs.CUSTOMERS * inputs.ORDERS_EACH:,} orders"
FEATURES = {
    "read": Feature(f"a list of {inputs.ORDERS_EACH} orders", read),
    "write": Feature(f"a return of {inputs.ITEMS} items", write),
    "task in words": Feature(f"an agent reads {inputs.ORDERS_EACH} orders", in_words),
    "job": Feature(f"a ledger of {_ORDERS}", job),
    "approver": Feature(f"an inbox of {WAITING}", approver),
    "file": Feature(f"{inputs.FILE_BYTES // 1000} kB", file),
    "search": Feature(f"{inputs.ARTICLES} articles", search),
    "export": Feature(f"a workbook of {inputs.PRODUCTS} products", export),
    "opening": Feature(f"a conversation of {inputs.TURNS} turns", opening, (AG_UI, LANGGRAPH)),
    "import": Feature(f"a table of {_ORDERS}", import_orders, (COMMAND,)),  # last: the shop grows
}
