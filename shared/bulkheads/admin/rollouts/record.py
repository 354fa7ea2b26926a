"""Each expert's latest rollout, in the database that all replicas share."""

import time
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import delete, func, select

from bulkheads.admin.rollouts.stages import on_candidate
from bulkheads.admin.rollouts.verdict import Verdict
from bulkheads.admin.tables import RolloutRow, RolloutUser
from bulkheads.manifest import RolloutPlan, Stage
from bulkheads.storage.database import Database

NOTICE_SECONDS = 1.0
"""How long a replica may take to notice a new rollout. No traffic moves until all have."""


class Figures(BaseModel):
    calls: int = 0
    errors: int = 0
    typical_ms: float | None = None


class Evidence(BaseModel):
    """What one stage has shown."""

    verdict: Verdict
    stable: Figures = Figures()
    candidate: Figures = Figures()
    differences: dict[str, int] = {}
    """How often the two revisions answered one read differently, by operation and kind."""


class Event(Evidence):
    """How a stage ended, and what it had shown by then."""

    stage: Stage
    action: Literal["promoted", "forced", "rolled_back", "aborted", "finished"]
    by: str | None
    """The operator; None for an automatic rollback."""
    at: float = Field(default_factory=time.time)


class Rollout(BaseModel):
    id: str
    expert: str
    url: str
    revision: str
    stable_revision: str
    operations: dict[str, Literal["read", "write"]]
    """Those that both revisions have."""
    plan: RolloutPlan
    stage: Stage
    state: Literal["running", "rolled_back", "aborted", "finished"] = "running"
    reason: str | None = None
    """Why it was rolled back or aborted."""
    started_by: str
    started_at: float = Field(default_factory=time.time)
    history: list[Event] = []


class Rollouts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._none_until: dict[str, float] = {}

    async def latest(self, expert: str) -> Rollout | None:
        async with self._database.read() as db:
            row = await db.get(RolloutRow, expert)
            return Rollout.model_validate(row.record) if row else None

    async def every_latest(
        self,
    ) -> list[Rollout]:
        async with self._database.read() as db:
            records = await db.scalars(select(RolloutRow.record).order_by(RolloutRow.expert))
            return [Rollout.model_validate(record) for record in records]

    async def in_effect(self, expert: str) -> Rollout | None:
        """A running rollout is read for each call, so that no replica sends a user a stage back."""
        asked_at = time.monotonic()
        if asked_at < self._none_until.get(expert, 0):
            return None
        rollout = await self.latest(expert)
        if rollout is None or rollout.state != "running":
            self._none_until[expert] = asked_at + NOTICE_SECONDS
            return None
        return rollout if time.time() >= rollout.started_at + NOTICE_SECONDS else None

    async def replace(self, old: Rollout | None, new: Rollout) -> bool:
        """Store `new`, unless someone has changed the rollout since `old` was read."""
        async with self._database.write(lock=f"rollout {new.expert}") as db:
            row = await db.get(RolloutRow, new.expert)
            if (Rollout.model_validate(row.record) if row else None) != old:
                return False
            await db.merge(RolloutRow(expert=new.expert, record=new.model_dump(mode="json")))
            if old and (new.state != "running" or new.id != old.id):
                await db.execute(delete(RolloutUser).where(RolloutUser.rollout_id == old.id))
        return True

    async def is_moved(self, rollout: Rollout, user: str) -> bool:
        """Whether the stage gives this user to the candidate, by their number on arrival."""
        if rollout.stage in ("shadow", 100):
            return rollout.stage == 100
        async with self._database.read() as db:
            known = await db.get(RolloutUser, (rollout.id, user))
            number = known.number if known else None
        if number is None:
            number = await self._enrol(rollout, user)
        return on_candidate(rollout.id, number, rollout.stage)

    async def _enrol(self, rollout: Rollout, user: str) -> int:
        async with self._database.write(lock=f"rollout {rollout.expert}") as db:
            if known := await db.get(RolloutUser, (rollout.id, user)):
                return known.number
            last = select(func.max(RolloutUser.number)).where(RolloutUser.rollout_id == rollout.id)
            number = (await db.scalar(last) or 0) + 1
            db.add(RolloutUser(rollout_id=rollout.id, user_id=user, number=number))
            return number
