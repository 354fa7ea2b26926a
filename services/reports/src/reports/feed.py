"""The orders expert's change feed, as this service reads it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import date

from pydantic import BaseModel

from bulkheads import BulkheadsError, Fleet

_PAGE = 200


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


Feed = Callable[[int], Awaitable[Page]]
"""The page after a sequence number, or `BulkheadsError`."""


@asynccontextmanager
async def open_feed() -> AsyncIterator[Feed]:
    fleet = await asyncio.to_thread(Fleet, "reports")  # it reads manifests and a key

    async def read(after: int) -> Page:
        limit = _PAGE
        while True:
            result = await fleet.call("orders", "read_feed", after=after, limit=limit)
            if result.status != "ok":
                raise BulkheadsError(f"{result.status}: {result.answer}")
            if not result.data.get("cut"):
                return Page.model_validate(result.data)
            if limit == 1:
                raise BulkheadsError("One order exceeds data_bytes in orders' manifest. Raise it.")
            limit //= 2

    try:
        yield read
    finally:
        await fleet.aclose()
