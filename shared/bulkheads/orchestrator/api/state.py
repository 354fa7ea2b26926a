"""The graph's input, output and state. All of it is JSON."""

import uuid
from collections.abc import Sequence
from typing import Annotated, Any

from langchain_core.messages import AnyMessage, convert_to_messages
from langgraph.channels import DeltaChannel
from langgraph.graph import add_messages
from typing_extensions import TypedDict  # with typing's, Python 3.11 serves no schema or MCP tool

Json = dict[str, Any]

# A checkpoint holds only what a turn adds to `messages`. Every so often it holds them
# whole, because reading a thread replays all the checkpoints since then.
_TURNS_BETWEEN_COPIES = 16


def _extend(so_far: list[Json], writes: Sequence[list[Json]]) -> list[Json]:
    return [*so_far, *(entry for write in writes for entry in write)]


def _add_messages(so_far: Any, writes: Sequence[Any]) -> Any:
    """As `add_messages` for each write, without going through a long thread for each."""
    ids = {message.id for message in so_far}
    for write in writes:
        new: Any = convert_to_messages(write if isinstance(write, list) else [write])
        new = _parts_joined(new)
        for place, message in enumerate(new, len(so_far)):  # each replay must give the same id
            message.id = message.id or str(uuid.uuid5(uuid.NAMESPACE_OID, f"{place}{message.text}"))
        only_adds = not any(each.id in ids or each.type == "remove" for each in new)
        so_far = so_far + add_messages([], new) if only_adds else add_messages(so_far, new)
        ids |= {message.id for message in new}
    return so_far


def _parts_joined(messages: list[Any]) -> list[Any]:
    """LangGraph's /a2a makes a message of each text part, all under one id. The last would win."""
    joined: list[Any] = []
    for each in messages:
        if joined and "a2a" in each.additional_kwargs and each.id == joined[-1].id:
            each = each.model_copy(update={"content": f"{joined.pop().text}\n{each.text}"})
        joined.append(each)
    return joined


class Messages(TypedDict, total=False):
    messages: Annotated[
        list[AnyMessage], DeltaChannel(_add_messages, snapshot_frequency=2 * _TURNS_BETWEEN_COPIES)
    ]


class Input(Messages, total=False):
    """A request for the experts: in words, as `messages`, or else as `tasks`."""

    tasks: list[Json] | None
    idempotency_key: str | None
    news: bool | None
    """Asks for nothing but what has become of this conversation's pending work."""


REQUEST_KEYS = ("tasks", "idempotency_key", "news")
"""The keys of the input that hold for one request."""


class Output(Messages, total=False):
    results: list[Json]
    active_expert: str | None
    planner: str | None
    trace: Json
    cost: Json


class State(Input, Output, total=False):
    last_event: Json
    next_step: str
    turn: Json | None
    transcript: Annotated[
        list[Json], DeltaChannel(_extend, snapshot_frequency=_TURNS_BETWEEN_COPIES)
    ]
    """These two are empty, but in a thread that `released` has yet to read."""
