"""A conversation as its user reads it afterwards: what was said, and each turn's trace."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from bulkheads.contract import returned
from bulkheads.orchestrator.conversation.events import (
    WAITING,
    Asked,
    Brought,
    Called,
    Decided,
    Event,
    Message,
    Part,
    Planned,
    Proposed,
    Replied,
    TaskEnded,
    WriteEnded,
)
from bulkheads.orchestrator.conversation.fold import Turn, fold
from bulkheads.orchestrator.conversation.views import trace

Json = dict[str, Any]

_OF_RESULT = {"task_id", "expert", "status", "code", "ticket"}
"""Its words are in the reply, and its data may be large."""


def of_event(event: Event) -> Sequence[Message]:
    match event:
        case Brought():
            return event.messages
        case Asked(message=Message() as message):
            return [message]
        case Replied() if event.text:
            return [Message(id=event.message_id, role="assistant", text=event.text)]
    return []


def of_events(events: Iterable[Event]) -> list[Message]:
    """A message that was sent again stands once, where it first stood."""
    found: dict[str, Message] = {}
    for message in (message for event in events for message in of_event(event)):
        found.setdefault(message.id, message)
    return list(found.values())


def page(earlier: Sequence[Event], events: Sequence[Event], path: str) -> Json:
    """The messages of some whole turns, and what else their user may see of those turns.

    `earlier` are the events before them, as far back as the first of those turns has read.
    `path` is the conversation's route.
    """
    view, known = fold(earlier), {each.id for each in of_events(earlier)}
    turns: dict[str, Turn] = {}
    starts: dict[str, Asked] = {}
    said: dict[str, tuple[Message, Event, str | None]] = {}
    for event in events:
        last, view = view.turn, fold([event], view)
        turn = None if isinstance(event, Brought) else view.turn
        id = turn.asked.trace_id if turn else None
        if turn and id:
            turns[id] = turn
            starts.setdefault(id, turn.asked)
        if last and id and _is_replaced(last, event) and turns.pop(last.asked.trace_id, None):
            starts[id] = starts[last.asked.trace_id]
            said |= {k: (m, e, id) for k, (m, e, at) in said.items() if at == last.asked.trace_id}
        for each in of_event(event):
            if each.id not in known:
                said.setdefault(each.id, (each, event, id))
    return {
        "messages": [
            _message(each, event, turns.get(id or "")) for each, event, id in said.values()
        ],
        "turns": [_turn(turn, starts[id], path) for id, turn in turns.items()],
    }


def _is_replaced(turn: Turn, event: Event) -> bool:
    """A try that got no reply gives its place to the next try of the same message."""
    is_again = isinstance(event, Asked) and event.is_retry and event.message == turn.asked.message
    return is_again and not turn.last(Replied)


def _message(message: Message, event: Event, turn: Turn | None) -> Json:
    place = {"at": event.at, "event": event.id, "turn": turn.asked.trace_id if turn else None}
    shown = message.model_dump(mode="json") | place
    if not (isinstance(event, Replied) and turn):
        return shown
    # A stream may have held more than the reply, such as an expert's words before a tool call.
    whole = "\n\n".join(part.text for part in event.parts)
    more = [each for each in (event.as_streamed or "").split("\n\n") if each.strip() not in whole]
    lead = [Part(kind="note", text="\n\n".join(more))] if more else []
    return shown | {"parts": [_part(part, turn) for part in (*lead, *event.parts)]}


def _part(part: Part, turn: Turn) -> Json:
    shown = part.model_dump(exclude={"audience", "event"}, exclude_none=True)
    if part.kind != "proposal":
        return shown
    return shown | {"effect": part.text.removeprefix(WAITING), "state": _state(part, turn)}


def _state(part: Part, turn: Turn) -> Literal["waiting", "outdated", "ended"]:
    """How a proposal stood at the end of its turn. An edit or a new effect makes it outdated."""
    proposals = [each for each in turn.all(Proposed) if not each.refused_edit]
    write = next((each.write for each in proposals if each.id == part.event), None)
    is_edited = any(each.write == write and each.type == "edit" for each in turn.all(Decided))
    ended = next((each for each in turn.all(WriteEnded) if each.write == write), None)
    if any(each.write == write and each.id > part.event for each in proposals):
        return "outdated"
    if ended is None:
        return "waiting"
    return "outdated" if is_edited and ended.result.status in ("ok", "pending") else "ended"


def _turn(turn: Turn, start: Asked, path: str) -> Json:
    plan, results = turn.last(Planned), (step.result for step in turn.steps)
    return {
        "id": turn.asked.trace_id,
        "event": start.id,
        "before": start.parent or None,
        "earlier_approval": _earlier_approval(turn),
        "results": [each.model_dump(mode="json", include=_OF_RESULT) for each in results if each],
        "files": _files(turn, path),
        "planner": plan.planner if plan else None,
        "trace": trace.for_user(turn),
        "cost": trace.cost(turn.all(Called)),
    }


def _files(turn: Turn, path: str) -> list[Json]:
    """A lookup's count too, since the planner cannot pass a file on in its own words."""
    endings = (each for each in turn.events if isinstance(each, TaskEnded | WriteEnded))
    return [
        file
        for each in endings
        for file in returned.listed(each.result.data, f"{path}/results/{each.id}")
    ]


def _earlier_approval(turn: Turn) -> Literal["asked again", "declined"] | None:
    """What it did with the card that the turn before it had left waiting."""
    if not (turn.asked.follows and turn.last(Replied)):
        return None
    if any(step.writes and step.asked.id != turn.asked.id for step in turn.steps):
        return "asked again"
    endings = [write.ended for step in turn.earlier for write in step.writes if write.ended]
    statuses = {each.result.status for each in endings if each.id > turn.asked.id}
    if not statuses:  # this turn has proposed the same write itself
        return "asked again"
    return "declined" if statuses == {"rejected"} else None
