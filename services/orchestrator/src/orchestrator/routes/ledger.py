"""Real traffic's traces and cost, for operators."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from sqlalchemy import select

from bulkheads.contract import Usage
from orchestrator.routes.access import Operator
from orchestrator.service import database
from orchestrator.tables import LedgerRow

router = APIRouter(prefix="/ledger")


@router.get("")
async def turns(
    _: Operator, thread: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 20
) -> list[dict[str, Any]]:
    """The latest turns, oldest first."""
    latest = select(LedgerRow).order_by(LedgerRow.started_at.desc()).limit(limit)
    async with database.read() as db:
        rows = await db.scalars(latest.where(LedgerRow.thread_id == thread) if thread else latest)
        return [
            {"thread_id": row.thread_id, "user": row.user_id, "trace": row.trace, "cost": row.cost}
            for row in rows
        ][::-1]


@router.get("/summary")
async def summary(_: Operator, since: float = 0) -> dict[str, Any]:
    """Cost since a Unix time: in all, by expert, and by width (experts in a request)."""
    total = _Sum()
    by_expert: dict[str, _Sum] = {}
    by_width: dict[int, _Sum] = {}
    rows = select(LedgerRow.width, LedgerRow.cost).where(LedgerRow.started_at >= since)
    async with database.read() as db:
        async for width, cost in await db.stream(rows.execution_options(yield_per=500)):
            total.add(cost)
            by_width.setdefault(width, _Sum()).add(cost)
            for expert, usage in cost["by_expert"].items():
                by_expert.setdefault(expert, _Sum()).add(usage)
    return {
        "turns": total.turns,
        "total": total.json(),
        "by_expert": {expert: each.json() for expert, each in sorted(by_expert.items())},
        "by_width": {str(width): each.json() for width, each in sorted(by_width.items())},
    }


class _Sum:
    def __init__(self) -> None:
        self.turns = 0
        self._usage = Usage()

    def add(self, usage: dict[str, Any]) -> None:
        self.turns += 1
        self._usage += Usage.model_validate(usage)

    def json(self) -> dict[str, Any]:
        return {"turns": self.turns} | self._usage.model_dump()
