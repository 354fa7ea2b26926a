"""One request's working record. It lives in the thread, so its user can rewrite it.

Nothing here grants anything: who the user is comes from the token, facts from the store, and
approvals from the database.
"""

import time
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field

from bulkheads.contract import Proposal, Question, Result, Task, Usage, fingerprint

Then = Annotated[
    Literal["plan"] | None, BeforeValidator(lambda then: None if then == "combine" else then)
]
"""A thread of format version 1 or 2 may hold "combine", whose results are shown as they are."""
SpanKind = Literal["plan", "task", "write", "job", "answer"]
ABANDONED = "abandoned"
"""The status of a call whose run was cancelled, as when its client has given up waiting."""
PLANNED_FIELDS = {"id", "expert", "operation", "arguments", "instruction", "after", "attach"}


class Span(BaseModel):
    """One call to an expert, or to the orchestrator's own model."""

    kind: SpanKind
    expert: str
    status: str
    started_at: float
    ms: float
    revision: str = ""
    answered_by: str = "caller"
    retries: int = 0
    usage: Usage = Usage()
    error: str | None = Field(default=None, exclude=True)
    """For operators alone, so it reaches the listeners and never the thread."""
    task: dict[str, Any] | None = None
    """Exactly what the expert received, but for the content of the files that `attach` names."""
    steps: list[dict[str, Any]] = []

    @classmethod
    def of(cls, kind: SpanKind, task: Task, result: Result, started_at: float) -> Self:
        """For a call to an expert that has just ended."""
        return cls(
            kind=kind,
            started_at=started_at,
            ms=round((time.time() - started_at) * 1000, 1),
            task=task.model_dump(mode="json", exclude={"attachments"}, exclude_defaults=True),
            error=result.error,
            answered_by=result.answered_by,
            **result.model_dump(include={"expert", "status", "revision", "retries", "usage"}),
        )


class Step(BaseModel):
    """A task, and what has become of it."""

    task: Task
    round: int = 1
    """Which of the turn's plans it belongs to. 0 is for a task that no plan gave."""
    is_lookup: bool = False
    """Whether its plan asked to see the results first."""
    is_carried: bool = False
    """Whether an earlier turn planned it, and it still waited for approval."""
    is_sealed: bool = False
    """Whether its expert was sealed when it was planned."""
    is_unasked: bool = False
    """Whether a write of its own was applied with no question."""
    route: list[str] = []
    """The experts that handed it on, in order."""
    result: Result | None = None
    writes: dict[str, Result | None] = {}
    """Each of its proposals' outcome, by the id of its row; None until decided."""
    write_id: str | None = None
    """From its first result, if the task is a write."""
    spans: list[Span] = []
    left_out: list[str] = []
    """The files that a handoff could not take along."""
    streamed: dict[str, str] = {}
    """All that has been streamed of the next message, on its way from this task to the turn."""

    @property
    def awaits_approval(self) -> bool:
        return None in self.writes.values()

    @property
    def is_begun(self) -> bool:
        """Whether a later plan that repeats it would do it twice, with nobody there to notice."""
        status = self.result.status if self.result else None
        has_written = self.is_unasked and status in ("ok", "unknown")
        return self.awaits_approval or has_written or status == "pending"

    @property
    def is_found_done(self) -> bool:
        """Whether it asked for a write that needed no approval, because its key was on record."""
        return self.write_id is not None and not self.writes

    @property
    def is_write(self) -> bool:
        return bool(self.writes or self.write_id)

    @property
    def is_for_planner(self) -> bool:
        """Whether its result is the planner's to read: a lookup, or a refusal to correct."""
        status = self.result.status if self.result and not self.is_sealed else None
        is_refused = status == "refused" and self.round > 0 and not self.writes
        return is_refused or (status == "ok" and self.is_lookup and not self.is_write)

    @property
    def is_handed_back(self) -> bool:
        """Whether its expert found the user's reply to be a new request."""
        return bool(self.result and self.result.status == "handoff" and not self.result.handoff)

    @property
    def finished(self) -> bool:
        return self.result is not None and not self.awaits_approval

    def as_input(self, *, whole: bool = True) -> dict[str, Any]:
        fields = {"status", "answer", "data"} if whole else {"status"}
        return self.result.model_dump(include=fields) if self.result else {}


class Active(BaseModel):
    """The expert that asked a question, and gets the next message."""

    expert: str
    question: Question


class Round(BaseModel):
    """What one plan said beside its tasks."""

    then: Then = None
    reply: str | None = None
    language: str | None = None
    remember: dict[str, Any] | None = None
    withdraw: bool = False
    cancel: list[str] = []
    """The names of the work under way that the user wants stopped."""


class UnderWay(BaseModel):
    """A job of the user's, or a request to an approver, as it stood when this turn began."""

    name: str
    ticket: str
    expert: str
    what: str
    progress: str
    is_here: bool
    """Whether it came from this conversation."""


class News(BaseModel):
    """What has become of work that outlived its turn. With no text, it has a question to put."""

    ticket: str
    state: str
    text: str
    is_told: bool = False


class Asked(BaseModel):
    """What tells a request from the next one, and from a retry of itself."""

    id: str | None = None
    message_id: str | None = None
    request: str | None = None


class Standing(BaseModel):
    """What waited for approval when this turn's message came, until the turn keeps or drops it."""

    steps: list[Step]
    then: Then = None
    origin: "Turn | None" = None
    """The turn that asked, whose record is closed once this is kept or dropped."""


class RefusedEdit(BaseModel):
    args: dict[str, Any]
    reason: str


class Turn(BaseModel):
    id: str
    """The same for a replay or a regeneration of the same request."""
    message_id: str | None = None
    request_key: str
    trace_id: str
    received_at: float
    started_at: float
    from_message: bool = False
    request: str = ""
    """The text of its message."""
    attached: dict[str, str] = {}
    """The media type of each file in its message that some expert takes, by name."""
    conversation: str | None = None
    """Handed on from turn to turn, so that a new thread under a deleted one's id starts afresh."""
    last_message: str | None = None
    """The id of the thread's last message that the transcript, or this turn, accounts for."""
    sealed: dict[str, list[str]] = {}
    """The fleet's sealed experts, and whom each shares with."""

    steps: list[Step] = []
    rounds: int = 0
    plans: dict[int, Round] = {}
    reviewed: int = 0
    """The last round whose results the planner was given."""
    objections: dict[int, str] = {}
    """What the user said in rejecting a round's proposals."""
    standing: Standing | None = None
    earlier_approval: Literal["declined", "asked again"] | None = None
    """What it did with the approval that waited when it began."""
    shortlist: list[tuple[str, str]] = []
    """The operations that the planner is shown, where there is no room for all."""
    language: str | None = None
    then: Then = None
    planner: Literal["model", "offline"] | None = None
    spans: list[Span] = []
    reply: str | None = None
    """The planner's own words, until the user is told them."""
    notes: list[str] = []
    """News of earlier turns, told first."""
    sealed_notes: list[str] = []
    """Those of the notes that quote a sealed expert."""
    news: list[News] = []
    """The work that those notes tell of."""
    follows: Asked | None = None
    """Set on a turn that only tells news, which must leave the last request the last."""
    under_way: list[UnderWay] = []
    cancel_notes: list[str] = []
    """Those of the notes that say what came of its first plan's `cancel`."""
    stopped: str | None = None
    """Why the request ended early."""
    told: list[str] = []
    """Marks of what this turn's messages have dealt with, so that nothing is said twice."""
    replies: int = 0
    """How many messages it has added to the thread."""
    streamed: dict[str, str] = {}
    """What has been streamed of its next message, under that message's id."""
    answered: bool = False
    resume_error: str | None = None
    refused_edits: dict[str, RefusedEdit] = {}
    """Those among its last decisions, by the id of their row."""
    outdated: list[str] = []
    """The effects that its messages show, and that an edit has since replaced."""
    decided_at: float = 0
    """When its last decisions were carried out. An answer that came earlier was meant for those."""
    active: Active | None = None

    def add(self, task: Task, route: list[str] | None = None) -> Step:
        """Add a task, keeping only the fields that a caller or a model may set."""
        own = Task(**task.model_dump(include=PLANNED_FIELDS))
        own.occurrence = sum(_kind(step.task) == _kind(own) for step in self.steps)
        step = Step(task=own, round=self.rounds, route=route or [])
        step.is_sealed = own.expert in self.sealed
        self.steps.append(step)
        return step

    def note(self, expert: str, text: str | None) -> None:
        """Add news that quotes an expert, if there is any."""
        if text:
            self.notes.append(text)
            self.sealed_notes += [text] if expert in self.sealed else []

    def may_read(self, expert: str, step: Step) -> bool:
        source = step.task.expert
        return not step.is_sealed or expert in (source, *self.sealed.get(source, ()))

    def inputs(self, task: Task) -> dict[str, Any]:
        """The results that a task's `after` names, and no others. Of a sealed one, the status."""
        return {
            str(step.task.id): step.as_input(whole=self.may_read(task.expert, step))
            for step in self.steps
            if step.result and step.task.id in task.after
        }

    @property
    def is_sealed_reply(self) -> bool:
        """Whether its message answers a sealed expert's question, unless that expert denies it."""
        first = next((step for step in self.steps if not step.is_carried), None)
        return bool(first and first.is_sealed and first.task.reply_to and not first.is_handed_back)

    def pending_writes(self) -> list[str]:
        """The ids of the undecided proposals, in plan order."""
        return undecided(self.steps)

    def shown(self) -> dict[str, Proposal]:
        """The undecided proposals as this thread shows them, by the id of their row."""
        shown: dict[str, Proposal] = {}
        for step in self.steps:
            shown |= zip(
                undecided([step]), step.result.proposals if step.result else [], strict=False
            )
        return shown

    def all_spans(self) -> list[Span]:
        spans = self.spans + [span for step in self.steps for span in step.spans]
        return sorted(spans, key=lambda span: span.started_at)

    @property
    def model_calls(self) -> int:
        return sum(span.usage.model_calls for span in self.all_spans())


def undecided(steps: list[Step]) -> list[str]:
    writes = [each for step in steps for each in step.writes.items()]
    return list(dict.fromkeys(id for id, outcome in writes if outcome is None))


def _kind(task: Task) -> str:
    # An instruction's wording is the model's invention, so it must not decide a write's key.
    return fingerprint(task.expert, task.operation, task.arguments)
