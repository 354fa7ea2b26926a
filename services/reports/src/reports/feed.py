"""The orders expert's change feed, as this service reads it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import date

from pydantic import BaseModel

from bulkheads import BulkheadsError, Fleet

_PAGE = 1_000


class FeedItem(BaseModel):
    name: str
    price_cents: int


class FeedOrder(BaseModel):
    order_id: str
    user_id: str
    status: str
    state: str | None = None
    ordered_at: date | None = None
    items: list[FeedItem]


class Entry(BaseModel):
    seq: int
    order: FeedOrder


class Page(BaseModel):
    epoch: str
    entries: list[Entry]
    head: int
    more: bool
    currency_sign: str = "$"


Feed = Callable[[int], Awaitable[Page]]
"""The page after a sequence number, or `BulkheadsError`."""


@asynccontextmanager
async def open_feed() -> AsyncIterator[Feed]:
    fleet = await asyncio.to_thread(Fleet, "reports")  # it reads manifests and a key

    async def read(after: int) -> Page:
        nonlocal fleet
        result = await fleet.call("orders", "read_feed", after=after, limit=_PAGE)
        if result.status != "ok":
            # Begin afresh, or an open breaker would keep reports stale after orders is back.
            # With one call at a time, there is no crowd for a breaker to hold off.
            spent, fleet = fleet, await asyncio.to_thread(Fleet, "reports")
            await spent.aclose()
            raise BulkheadsError(f"{result.status}: {result.answer}")
        return Page.model_validate(result.data)

    try:
        yield read
    finally:
        await fleet.aclose()
