"""The tables of rollouts. The orchestrator's migrations create them."""

import time
from typing import Any

from sqlalchemy import JSON, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from bulkheads.orchestrator.tables import Base

_OPEN_SECONDS = 180


class RolloutRow(Base):
    """An expert's latest rollout."""

    __tablename__ = "rollouts"

    expert: Mapped[str] = mapped_column(primary_key=True)
    record: Mapped[dict[str, Any]]


class RolloutUser(Base):
    """The order in which users came to a running rollout. It decides when each is moved."""

    __tablename__ = "rollout_users"
    __table_args__ = (UniqueConstraint("rollout_id", "number"),)

    rollout_id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(primary_key=True)
    number: Mapped[int]
    counted_on_stable: Mapped[str | None]
    counted_on_candidate: Mapped[str | None]
    """The latest stage at which they were counted among that revision's users."""


class Comparison(Base):
    """An operation for which the two revisions' answers to one task have been compared."""

    __tablename__ = "rollout_comparisons"

    rollout_id: Mapped[str] = mapped_column(primary_key=True)
    operation: Mapped[str] = mapped_column(primary_key=True)


class Difference(Base):
    """How often one part of an operation's result was not the same on both revisions, and why."""

    __tablename__ = "rollout_differences"

    rollout_id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    differed: Mapped[int] = mapped_column(default=0)
    """The candidate kept to its answer, and stable to another."""
    slipped: Mapped[int] = mapped_column(default=0)
    """The candidate's was the odd one out, but it did not repeat it."""
    wavered: Mapped[int] = mapped_column(default=0)
    """One of stable's own answers was the odd one out."""
    noise: Mapped[int] = mapped_column(default=0)
    """No answer was the odd one out, as with a clock."""
    met_at: Mapped[float] = mapped_column(default=time.time)

    @property
    def is_open(self) -> bool:
        """Whether it has just been met, and the revisions are still being asked again."""
        is_counted = self.differed or self.slipped or self.wavered or self.noise
        return not is_counted and time.time() < self.met_at + _OPEN_SECONDS

    @property
    def is_real(self) -> bool:
        """By chance alone, stable is the odd one out about eight times as often, or more.

        One that could never be looked into is left to a person.
        """
        if self.wavered:
            return self.differed >= max(3, self.wavered / 2)
        # Stable's crashes are not compared, so the candidate's chance ones are left to the rates.
        is_erratic = self.slipped >= 6 and not self.kind.endswith("failed")
        return bool(self.differed) or is_erratic or not (self.slipped or self.noise or self.is_open)

    @property
    def is_unsteady(self) -> bool:
        """Whether stable differs from itself here, and the candidate does no more than that."""
        return bool(self.wavered or self.noise) and not self.is_real

    @property
    def is_certain(self) -> bool:
        return self.differed >= 3 and not self.wavered

    @property
    def is_noise(self) -> bool:
        """Whether it is known to be new on each call."""
        return self.noise >= 3 and not (self.differed or self.slipped or self.wavered)


class Rewording(Base):
    """A change of words. Only its hashes are stored until several users have met it."""

    __tablename__ = "rollout_rewordings"

    rollout_id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str] = mapped_column(primary_key=True)
    change: Mapped[str] = mapped_column(primary_key=True)
    """A hash of the words that went and came."""
    context: Mapped[str] = mapped_column(primary_key=True)
    """A hash of the words around them. Each change also has a row without those."""
    users: Mapped[list[list[str]]] = mapped_column(JSON)
    """For the first users who met it: their number, and a hash of what they had read."""
    words: Mapped[dict[str, Any] | None]


class Example(Base):
    """A task and its two answers. It is a user's data, so it is kept only on request, briefly."""

    __tablename__ = "rollout_examples"

    id: Mapped[str] = mapped_column(primary_key=True)
    rollout_id: Mapped[str]
    kind: Mapped[str]
    user_id: Mapped[str]
    pair: Mapped[dict[str, Any]]
    expires_at: Mapped[float]
