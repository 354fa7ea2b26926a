"""What the orchestrator must be able to trust, and so keeps out of its threads."""

from typing import Any, ClassVar

from sqlalchemy import JSON, Double, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, float: Double}


class Write(Base):
    """A proposal, from when an expert makes it until its fate is known."""

    __tablename__ = "writes"

    id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    thread_id: Mapped[str]
    turn_id: Mapped[str]
    task_key: Mapped[str]
    """The same for every repeat of the task that proposed it."""
    expert: Mapped[str]
    proposal: Mapped[dict[str, Any]]
    state: Mapped[str]
    """`pending`, then `sent`, perhaps `unknown`, and at last `closed`."""
    sends: Mapped[int] = mapped_column(default=0)
    raised_at: Mapped[float | None]
    approved_at: Mapped[float | None]
    result: Mapped[dict[str, Any] | None]
    notice: Mapped[str | None]
    """`warned` once its user knows that it is unknown; `due` when an operator has closed it."""


class LedgerRow(Base):
    """One turn's trace and cost, without a word of what was said."""

    __tablename__ = "ledger"

    trace_id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str]
    thread_id: Mapped[str] = mapped_column(index=True)
    started_at: Mapped[float] = mapped_column(index=True)
    width: Mapped[int]
    trace: Mapped[dict[str, Any]]
    cost: Mapped[dict[str, Any]]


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
