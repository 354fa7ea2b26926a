"""The change feed: each order once, at the place of its latest change."""

import json
from collections import Counter
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from orders.money import sign
from orders.tables import Currency, Feed, Order

_MOST_ENTRIES = 1000
_PAGE_BYTES = 190_000
_MOST_NAMES = 50  # even at the longest that an import allows, this many fit a page


async def take_numbers(db: AsyncSession, count: int) -> range:
    """The next numbers. The counter stays locked until commit, so none commits out of order."""
    taken = await db.execute(update(Feed).values(head=Feed.head + count).returning(Feed.head))
    head = taken.scalar_one()
    return range(head - count + 1, head + 1)


async def read_page(db: AsyncSession, after: int, limit: int) -> dict[str, Any]:
    query = select(Order).where(Order.seq > after).order_by(Order.seq)
    entries, room = [], _PAGE_BYTES
    for order in await db.scalars(query.limit(min(limit, _MOST_ENTRIES))):
        entry = _entry(order)
        room -= _size(entry)
        if room < 0:
            break
        entries.append(entry)
        after = order.seq
    # Read last, so that a change that commits meanwhile shows as `more`.
    epoch, head = (await db.execute(select(Feed.epoch, Feed.head))).one()
    page = {"epoch": epoch, "entries": entries, "head": head, "more": after < head}
    return page | {"currency_sign": sign(await db.scalar(select(Currency.name)))}


def _entry(order: Order) -> dict[str, Any]:
    body: dict[str, Any] = {
        "order_id": order.order_id,
        "user_id": order.user_id,
        "status": order.status,
        "state": order.address["state"],
        "ordered_at": order.ordered_at and order.ordered_at.isoformat(),
        "items": [{"name": i["name"], "price_cents": i["price_cents"]} for i in order.items],
    }
    entry = {"seq": order.seq, "order": body}
    # An order too large for a page gets one line a product, then one line for its lesser products.
    for most in (None, _MOST_NAMES):
        if _size(entry) > _PAGE_BYTES:
            body["items"] = _summed(body["items"], most)
    return entry


def _summed(items: list[dict[str, Any]], most: int | None) -> list[dict[str, Any]]:
    by_name: Counter[str] = Counter()
    for item in items:
        by_name[item["name"]] += item["price_cents"]
    lines = by_name.most_common(most)
    if len(lines) < len(by_name):
        lines.append(("Other items", by_name.total() - sum(cents for _, cents in lines)))
    return [{"name": name, "price_cents": cents} for name, cents in lines]


def _size(entry: dict[str, Any]) -> int:
    """At its widest: with spaces, with escapes, and with the separator that follows it."""
    return len(json.dumps(entry)) + 2
