"""A conversation as its user reads it afterwards: what was said, and each turn's trace."""

from collections.abc import Iterable, Sequence
from typing import Any

from bulkheads.orchestrator.conversation.events import (
    Asked,
    Brought,
    Called,
    Event,
    Message,
    Planned,
    Replied,
)
from bulkheads.orchestrator.conversation.fold import Turn, fold
from bulkheads.orchestrator.conversation.views import trace

Json = dict[str, Any]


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


def page(events: Sequence[Event]) -> Json:
    """The messages of some whole turns, and what else their user may see of those turns."""
    messages: dict[str, Json] = {}
    turns, view = {}, fold([])
    for event in events:
        if not isinstance(event, Brought):
            view = fold([event], view)
        trace_id = (
            view.turn.asked.trace_id if view.turn and not isinstance(event, Brought) else None
        )
        if view.turn and trace_id:
            turns[trace_id] = view.turn
        for each in of_event(event):
            shown = each.model_dump(mode="json") | {"at": event.at, "turn": trace_id}
            if isinstance(event, Replied) and not event.as_streamed:
                shown["parts"] = [p.model_dump(exclude={"audience", "event"}) for p in event.parts]
            messages.setdefault(each.id, shown)
    return {"messages": list(messages.values()), "turns": list(map(_turn, turns.values()))}


def _turn(turn: Turn) -> Json:
    plan, results = turn.last(Planned), (step.result for step in turn.steps)
    return {
        "id": turn.asked.trace_id,
        "results": [each.model_dump(mode="json", exclude={"data"}) for each in results if each],
        "planner": plan.planner if plan else None,
        "trace": trace.for_user(turn),
        "cost": trace.cost(turn.all(Called)),
    }
