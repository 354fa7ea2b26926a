"""Every order as a row, read in batches, so that a large shop can be told how far it has come."""

from collections.abc import Callable
from decimal import Decimal
from typing import Annotated

from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads import Refused
from reports.export import Cells
from reports.tables import Order

Month = Annotated[str, Field(pattern=r"^\d{4}-\d{2}$", examples=["2030-01"])]
LEDGER_HEADER = ["order", "month", "status", "state", "amount"]

_BATCH = 500
_MOST_ORDERS = 20_000
"""Their file fits the `data_bytes` of the manifest."""


async def ledger_rows(
    db: AsyncSession, month: str | None, progress: Callable[[str], object]
) -> list[Cells]:
    wanted = [Order.month == month] if month else []
    total = await db.scalar(select(func.count()).select_from(Order).where(*wanted)) or 0
    if total > _MOST_ORDERS:
        advice = "" if month else " Export one month at a time."
        raise Refused(f"That is {total:,} orders, and a file holds {_MOST_ORDERS:,}.{advice}")
    columns = Order.order_id, Order.month, Order.status, Order.state, Order.cents
    found = await db.stream(select(*columns).where(*wanted).order_by(Order.order_id))
    rows: list[Cells] = []
    async for batch in found.partitions(_BATCH):
        rows += [(*texts, Decimal(cents).scaleb(-2)) for *texts, cents in batch]
        progress(f"{len(rows):,} of {total:,} orders read")
    return rows
