"""Each expert's latest rollout, in the database that all replicas share."""

import time
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import delete, func, select, update

from bulkheads.admin.rollouts.stages import on_candidate
from bulkheads.admin.rollouts.tables import (
    Comparison,
    Difference,
    Example,
    Rewording,
    RolloutRow,
    RolloutUser,
)
from bulkheads.admin.rollouts.verdict import Verdict
from bulkheads.contract import Task
from bulkheads.manifest import RolloutPlan, Stage
from bulkheads.storage.database import Database

NOTICE_SECONDS = 1.0
"""How long a replica may take to notice a new rollout. No traffic moves until all have."""
INSTRUCTIONS = "instructions"
"""The operation that all tasks in words count as."""


def operation_of(task: Task) -> str:
    return task.operation or INSTRUCTIONS


class Figures(BaseModel):
    calls: int = 0
    errors: int = 0
    typical_ms: float | None = None
    users: int = 0
    slow: int = 0
    refusals: int = 0
    questions: int = 0
    empty: int = 0
    rejected: int = 0
    abandoned: int = 0
    tokens: int = 0
    estimated: bool = False
    """Whether the usage of some call was an estimate."""


class Judgement(BaseModel):
    """Of the pairs of answers to tasks in words, over all stages, and what the judge has spent."""

    pairs: int
    read: int
    lost: int
    won: int
    model_calls: int
    tokens: int
    estimated: bool = False


class TrialScore(BaseModel):
    """How many cases there were, and in how many each revision met the expectations."""

    cases: int
    stable: int
    candidate: int
    as_throwaway: list[str] = []
    """The ids of the cases that could not go as copies, and ran as a user who owns nothing."""


class Change(BaseModel, frozen=True):
    """Words of stable's that the candidate has replaced, and the words around them."""

    before: str = ""
    old: str
    new: str
    after: str = ""


class Diff(BaseModel):
    changes: list[Change] = []
    hidden: int = 0
    """How many other changes there are, which too few users have met for them to be shown."""


class Evidence(BaseModel):
    """What one stage has shown."""

    verdict: Verdict
    stable: Figures = Figures()
    candidate: Figures = Figures()
    differences: dict[str, int] = {}
    """How often the two revisions have answered one task differently, by operation and part."""
    unaccepted: list[str] = []
    """Those of the differences that hold the stage."""
    unsettled: list[str] = []
    """The kinds that have just been met, and for which the revisions are being asked again."""
    diffs: dict[str, Diff] = {}
    """For each kind of difference in words or figures, what has changed alike for several users."""
    uncompared: list[str] = []
    """The operations that stay on stable because they have never been compared."""
    held_back: list[str] = []
    """The operations that stay on stable because of a difference."""
    noise: list[str] = []
    """The parts in which the stable revision differs from itself too."""
    judge: Judgement | None = None


class Event(Evidence):
    """How a stage ended, and what it had shown by then."""

    stage: Stage
    action: Literal["promoted", "forced", "rolled_back", "aborted", "finished"]
    by: str | None
    """The operator, or `--auto`; None where the orchestrator had no choice."""
    at: float = Field(default_factory=time.time)


class Place(BaseModel):
    """The rollout and the stage that an operator means, so that a stale page changes no other."""

    id: str | None = None
    stage: Stage | None = None


class Rollout(BaseModel):
    id: str
    expert: str
    url: str
    revision: str
    stable_revision: str
    operations: dict[str, Literal["read", "write"]]
    """Those that both revisions have."""
    jobs: list[str] = []
    plan: RolloutPlan
    stage: Stage
    state: Literal["running", "rolled_back", "aborted", "finished"] = "running"
    reason: str | None = None
    """Why it was rolled back or aborted."""
    started_by: str
    started_at: float = Field(default_factory=time.time)
    history: list[Event] = []
    auto: bool = False
    accepted: dict[str, str] = {}
    """Who has accepted each kind of difference."""
    trial: TrialScore | None = None

    @property
    def place(self) -> Place:
        return Place(id=self.id, stage=self.stage)

    @property
    def uncopied_operations(self) -> list[str]:
        """Jobs and a wrapped graph take no copies, so they move with the stage alone."""
        return [*self.operations, INSTRUCTIONS] if is_wrapped(self.operations) else self.jobs

    @property
    def due_at(self) -> float | None:
        """From when it moves on by itself, if its stage has passed."""
        if not self.auto or self.stage == 100 or self.state != "running":
            return None
        return (self.history[-1].at if self.history else self.started_at) + self.plan.stage_seconds

    def is_candidate(self, revision: str | None) -> bool:
        return revision == self.revision != self.stable_revision


def is_wrapped(operations: Iterable[str]) -> bool:
    return set(operations) == {"ask", "run_tools"}


class Rollouts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._none_until: dict[str, float] = {}

    async def latest(self, expert: str) -> Rollout | None:
        async with self._database.read() as db:
            row = await db.get(RolloutRow, expert)
            return Rollout.model_validate(row.record) if row else None

    async def every_latest(self) -> list[Rollout]:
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
            is_over = old and (new.state != "running" or new.id != old.id)
            for table in (RolloutUser, Comparison, Rewording) if is_over else ():
                await db.execute(delete(table).filter_by(rollout_id=old and old.id))
            for findings in (Difference, Example) if old and new.id != old.id else ():
                await db.execute(delete(findings).filter_by(rollout_id=old and old.id))
        return True

    async def is_moved(self, rollout: Rollout, user: str) -> bool:
        """Whether the stage gives this user to the candidate, by their number on arrival."""
        if rollout.stage in ("shadow", 100):
            return rollout.stage == 100
        return on_candidate(rollout.id, (await self.user(rollout, user)).number, rollout.stage)

    async def user(self, rollout: Rollout, user: str) -> RolloutUser:
        """A new user gets the next number."""
        async with self._database.read() as db:
            if known := await db.get(RolloutUser, (rollout.id, user)):
                return known
        async with self._database.write(lock=f"rollout {rollout.expert}") as db:
            if known := await db.get(RolloutUser, (rollout.id, user)):
                return known
            last = select(func.max(RolloutUser.number)).where(RolloutUser.rollout_id == rollout.id)
            number = (await db.scalar(last) or 0) + 1
            db.add(new := RolloutUser(rollout_id=rollout.id, user_id=user, number=number))
        return new

    async def is_new_to(self, rollout: Rollout, user: RolloutUser, side: str) -> bool:
        """True once for each user, side and stage, on whichever replica."""
        column, stage = f"counted_on_{side}", str(rollout.stage)
        if getattr(user, column) == stage:
            return False
        own = update(RolloutUser).filter_by(rollout_id=rollout.id, user_id=user.user_id)
        marking = own.where(getattr(RolloutUser, column).is_distinct_from(stage))
        async with self._database.write() as db:
            return bool(
                await db.scalar(marking.values({column: stage}).returning(RolloutUser.user_id))
            )
