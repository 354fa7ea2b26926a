"""Putting the feed's pages into the read model."""

from dataclasses import dataclass

from sqlalchemy import delete, insert
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads import Database
from reports.feed import FeedOrder, Page
from reports.tables import Cursor, Item, Order

_UNKNOWN = "unknown"


@dataclass(frozen=True)
class Position:
    epoch: str = ""
    seq: int = 0
    as_of: float | None = None
    currency_sign: str = "$"


async def position(db: AsyncSession) -> Position:
    cursor = await db.get(Cursor, 1)
    if cursor is None:
        return Position()
    return Position(cursor.epoch, cursor.seq, cursor.as_of, cursor.currency_sign)


def is_another_history(start: Position, page: Page) -> bool:
    """Whether the feed no longer continues what was read, as after a restore of orders."""
    return page.epoch != start.epoch or page.head < start.seq


async def apply(database: Database, start: Position, page: Page, asked_at: float) -> bool:
    """Store the page that was read from `start`. Returns whether that was the end of the feed."""
    rebuild = is_another_history(start, page)
    sign = page.currency_sign
    if not (rebuild or page.entries or start.as_of is None or sign != start.currency_sign):
        return True
    async with database.write(lock="feed") as db:
        if await position(db) != start:
            return False  # another replica got there first, perhaps with newer orders
        if rebuild:
            await db.execute(delete(Item))
            await db.execute(delete(Order))
            await db.merge(Cursor(id=1, epoch=page.epoch, seq=0, as_of=None))
            return False
        await _upsert(db, {entry.order.order_id: entry.order for entry in page.entries})
        seq = page.entries[-1].seq if page.entries else start.seq
        as_of = start.as_of if page.more else asked_at
        await db.merge(Cursor(id=1, epoch=page.epoch, seq=seq, as_of=as_of, currency_sign=sign))
    return not page.more


async def _upsert(db: AsyncSession, orders: dict[str, FeedOrder]) -> None:
    rows = [
        {
            "order_id": order.order_id,
            "user_id": order.user_id,
            "status": order.status,
            "state": order.state or _UNKNOWN,
            "month": f"{order.ordered_at:%Y-%m}" if order.ordered_at else _UNKNOWN,
            "cents": sum(item.price_cents for item in order.items),
        }
        for order in orders.values()
    ]
    items = [
        {"order_id": order.order_id, "position": n, "name": item.name, "cents": item.price_cents}
        for order in orders.values()
        for n, item in enumerate(order.items)
    ]
    for table, values in ((Order, rows), (Item, items)):
        await db.execute(delete(table).where(table.order_id.in_(orders)))
        if values:
            await db.execute(insert(table), values)
