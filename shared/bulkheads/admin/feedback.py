"""Users' thumbs on their own turns. There is no comment, since the ledger holds no words."""

import json
from collections import Counter
from typing import Annotated, Literal

from fastapi import APIRouter, Body, HTTPException, Path
from pydantic import BaseModel
from sqlalchemy import func, select, update

from bulkheads.admin.tables import LedgerRow
from bulkheads.identity.tokens import UserId
from bulkheads.server.access import Operator
from bulkheads.server.app import SignedIn
from bulkheads.storage.database import Database

Rating = Literal["up", "down"]


class Thumbs(BaseModel):
    """Of the turns in which one revision of one expert took part."""

    expert: str
    revision: str
    up: int
    down: int


class Feedback:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def give(self, user: str, trace: str, rating: Rating | None) -> bool:
        """False unless that is a turn of the user's own."""
        own = update(LedgerRow).filter_by(trace_id=trace, user_id=user).values(feedback=rating)
        async with self._database.write() as db:
            return await db.scalar(own.returning(LedgerRow.trace_id)) is not None

    async def given(self, user: str, thread: str) -> dict[str, str | None]:
        own = select(LedgerRow.trace_id, LedgerRow.feedback).filter_by(user_id=user)
        own = own.where(LedgerRow.thread_id == thread, LedgerRow.feedback.is_not(None))
        async with self._database.read() as db:
            return {row.trace_id: row.feedback for row in await db.execute(own)}

    async def counts(self, since: float) -> list[Thumbs]:
        alike = LedgerRow.experts, LedgerRow.feedback
        rated = select(*alike, func.count()).group_by(*alike)
        rated = rated.where(LedgerRow.feedback.in_(["up", "down"]), LedgerRow.started_at >= since)
        counts: dict[tuple[str, str], Counter[str | None]] = {}
        async with self._database.read() as db:
            for experts, rating, count in await db.execute(rated):
                for expert, revision in json.loads(experts or "[]"):
                    counts.setdefault((expert, revision), Counter())[rating] += count
        return [
            Thumbs(expert=expert, revision=revision, up=each["up"], down=each["down"])
            for (expert, revision), each in sorted(counts.items())
        ]


def feedback_routes(feedback: Feedback) -> APIRouter:
    router = APIRouter()

    @router.post("/feedback/{trace}")
    async def give(
        trace: Annotated[str, Path(pattern="^[0-9a-f]{32}$")],
        caller: SignedIn,
        rating: Annotated[Rating | None, Body(embed=True)] = None,
    ) -> dict[str, str | None]:
        """Rate one's own turn, by its `trace.id`. A later rating replaces it; null removes it."""
        if not await feedback.give(caller.user, trace, rating):
            raise HTTPException(404, "You have no turn with that trace id.")
        return {"trace": trace, "rating": rating}

    @router.get("/feedback")
    async def given(thread: UserId, caller: SignedIn) -> dict[str, str | None]:
        """One's own ratings in a thread, by trace id."""
        return await feedback.given(caller.user, thread)

    @router.get("/ledger/feedback")
    async def counts(_: Operator, since: float = 0) -> list[Thumbs]:
        return await feedback.counts(since)

    return router
