"""The graph's input, output and state. All of it is JSON."""

from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages
from typing_extensions import TypedDict  # with typing's, Python 3.11 serves no schema or MCP tool

Json = dict[str, Any]


def _collect(so_far: list[Json] | None, new: list[Json] | None) -> list[Json]:
    return [] if new is None else (so_far or []) + new


class Messages(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]


class Input(Messages, total=False):
    """A request for the experts: in words, as `messages`, or else as `tasks`."""

    tasks: list[Json] | None
    idempotency_key: str | None


class Output(Messages, total=False):
    results: list[Json]
    active_expert: str | None
    planner: str | None
    trace: Json
    cost: Json


class State(Input, Output, total=False):
    turn: Json
    returned: Annotated[list[Json] | None, _collect]
    """The steps that parallel `run_task` nodes bring back, until `gather` takes them in."""


class Dispatch(TypedDict):
    """What one `run_task` node is sent."""

    step: Json
    turn_id: str
