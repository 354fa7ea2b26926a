"""Reading the ledger: finding turns, and its routes."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, field_validator
from sqlalchemy import ColumnElement, select

from bulkheads.admin.costs import summarise
from bulkheads.admin.feedback import Rating
from bulkheads.admin.tables import LedgerRow
from bulkheads.orchestrator.conversation.events import FAULTS, WORST_FIRST
from bulkheads.server.access import Operator
from bulkheads.storage.database import Database

_Text = Annotated[str, Field(max_length=255, pattern=r"^[^\x00]*$")]


class Search(BaseModel):
    """A turn must match all that is given. Times are Unix times."""

    model_config = ConfigDict(allow_inf_nan=False)

    user: _Text = ""
    name: _Text = ""
    """Words that the user's id must hold, in any letter case."""
    thread: _Text = ""
    trace: _Text = ""
    expert: _Text = ""
    revision: _Text = ""
    """A trace's id and a revision may be given by their beginning."""
    status: _Text = ""
    feedback: Rating | None = None
    since: float = 0
    until: float | None = None
    limit: int = Field(default=20, ge=1, le=1000)

    @field_validator("status")
    @classmethod
    def _is_known(cls, status: str) -> str:
        if status not in ("", *WORST_FIRST):
            raise ValueError(f"A turn's status is one of: {', '.join(WORST_FIRST)}")
        return status

    def conditions(self) -> list[ColumnElement[bool]]:
        # The text of [expert, revision], as far as they are given.
        who = json.dumps([self.expert, self.revision])[:-2].removeprefix('[""')
        statuses = FAULTS if self.status == "failed" else [self.status]
        asked = [
            (True, LedgerRow.started_at >= self.since),
            (self.until is not None, LedgerRow.started_at < (self.until or 0)),
            (self.user, LedgerRow.user_id == self.user),
            *((True, LedgerRow.user_id.icontains(w, autoescape=True)) for w in self.name.split()),
            (self.thread, LedgerRow.thread_id == self.thread),
            (self.trace, LedgerRow.trace_id.startswith(self.trace, autoescape=True)),
            (self.expert or self.revision, LedgerRow.experts.contains(who, autoescape=True)),
            (self.status, LedgerRow.status.in_(statuses)),
            (self.feedback, LedgerRow.feedback == self.feedback),
        ]
        return [condition for is_given, condition in asked if is_given]


async def find_turns(database: Database, search: Search) -> list[LedgerRow]:
    """The latest that match, oldest first."""
    latest = select(LedgerRow).where(*search.conditions()).order_by(LedgerRow.started_at.desc())
    async with database.read() as db:
        return list(await db.scalars(latest.limit(search.limit)))[::-1]


def ledger_routes(database: Database) -> APIRouter:
    router = APIRouter(prefix="/ledger")

    @router.get("")
    async def turns(_: Operator, search: Annotated[Search, Query()]) -> list[dict[str, Any]]:
        """The latest turns that match, oldest first."""
        return [
            {"thread_id": row.thread_id, "user": row.user_id, "trace": row.trace, "cost": row.cost}
            | {"status": row.status, "feedback": row.feedback}
            for row in await find_turns(database, search)
        ]

    @router.get("/summary")
    async def summary(_: Operator, since: float = 0) -> dict[str, Any]:
        """Cost since a Unix time: in all, by expert, and by width (experts in a request)."""
        return await summarise(database, since)

    return router
