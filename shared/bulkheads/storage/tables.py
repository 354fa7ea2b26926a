"""The tables that the kit keeps in every service's database."""

import time
from typing import Any, ClassVar

from sqlalchemy import JSON, ColumnElement, Double, and_
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

SILENT_SECONDS = 15
"""A job that has given no sign of life for so long has died with its process."""


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, float: Double}


class ThreadOwner(Base):
    __tablename__ = "bulkheads_threads"

    id: Mapped[str] = mapped_column(primary_key=True)
    owner: Mapped[str]
    used_at: Mapped[float | None] = mapped_column(index=True)
    """When its latest run began, to within a day."""


class Stored(Base):
    """A user's memory, when it was erased, or an expert's card."""

    __tablename__ = "store"

    prefix: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]] = mapped_column(JSON().with_variant(JSONB, "postgresql"))


class StoreItem(Base):
    """An item of the LangGraph store that an expert's tools and wrapped graph are given."""

    __tablename__ = "bulkheads_items"

    namespace: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
    created_at: Mapped[float]
    updated_at: Mapped[float]


class Mark(Base):
    """Something that happens once in a database's life, such as its first start."""

    __tablename__ = "bulkheads_marks"

    name: Mapped[str] = mapped_column(primary_key=True)


class PausedThread(Base):
    """A wrapped graph that waits at its own `interrupt()`."""

    __tablename__ = "bulkheads_paused"

    id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str]
    owner: Mapped[str]
    expires_at: Mapped[float]
    asked: Mapped[dict[str, Any]]
    checkpoints: Mapped[bytes | None]
    """None once it has been resumed."""


class Exchange(Base):
    """A task that an expert with `history` was given, and its answer."""

    __tablename__ = "bulkheads_history"

    conversation: Mapped[str] = mapped_column(primary_key=True)
    """A hash of the calling service, the user and the task's `conversation`."""
    task: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    at: Mapped[float] = mapped_column(index=True)
    said: Mapped[dict[str, Any]]


class WriteRecord(Base):
    """The fate of one idempotency key. Together, these rows are the expert's audit record."""

    __tablename__ = "bulkheads_writes"

    user_id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    state: Mapped[str]
    """`done`; `void`, so that it never will be; or `started`, in an outside system."""
    actor: Mapped[str | None]
    operation: Mapped[str | None]
    arguments: Mapped[dict[str, Any] | None]
    effect: Mapped[str | None]
    approved_at: Mapped[float | None]
    recorded_at: Mapped[float] = mapped_column(default=time.time)
    revision: Mapped[str]
    result: Mapped[dict[str, Any]]
    closed_by: Mapped[str | None]
    """The operator who said how a `started` write had ended."""
    approved_by: Mapped[str | None]
    """Who approved it as well as its user. With no `approved_at`, not even the user was asked."""
    origin: Mapped[str | None] = mapped_column(index=True)
    """Its approval's."""


class JobRecord(Base):
    """A task that runs in the background. Any replica or revision can tell how it is doing."""

    __tablename__ = "bulkheads_jobs"

    ticket: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    owner: Mapped[str]
    key: Mapped[str]
    """The same for a repeat of its request. For a write, its idempotency key."""
    kind: Mapped[str]
    """`read`, `write`, or `resumed` for a wrapped graph that goes on from a user's answer."""
    state: Mapped[str] = mapped_column(index=True)
    """`queued`; `called`, once a caller was told to start its run; `running`; and `done`."""
    runs: Mapped[int] = mapped_column(default=0)
    beat_at: Mapped[float]
    ends_at: Mapped[float]
    given: Mapped[dict[str, Any]] = mapped_column(deferred=True)
    """Its task and what the token proved, until it is done."""
    result: Mapped[dict[str, Any]]
    """Until it is done, a `pending` result whose answer is its progress."""

    @classmethod
    def is_alive(cls, *states: str) -> ColumnElement[bool]:
        """Its run, or a caller who waits to start one, has been heard from lately."""
        states = states or ("queued", "called", "running")
        return and_(cls.state.in_(states), cls.beat_at > time.time() - SILENT_SECONDS)
