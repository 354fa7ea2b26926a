"""Sums of item prices, by group."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from sqlalchemy import Select, distinct, func, select
from sqlalchemy.ext.asyncio import AsyncSession

from reports.tables import Item, Order

Group = Literal["status", "product", "state", "month"]


@dataclass(frozen=True)
class Row:
    key: str
    orders: int
    amount: Decimal


async def totals(db: AsyncSession, group_by: Group, *, user: str | None) -> list[Row]:
    """One user's, or with None the shop's. Months come in order, other groups largest first."""
    query: Select[Any, Any, Any]
    if group_by == "product":
        query = select(Item.name, func.count(distinct(Item.order_id)), func.sum(Item.cents))
        query = query.join(Order, Order.order_id == Item.order_id).group_by(Item.name)
    else:
        key = getattr(Order, group_by)
        query = select(key, func.count(), func.sum(Order.cents)).group_by(key)
    if user is not None:
        query = query.where(Order.user_id == user)
    found = await db.execute(query)
    rows = [Row(key, orders, Decimal(cents).scaleb(-2)) for key, orders, cents in found]
    return sorted(rows, key=lambda row: (0 if group_by == "month" else -row.amount, row.key))
