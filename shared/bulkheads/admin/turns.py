"""Reading the ledger: finding turns, and its routes."""

from collections.abc import Collection
from typing import Annotated, Any

from fastapi import APIRouter, Query
from sqlalchemy import select

from bulkheads.admin.costs import summarise
from bulkheads.admin.search import Search
from bulkheads.admin.tables import LedgerRow
from bulkheads.admin.turned_away import TurnedAwayCounts
from bulkheads.server.access import Operator
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database

_Searched = Annotated[Search, Query()]


async def find_turns(database: Database, search: Search) -> list[LedgerRow]:
    """The latest that match, oldest first."""
    found = select(LedgerRow).where(*search.when(LedgerRow.started_at), *search.of_turns())
    latest = found.order_by(LedgerRow.started_at.desc()).limit(search.limit)
    async with database.read() as db:
        return list(await db.scalars(latest))[::-1]


def ledger_routes(
    database: Database, turned_away: TurnedAwayCounts, experts: Collection[str]
) -> APIRouter:
    router = APIRouter(prefix="/ledger")

    @router.get("")
    async def turns(_: Operator, search: _Searched) -> list[dict[str, Any]]:
        """The latest turns that match, oldest first."""
        return [
            {"thread_id": row.thread_id, "user": row.user_id, "trace": row.trace, "cost": row.cost}
            | {"status": row.status, "causes": row.causes or [], "feedback": row.feedback}
            for row in await find_turns(database, search)
        ]

    @router.get("/summary")
    async def summary(_: Operator, search: _Searched) -> dict[str, Any]:
        """The cost of all turns that match: in all, by expert, and by width (experts in a turn)."""
        return await summarise(database, search.since, search.until, search.of_turns())

    @router.get("/turned-away")
    async def refused(_: Operator, search: _Searched) -> list[dict[str, Any]]:
        """The requests that match and never became turns, by user and cause."""
        return await turned_away.find(search)

    @router.get("/experts")
    async def choices(_: Operator) -> list[str]:
        """The names that take part in new turns."""
        return [*sorted(experts), ORCHESTRATOR]

    return router
