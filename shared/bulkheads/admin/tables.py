"""The ledger's tables. The orchestrator's migrations create them."""

from typing import Any

from sqlalchemy import JSON, String
from sqlalchemy.orm import Mapped, mapped_column

from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.tables import Base


class LedgerRow(Base):
    """One turn's trace and cost, without a word of what was said."""

    __tablename__ = "ledger"

    trace_id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    thread_id: Mapped[str] = mapped_column(index=True)
    started_at: Mapped[float] = mapped_column(index=True)
    width: Mapped[int]
    trace: Mapped[dict[str, Any]]
    cost: Mapped[dict[str, Any]]
    status: Mapped[str | None]
    experts: Mapped[str | None]
    """Each [expert, revision] that took part, as JSON text in which SQL can search."""
    feedback: Mapped[str | None] = mapped_column(index=True)
    causes: Mapped[list[dict[str, Any]] | None] = mapped_column(JSON)


class TurnedAwayRow(Base):
    """How many of a user's requests were refused in one minute for one cause, with no turn."""

    __tablename__ = "turned_away"

    minute: Mapped[float] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(primary_key=True)
    """It is empty where the user is not known."""
    code: Mapped[Cause] = mapped_column(String, primary_key=True)
    requests: Mapped[int]
