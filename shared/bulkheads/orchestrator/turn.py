"""One request's working record. It lives in the thread, so its user can rewrite it.

Nothing here grants anything: who the user is comes from the token, facts from the store, and
approvals from the database.
"""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import BaseModel

from bulkheads.contract import Proposal, Question, Result, Task, Usage, fingerprint

Then = Literal["plan", "combine"]


class Span(BaseModel):
    """One call to an expert, or to the orchestrator's own model."""

    kind: Literal["plan", "task", "write", "answer"]
    expert: str
    status: str
    started_at: float
    ms: float
    revision: str = ""
    retries: int = 0
    usage: Usage = Usage()
    task: dict[str, Any] | None = None
    """Exactly what the expert received."""
    steps: list[dict[str, Any]] = []


class Step(BaseModel):
    """A task, and what has become of it."""

    task: Task
    round: int = 1
    route: list[str] = []
    """The experts that handed it on, in order."""
    result: Result | None = None
    writes: dict[str, Result | None] = {}
    """Each of its proposals' outcome, by the id of its row; None until decided."""
    write_id: str | None = None
    """From its first result, if the task is a write."""
    spans: list[Span] = []

    @property
    def awaits_approval(self) -> bool:
        return None in self.writes.values()

    @property
    def is_found_done(self) -> bool:
        """Whether it asked for a write that needed no approval, because its key was on record."""
        return self.write_id is not None and not self.writes

    @property
    def finished(self) -> bool:
        return self.result is not None and not self.awaits_approval


class Active(BaseModel):
    """The expert that asked a question, and gets the next message."""

    expert: str
    question: Question


class Turn(BaseModel):
    id: str
    """The same for a replay or a regeneration of the same request."""
    message_id: str | None = None
    request_key: str
    trace_id: str
    received_at: float
    started_at: float
    from_message: bool = False

    steps: list[Step] = []
    rounds: int = 0
    then: Then | None = None
    planner: Literal["model", "offline"] | None = None
    spans: list[Span] = []
    reply: str | None = None
    """The planner's own words, when it has no (more) tasks."""
    notes: list[str] = []
    """News of earlier turns, told first."""
    stopped: str | None = None
    """Why the request ended early."""
    answered: bool = False
    resume_error: str | None = None
    decided_at: float = 0
    """When its last decisions were carried out. An answer that came earlier was meant for those."""
    active: Active | None = None

    def add(self, task: Task, route: list[str] | None = None) -> None:
        """Add a task, keeping only the fields that a caller or a model may set."""
        own = Task(
            **task.model_dump(
                include={"id", "expert", "operation", "arguments", "instruction", "after"}
            )
        )
        own.occurrence = sum(_kind(step.task) == _kind(own) for step in self.steps)
        self.steps.append(Step(task=own, round=max(self.rounds, 1), route=route or []))

    def inputs(self, after: Collection[str]) -> dict[str, Any]:
        """The results that a task's `after` names, and no others."""
        return {
            str(step.task.id): step.result.model_dump(include={"status", "answer", "data"})
            for step in self.steps
            if step.result and step.task.id in after
        }

    def pending_writes(self) -> list[str]:
        """The ids of the undecided proposals, in plan order."""
        writes = [each for step in self.steps for each in step.writes.items()]
        return list(dict.fromkeys(id for id, outcome in writes if outcome is None))

    def shown(self) -> dict[str, Proposal]:
        """The undecided proposals as this thread shows them, by the id of their row."""
        shown: dict[str, Proposal] = {}
        for step in self.steps:
            undecided = [id for id, outcome in step.writes.items() if outcome is None]
            shown |= zip(undecided, step.result.proposals if step.result else [], strict=False)
        return shown

    def all_spans(self) -> list[Span]:
        spans = self.spans + [span for step in self.steps for span in step.spans]
        return sorted(spans, key=lambda span: span.started_at)

    @property
    def model_calls(self) -> int:
        return sum(span.usage.model_calls for span in self.all_spans())


def _kind(task: Task) -> str:
    # An instruction's wording is the model's invention, so it must not decide a write's key.
    return fingerprint(task.expert, task.operation, task.arguments)
