"""A plan, and what can be wrong with one."""

from typing import Any, Literal

from pydantic import BaseModel

from bulkheads.contract import Card, Task
from bulkheads.errors import BulkheadsError

TOOL_NAME = "plan"


class BadPlan(BulkheadsError):
    """Its message is for the model, to help it repair."""


class Plan(BaseModel):
    """What a planner may say. `Planned` explains each field."""

    tasks: list[Task] = []
    then: Literal["plan"] | None = None
    rest: str | None = None
    reply: str | None = None
    language: str | None = None
    remember: dict[str, Any] | None = None
    withdraw: bool = False
    cancel: list[str] = []
    describe: list[str] = []


def has_writes(cards: list[Card]) -> bool:
    return any(each.kind == "write" for card in cards for each in card.operations)
