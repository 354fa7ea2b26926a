"""What the library sends with a task, beside what the task's author may set."""

from typing import Any

from pydantic import AwareDatetime, BaseModel, Field

from bulkheads.contract.task import Task


class LangSmithParent(BaseModel):
    order: str
    """The dotted order of the caller's run: its id and time, and those of the runs above it."""
    project: str | None = None


class Envelope(BaseModel):
    """The terms of one send. Identity, approval and `shadow` travel in the token instead."""

    deadline: AwareDatetime | None = None
    stream: bool = False
    """Whether to send the answer as it is written: `{"text": ...}` in `custom` mode."""
    from_user: bool = False
    """Whether the task is as its user gave it, with no model between."""
    max_model_calls: int | None = None
    trace_id: str | None = Field(default=None, pattern="^[0-9a-f]{32}$")
    traceparent: str | None = None
    """The caller's W3C trace context, where OpenTelemetry is on."""
    langsmith_parent: LangSmithParent | None = None


def pack(task: Task, envelope: Envelope) -> dict[str, Any]:
    """Make the one JSON object that an expert is sent, and that a job's record stores."""
    sent = task.model_dump(mode="json", exclude_defaults=True)
    return sent | envelope.model_dump(mode="json", exclude_defaults=True)


def unpack(packed: Any) -> tuple[Task, Envelope]:
    return Task.model_validate(packed), Envelope.model_validate(packed)
