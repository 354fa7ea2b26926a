"""The one table of writes and jobs."""

import time
from typing import Any

from sqlalchemy import ColumnElement, String, func
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column

from bulkheads.contract import Task
from bulkheads.identity.tokens import Approval
from bulkheads.orchestrator.tables import Base


class Work(Base):
    """A write from its proposal on, or a job, until its outcome is known.

    One that outlives its turn has `opened_at`, and its id is then its ticket.
    """

    __tablename__ = "writes"

    id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[str] = mapped_column(index=True)
    thread_id: Mapped[str]
    request_key: Mapped[str] = mapped_column("turn_id", String)
    task_key: Mapped[str]
    """The same for every repeat of the task that proposed it."""
    expert: Mapped[str]
    proposal: Mapped[dict[str, Any]]
    """For a job that writes nothing, it has no digest, and its effect says what is being done."""
    state: Mapped[str] = mapped_column(index=True)
    """One of `State`."""
    sends: Mapped[int] = mapped_column(default=0)
    """How many copies of it may have reached its expert."""
    raised_at: Mapped[float | None]
    """When it was last put to a person. A decision counts only for the row as it then was."""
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
    """The task that is sent once it is approved. It names its files."""
    approver: Mapped[str | None]
    approver_role: Mapped[str | None]
    same: Mapped[str | None]
    """The claims that its approver must share with its user, with that user's values."""
    has_changed: Mapped[bool | None]
    """Whether its effect has changed after its turn."""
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
    """It is `due` until some conversation has recorded the row's present state."""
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
        of["revision"] = self.proposal.get("revision", "")
        return Approval(**of, at=self.approved_at or 0, origin=self.task_key, **self.decision or {})

    @property
    def is_write(self) -> bool:
        return bool(self.proposal["digest"])

    @property
    def withdrawn_by(self) -> str | None:
        return (self.decision or {}).get("withdrawn_by")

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
