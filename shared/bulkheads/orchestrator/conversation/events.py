"""What can happen in a conversation.

Events are stored as JSON under the name of their class, less their defaults. So a name, a field or
a default that a release has had must never change.
"""

import time
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, SkipValidation

from bulkheads.contract import Proposal, Question, Result, Task, Usage
from bulkheads.orchestrator.conversation.causes import Cause, cause_of

Audience = tuple[str, ...] | None
"""The experts that may read an event beside its user. None is open, to the planner as well."""

StoredCause = SkipValidation[Cause | None]
"""A later release may have stored one that this one does not know."""

SpanKind = Literal["plan", "task", "write", "job", "answer"]
ABANDONED = "abandoned"
"""The status of a call whose run was cancelled, as when its client has given up waiting."""
FAULTS = (ABANDONED, "unknown", "failed", "timeout", "unavailable")
WORST_FIRST = (
    *FAULTS,
    *("needs_approval", "needs_input", "denied", "refused", "pending", "rejected", "skipped", "ok"),
)
"""How a turn can end, in the ledger's one word. A search for `failed` finds all the faults."""
WAITING = "Waiting for your approval: "
"""How a proposal's paragraph begins."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class File(Frozen):
    """A reference to a stored file. No two files of a conversation have one name."""

    name: str
    mime_type: str
    size: int


class Message(Frozen):
    id: str
    role: Literal["user", "assistant"] = "user"
    text: str = ""
    files: tuple[File, ...] = ()


class OpenQuestion(Frozen):
    """An expert's question. The user's next message goes to that expert."""

    expert: str
    question: Question
    audience: Audience = None
    is_steered: bool = False
    was_missed: bool = False
    """Whether an answer has failed to reach the expert, so that the next may go to the planner."""


class Entry(Frozen):
    """A part of the planner's transcript."""

    kind: Literal["user", "reply", "plan", "news"]
    text: str
    """For a plan, its results."""
    plan: dict[str, Any] = {}
    quotes: tuple[str, ...] = ()
    """The experts whose words it holds. An empty name stands for words of unknown origin."""


class Span(Frozen):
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
    error: str | None = None
    """The kind of a fault. Only operators are shown it, and its cause."""
    cause: StoredCause = None
    task: dict[str, Any] | None = None
    """What the expert received, but for the content of files."""
    steps: list[dict[str, Any]] = []

    @classmethod
    def of(cls, kind: SpanKind, task: Task, result: Result, started_at: float) -> Self:
        """The span of a call to an expert that has just ended."""
        return cls(
            kind=kind,
            started_at=started_at,
            cause=cause_of(result),
            ms=round((time.time() - started_at) * 1000, 1),
            task=task.model_dump(mode="json", exclude={"attachments"}, exclude_defaults=True),
            **result.model_dump(include=cls.model_fields.keys() & Result.model_fields.keys()),
        )


class Part(Frozen):
    """A paragraph of a reply."""

    kind: Literal["note", "answer", "proposal"]
    text: str
    event: int = 0
    """The event that it tells."""
    expert: str | None = None
    status: str | None = None
    audience: Audience = None


class Event(Frozen):
    id: int = 0
    """Its number in its conversation. The first is 1."""
    parent: int = 0
    """The event before it. A branch begins where that is not the latest one."""
    at: float = 0
    audience: Audience = None


class Brought(Event):
    """A caller brought these messages. Nothing is known of where they came from."""

    messages: tuple[Message, ...]
    starts_over: bool = False
    """Whether they take the place of the thread's earlier messages."""


class Asked(Event):
    """The user made a request, which begins a turn."""

    source: Literal["message", "tasks", "news"]
    key: str
    """The same for every try of this request. The keys of its writes are derived from it."""
    trace_id: str
    received_at: float
    run_id: str | None = None
    """The id of the server's run that brought it."""
    message: Message | None = None
    text: str = ""
    """The words to act on. There are none if the message was refused."""
    files: tuple[File, ...] = ()
    """The new files that some expert takes."""
    question: OpenQuestion | None = None
    """The question that was open."""
    answers: OpenQuestion | None = None
    """The question that it answers. For a retry, that is the one which its first try answered."""
    is_retry: bool = False
    follows: str | None = None
    """The trace's id of the turn before it, if that still waited for approval."""


class Cut(Event):
    """The planner's view of all earlier turns was cut down to these entries."""

    entries: tuple[Entry, ...]
    shortlist: tuple[tuple[str, str], ...] = ()
    language: str | None = None
    since: int
    """The first event of the oldest turn that has work open. No turn reads further back."""


class Listed(Event):
    """A job of the user's, or a request to an approver, was under way when this turn began."""

    name: str
    ticket: str
    expert: str
    what: str
    progress: str
    is_here: bool
    """Whether it came from this conversation."""


class Planned(Event):
    """The planner was called. It may have had nothing to add."""

    planner: Literal["model", "offline"]
    tasks: tuple[Task, ...] = ()
    then: Literal["plan"] | None = None
    rest: str | None = None
    """What is left to plan once the user has decided."""
    reply: str | None = None
    language: str | None = None
    remember: dict[str, Any] | None = None
    withdraw: bool = False
    cancel: tuple[str, ...] = ()
    """The names of the work under way that the user wants stopped."""
    describe: tuple[str, ...] = ()
    """The experts whose operations and policy the planner is to be shown in full."""
    shows: tuple[str, ...] = ()
    """The ids of earlier lookups that turned out to be the answer."""
    shortlist: tuple[tuple[str, str], ...] | None = None
    """The operations that the planner was shown, if that list has changed."""
    reads_results: bool = False
    """Whether this planner can correct a refusal, and so can also be steered by a result."""
    has_read_untrusted: bool = False
    is_provisional: bool = False
    """Whether it is only a response to a failure or an objection, which no retry should repeat."""

    @property
    def is_empty(self) -> bool:
        return not (self.tasks or self.reply or self.withdraw or self.cancel or self.describe)


class Assigned(Event):
    """Tasks that no plan gave were added to the turn."""

    source: Literal["caller", "answer", "handoff", "earlier work"]
    tasks: tuple[Task, ...]
    replaces: str | None = None
    """For a handoff, the step that was handed on."""
    is_steered: bool = False


class Called(Event):
    span: Span
    step: str | None = None


class TaskEnded(Event):
    step: str
    result: Result
    occurrence: int = 0
    """Its task's, which is raised if the expert finds it equal to another write of the plan."""
    repeats: str | None = None
    """The earlier step that has already begun this very write."""
    is_steered: bool = False
    """Whether a model may have been steered to it. What follows from it is then steered too."""
    cause: StoredCause = None
    """Why the orchestrator itself refused it."""


class Proposed(Event):
    """A write waits for its user. This is what they are shown, until a later one replaces it."""

    step: str
    write: str
    proposal: Proposal
    refused_edit: dict[str, Any] | None = None
    """The `args` of an edit that was not taken, and the `reason`."""


class Decided(Event):
    write: str
    type: Literal["approve", "edit", "revise", "reject"]
    objection: str | None = None
    """What the user said in rejecting it, if the planner is to read that."""


class WriteEnded(Event):
    """A write waits for its user no longer. If it is `pending` or `unknown`, news will follow."""

    write: str
    result: Result
    cause: StoredCause = None
    """Why the orchestrator itself refused it."""

    @property
    def leads_on(self) -> bool:
        """Whether it was made by an agent, which then proposed another."""
        return self.result.status == "needs_approval" and bool(self.result.proposals)


class Noted(Event):
    """There is something to tell that is no task's result."""

    text: str
    topic: Literal["news", "cancel", "other"] = "other"
    expert: str | None = None
    write: str | None = None
    origin: str | None = None
    """For news, the row that it is about, and the hash of the task that proposed that."""
    is_outcome: bool = False
    status: str | None = None
    """How the turn has gone for its user, if this note shows that."""
    cause: StoredCause = None


class Stopped(Event):
    """The request ended early."""

    reason: str
    cause: StoredCause = None
    """It is None if the planner failed, since the span of that call has the cause."""


class Replied(Event):
    """The assistant replied, to end the turn or to ask for approval."""

    message_id: str
    parts: tuple[Part, ...]
    as_streamed: str | None = None
    """The message, if streaming has made it differ from its parts."""
    told: tuple[int, ...] = ()
    """The events that no later reply is to tell."""
    question: OpenQuestion | None = None

    @property
    def text(self) -> str:
        return self.as_streamed or "\n\n".join(part.text for part in self.parts)


KINDS = {kind.__name__: kind for kind in Event.__subclasses__()}
