"""A task for one expert, and the one result that it ends in."""

import json
import uuid
from collections.abc import Collection
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, model_validator

from bulkheads.contract.attachment import Attachment, accepts
from bulkheads.contract.hashing import fingerprint
from bulkheads.contract.usage import Usage

Status = Literal[
    "ok",
    "refused",
    "denied",
    "rejected",
    "needs_input",
    "needs_approval",
    "handoff",
    "pending",
    "failed",
    "unavailable",
    "timeout",
    "unknown",
    "skipped",
]

Code = Literal["wrong_arguments", "after_approval", "cannot_tell", "not_delivered"]
"""What a program may need to know beyond a result's status.

- `wrong_arguments` goes with `refused`: the arguments do not fit the operation's schema.
- `after_approval` goes with `refused`: the write was approved, and then another system said no.
- `cannot_tell` goes with `unknown`: the expert does not know either, so a person must find out.
- `not_delivered`: this copy of the task certainly did not reach the expert.
"""

FAILURES: frozenset[Status] = frozenset({"failed", "unavailable", "timeout"})
"""The statuses of a task that went wrong. A refusal is not one."""

GONE = "That is no longer waiting for an answer. Please ask again."

NOT_FOR_USERS = "That cannot be asked for directly. A model must read your request in words."

_FORGOTTEN = "Its answer was erased with your memory."

MARKER_PROBE = "bulkheads_marker"
"""An operation that every expert has, for `bulkheads verify`. See `marked`."""


class Question(BaseModel):
    """What an expert asked the user, with all that it needs to carry on from the reply."""

    text: str
    choices: list[str] = []
    """The possible answers. `text` lists them too, so a caller need not show them itself."""
    request: str = ""
    operation: str | None = None
    arguments: dict[str, Any] = {}
    thread_id: str | None = None
    """Where a wrapped graph, or a foreign agent, waits for the reply."""


class Task(BaseModel):
    """One piece of work: typed (`operation`, `arguments`) or in words (`instruction`)."""

    id: str | None = Field(default=None, max_length=200)
    expert: str = Field(max_length=200)
    operation: str | None = Field(default=None, max_length=200)
    arguments: dict[str, Any] = {}
    instruction: str | None = None
    after: list[str] = []
    attach: list[str] = []
    """The names of the user's files in the thread that go with it."""
    account: str | None = None
    """What the user said that bears on a write, for the check against its expert's policy."""

    # A caller of `Fleet` may set the rest. The orchestrator sets it itself, whatever it was sent.
    facts: dict[str, Any] = {}
    inputs: dict[str, Any] = {}
    """The `status`, `answer` and `data` of each task in `after`, by its id."""
    attachments: list[Attachment] = []
    conversation: str | None = Field(default=None, max_length=200)
    """Tasks of one caller and user that share it share a history, where the manifest allows."""
    deadline: AwareDatetime | None = None
    """When it must end, if that is sooner than its expert's manifest says."""
    reply_to: Question | None = None
    """Set when `instruction` is the user's reply to this expert's question."""
    request_key: str | None = None
    occurrence: int = 0
    """With `request_key`, it lets a repeated request find its writes done."""

    @model_validator(mode="after")
    def _is_typed_or_in_words(self) -> Self:
        if bool(self.operation) == bool(self.instruction):
            raise ValueError("a task needs either an operation or an instruction")
        return self

    def in_words(self) -> str:
        return self.instruction or f"{self.operation}({json.dumps(self.arguments)})"


def unwanted(task: Task, patterns: Collection[str]) -> str | None:
    """Why an expert that takes these media types refuses the task's files, if it does."""
    for each in task.attachments:
        if not accepts(patterns, each.mime_type):
            return f"{task.expert} does not take {each.name} ({each.mime_type})."
    return None


class Proposal(BaseModel):
    """A write that an expert has checked, and will do once a person approves it."""

    operation: str
    arguments: dict[str, Any]
    effect: str
    digest: str
    key: str
    required: bool = True
    """False where its expert lets it be applied without asking anybody."""
    approver: str | None = Field(default=None, max_length=255)
    approver_role: str | None = Field(default=None, max_length=255)
    """Who must approve it as well as its user: another user, or any other holder of a role."""
    same: list[str] | None = Field(default=None, max_length=100)
    """The claims that this approver must share with its user, where they are not the default."""
    editable: bool = True
    """False where its expert takes no arguments that a user has edited."""
    may_repeat: bool = False
    """True if an equal write has an unknown outcome. `effect` then ends with a warning."""
    revision: str = Field(default="", max_length=200)
    """During a rollout, the revision that proposed it. The orchestrator sets it."""

    @property
    def whom(self) -> str | None:
        """Its approver or their role, if it has one."""
        return self.approver or self.approver_role


class Result(BaseModel):
    """How a task ended. A failure is a status, never an exception."""

    task_id: str | None = None
    expert: str
    revision: str = Field(default="", max_length=200)
    answered_by: Literal["expert", "caller"] = "caller"
    """It is "caller" if no reply came, and the calling service made this result itself."""
    status: Status
    code: Code | None = None
    answer: str = ""
    data: Any = None
    laid_out: bool = False
    """True if the operation gave no words, so that `answer` only lays its data out."""
    usage: Usage = Usage()
    proposals: list[Proposal] = []
    question: Question | None = None
    handoff: Task | None = None
    """The task passed on. A `handoff` status without one gives the message back to the planner."""
    suggested_facts: dict[str, Any] = {}
    steps: list[dict[str, Any]] = []
    """The agent's tool calls, where the manifest sets `return_steps`."""
    retries: int = 0
    error: str | None = Field(default=None, max_length=80)
    """The kind of fault behind a failure, such as an exception's class. Never its message."""
    write_id: str | None = Field(default=None, max_length=200)
    """The same for two tasks that ask for the same write, however they spell its arguments."""
    ticket: str | None = Field(default=None, max_length=200)
    """Names work that outlives its turn: a job, or a write that waits or is in doubt."""

    @classmethod
    def of(cls, task: Task, status: Status, answer: str = "", **fields: Any) -> Self:
        return cls(task_id=task.id, expert=task.expert, status=status, answer=answer, **fields)


def forgotten(stored: dict[str, Any]) -> dict[str, Any]:
    """A write's stored result, less what it returned. It must stay, since it stops a repeat."""
    is_answer = stored["status"] in ("ok", "refused")
    return stored | {"answer": _FORGOTTEN, "data": None} if is_answer else stored


def marked(task: Task) -> Result:
    """A word that nobody has seen before, so that it can be followed through a fleet."""
    marker = uuid.uuid4().hex
    return Result.of(task, "ok", marker, data={"marker": marker})


def origin_of(task: Task) -> str:
    """The same for every repeat of a task, whatever an expert makes of its arguments."""
    return fingerprint(
        task.request_key, task.expert, task.operation, task.arguments, task.occurrence
    )
