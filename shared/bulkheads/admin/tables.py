"""The tables of the ledger and of rollouts. The orchestrator's migrations create them."""

from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from bulkheads.orchestrator.tables import Base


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
