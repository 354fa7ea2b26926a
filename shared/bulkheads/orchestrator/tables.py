"""What the orchestrator must be able to trust, and so keeps out of its threads."""

import time
from typing import Any, ClassVar

from sqlalchemy import JSON, ColumnElement, Double, and_, func
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads.contract import Task
from bulkheads.identity.tokens import Approval

OPEN = ("waiting", "changed", "granted", "running", "cancelling", "unknown")
"""The states of work that has outlived its turn: it waits for its approver; its effect has changed,
and its user is yet to be shown that; its approver has said yes; it is a job that runs, or is to be
stopped; or its write is in doubt."""
WITH_USER = ("changed", "pending")
"""The states in which a write waits for its own user's decision."""
UNDECIDED = ("waiting", *WITH_USER)
"""The states in which a person is to decide, so that nothing of the write can have happened."""


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, float: Double}


class SentReply(Base):
    """A hash of a message to or from a user, in a fleet that has sealed experts."""

    __tablename__ = "sent_replies"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    at: Mapped[float]


class Work(Base):
    """A write from its proposal on, or a job, until its outcome is known.

    One that outlives its turn has `opened_at`, and its id is then its ticket.
    """

    __tablename__ = "writes"

    id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    thread_id: Mapped[str]
    turn_id: Mapped[str]
    task_key: Mapped[str]
    """The same for every repeat of the task that proposed it."""
    expert: Mapped[str]
    proposal: Mapped[dict[str, Any]]
    """For a job that writes nothing, it has no digest, and its effect says what is being done."""
    state: Mapped[str] = mapped_column(index=True)
    """`pending` its user's decision, or `sent` by their turn; one of `OPEN`; at last `closed`."""
    sends: Mapped[int] = mapped_column(default=0)
    raised_at: Mapped[float | None]
    """When the person who is to decide could first have seen it."""
    approved_at: Mapped[float | None]
    decision: Mapped[dict[str, Any] | None]
    """Its approval's `asked`, `by`, `roles` and `claims`, the approver's `message`, and the
    operator whom it was `withdrawn_by`."""
    result: Mapped[dict[str, Any] | None]
    """Its outcome. For a job that runs, a `pending` result whose answer is its progress."""

    opened_at: Mapped[float | None]
    asker: Mapped[dict[str, Any] | None]
    """Its user's `role` and `claims`, which go into a new token for each call on their behalf, and
    when they `signed_in_at`. A later sign-in adds their `latest_role`."""
    payload: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)
    """The task that is sent once its approver has said yes."""
    approver: Mapped[str | None]
    approver_role: Mapped[str | None]
    same: Mapped[str | None]
    """The claims that its approver must share with its user, with that user's values."""
    has_changed: Mapped[bool | None]
    """Whether an approver may have seen it with another effect."""
    job: Mapped[str | None]
    """The expert's own ticket."""
    expires_at: Mapped[float | None]
    """When its present state is given up."""
    changed_at: Mapped[float | None]
    due_at: Mapped[float | None] = mapped_column(index=True)
    """When it is next looked at."""
    announce_at: Mapped[float | None] = mapped_column(index=True)
    """When the webhook is next tried for its present state."""
    notice: Mapped[str | None]
    """`due` while there is news for its user; `warned` once they know that it is unknown."""
    told_in: Mapped[str | None]
    """The turn that gave the last news."""
    touched_at: Mapped[float | None] = mapped_column(
        index=True, default=lambda: time.time(), onupdate=lambda: time.time()
    )
    """When anything in the row was last changed. Retention counts from here."""

    @property
    def task(self) -> Task:
        if operation := self.proposal["operation"]:
            return Task(
                expert=self.expert, operation=operation, arguments=self.proposal["arguments"]
            )
        return Task(expert=self.expert, instruction=self.proposal["effect"])

    @property
    def approval(self) -> Approval:
        of = {"key": self.proposal["key"], "digest": self.proposal["digest"]}
        return Approval(**of, at=self.approved_at or 0, origin=self.task_key, **self.decision or {})

    @property
    def is_write(self) -> bool:
        return bool(self.proposal["digest"])

    @property
    def withdrawn_by(self) -> str | None:
        return (self.decision or {}).get("withdrawn_by")

    @hybrid_property
    def is_open(self) -> bool:
        """Whether it has a ticket, and no outcome that is sure."""
        return self.opened_at is not None and self.state in {*OPEN, *UNDECIDED}

    @is_open.inplace.expression
    @classmethod
    def _is_open(cls) -> ColumnElement[bool]:
        return and_(cls.opened_at.is_not(None), cls.state.in_({*OPEN, *UNDECIDED}))

    @property
    def whom(self) -> str | None:
        return self.approver or self.approver_role

    @hybrid_property
    def is_meant_to_wait(self) -> bool:
        """Whether it is a job or has an approver. Any other outlives its turn only by a fault."""
        return bool(self.job or self.whom)

    @is_meant_to_wait.inplace.expression
    @classmethod
    def _is_meant_to_wait(cls) -> ColumnElement[bool]:
        return func.coalesce(cls.job, cls.approver, cls.approver_role).is_not(None)
