"""The graph's input, output and state. All of it is JSON."""

import uuid
from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage, HumanMessage, convert_to_messages
from langgraph.channels import DeltaChannel
from langgraph.graph import add_messages
from typing_extensions import TypedDict  # with typing's, Python 3.11 serves no schema or MCP tool

Json = dict[str, Any]

# A checkpoint holds only what a turn adds to the two long lists. Every so often it holds them
# whole, because reading a thread replays all the checkpoints since then.
_TURNS_BETWEEN_COPIES = 16
_RESENT = "bulkheads_resent_after"


def _collect(so_far: list[Json] | None, new: list[Json] | None) -> list[Json]:
    return [] if new is None else (so_far or []) + new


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
        said = [each for each in new if each.type in ("human", "ai")]
        so_far = so_far + add_messages([], new) if only_adds else add_messages(so_far, new)
        if said and said[-1].type == "human" and said[-1].id in ids:
            so_far = [_marked(m, so_far[-1].id) if m.id == said[-1].id else m for m in so_far]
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


def _marked(message: AnyMessage, last: str) -> AnyMessage:
    return message.model_copy(update={"response_metadata": {_RESENT: last}})


def new_message(messages: list[AnyMessage]) -> HumanMessage | None:
    """What the user has just said. With an id that was used before, it is in that one's place."""
    resent = (each for each in messages if each.response_metadata.get(_RESENT) == messages[-1].id)
    spoken = (each for each in reversed(messages) if each.type in ("human", "ai"))
    last = next(resent, None) or next(spoken, None)
    return last if isinstance(last, HumanMessage) else None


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


class Output(Messages, total=False):
    results: list[Json]
    active_expert: str | None
    planner: str | None
    trace: Json
    cost: Json


class State(Input, Output, total=False):
    turn: Json
    transcript: Annotated[
        list[Json], DeltaChannel(_extend, snapshot_frequency=_TURNS_BETWEEN_COPIES)
    ]
    """What the planner sees of the turns before this one."""
    returned: Annotated[list[Json] | None, _collect]
    """The steps that parallel `run_task` nodes bring back, until `gather` takes them in."""


class Dispatch(TypedDict):
    """What one `run_task` node is sent."""

    step: Json
    turn_id: str
    trace_id: str
    max_model_calls: int | None
    draft: NotRequired[Json]
    """Given to the one task whose answer may be streamed: `Draft`'s arguments, and the language."""
