"""The LangGraph thread as a view of its conversation: its messages, and its last event.

Its user can rewrite the thread. All that they can do by that is to bring messages, or to go back to
an earlier event of their own.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, convert_to_messages
from langgraph.graph import add_messages
from langgraph.types import Overwrite
from pydantic import BaseModel, ValidationError

from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api import released
from bulkheads.orchestrator.api.state import REQUEST_KEYS, State
from bulkheads.orchestrator.conversation import files
from bulkheads.orchestrator.conversation.events import Called, Message, Planned
from bulkheads.orchestrator.conversation.next_step import next_step
from bulkheads.orchestrator.conversation.views import messages, trace, user
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import news


class _Place(BaseModel):
    conversation: str
    id: int
    message: str | None = None
    """The id of the thread's last message that the conversation accounts for."""


@dataclass
class NewMessages:
    request: AnyMessage | None
    """What the user has just said."""
    others: list[AnyMessage]
    """The others that the conversation does not know."""
    starts_over: bool
    """Whether the last message that it knows has been removed."""
    is_overwritten: bool
    """Whether the request has the id of an earlier message, and so stands in its place."""
    rewritten: list[AnyMessage]
    """The update that the thread needs."""

    @property
    def unanswered(self) -> list[AnyMessage]:
        before = takewhile(lambda each: each.type != "ai", reversed(self.others))
        return [*reversed(list(before)), *filter(None, [self.request])]


async def take_input(run: Run, given: Any) -> Any:
    """Give an input's messages ids, and store their files, before any checkpoint can hold those."""
    if run.is_spent:
        return None
    if not isinstance(given, dict):
        return given
    given = dict.fromkeys(REQUEST_KEYS) | given  # a run that was stopped may have left its own
    if not (said := given.get("messages")):
        return given
    run.given = convert_to_messages(said if isinstance(said, list) else [said])  # type: ignore[assignment]
    for n, message in enumerate(run.given):
        # A run that its server repeats gets the same ids.
        own = uuid.uuid5(uuid.NAMESPACE_OID, f"{run.caller.received_at!r} {n}")
        run.given[n] = await _stored(run, message.model_copy(update={"id": message.id or str(own)}))
    return given | {"messages": run.given}


async def catch_up(run: Run, state: State) -> State:
    """Bring the thread and its conversation to one event. A run's first node does this."""
    log, place = run.log, _place(run, state)
    row, held = log.row, state.get("messages") or []
    is_unread = False
    if row.is_from_release and not place:
        if found := await released.place(run, state):
            place = _Place(conversation=row.id, id=found[0], message=found[1])
        else:
            is_unread = bool(state.get("turn")) or run.is_from_checkpoint or not row.head
    at, run.last_message = (place.id, place.message) if place else (0, None)
    missed = await log.back_to(at + 1) if at < row.head else []
    is_ahead = bool(missed) and missed[0].parent == at
    has_gone_back = at < row.thread_head and (place is not None or run.is_from_checkpoint)
    if at != row.head and (has_gone_back or is_unread or not is_ahead):
        missed, run.has_branched = [], True
        await log.branch(at, partial(news.telling_again, run))
    run.seen_event, update = at, released.cleared(state)
    if is_unread:
        update["messages"] = await released.read(run, state)
        run.seen_event = row.head
    if not (said := messages.of_events(missed)):
        return update

    ids = [each.id for each in held]
    end = ids.index(run.last_message) + 1 if run.last_message in ids else 0
    known = {each.id for each in held[:end]}
    said = [each for each in said if each.id not in known]
    later = [each for each in held[end:] if each.id not in {message.id for message in said}]
    if said:
        run.last_message = said[-1].id
        update["messages"] = Overwrite([*held[:end], *map(_as_held, said), *later])  # type: ignore[typeddict-item]
    return update


async def new_messages(run: Run, state: State, *, wants_request: bool) -> NewMessages:
    held = state.get("messages") or []
    ids = [each.id for each in held]
    end = ids.index(run.last_message) + 1 if run.last_message in ids else 0
    spoken = [each for each in run.given or held if each.type in ("human", "ai")]
    id = spoken[-1].id if wants_request and spoken and spoken[-1].type == "human" else None
    is_overwritten = id in ids[:end] and any(each.type == "ai" for each in held[ids.index(id) :])
    unknown = [each for each in held[end:] if each.type in ("human", "ai") and each.id != id]
    starts_over = run.last_message is not None and not end

    found = [*unknown, *(each for each in held if each.id == id)]
    stored = [await _stored(run, each) for each in found]  # as those of `update_state` are not yet
    run.last_message = ids[-1] if ids else None
    return NewMessages(
        request=stored[-1] if len(stored) > len(unknown) else None,
        others=stored[: len(unknown)],
        starts_over=starts_over,
        is_overwritten=is_overwritten,
        rewritten=[new for old, new in zip(found, stored, strict=True) if new is not old],
    )


def joined(caught_up: Any, update: State) -> State:
    """One update of `messages`, from that of `catch_up` and a node's own."""
    own: Any = update.get("messages") or []
    if isinstance(caught_up, Overwrite):
        whole: Any = Overwrite(add_messages(caught_up.value, own))
        return {"messages": whole}
    return {"messages": [*caught_up, *own]} if caught_up or own else {}


def publish(run: Run) -> State:
    """The update that shows how far the turn has come."""
    row = run.log.row
    place = _Place(conversation=row.id, id=row.head, message=run.last_message)
    run.published_event = row.head
    update: State = {"last_event": place.model_dump(), "next_step": next_step(run.view)}
    if turn := run.view.turn:
        question, plan = user.open_question(turn), turn.last(Planned)
        update |= {
            "results": [step.result.model_dump(mode="json") for step in turn.steps if step.result],
            "active_expert": question.expert if question and turn.is_answered else None,
            "planner": plan.planner if plan else None,
            "trace": trace.for_user(turn),
            "cost": trace.cost(turn.all(Called)),
        }
    return update


def _place(run: Run, state: State) -> _Place | None:
    """A copy of a thread names another conversation's event, which counts for nothing."""
    with suppress(ValidationError):
        place = _Place.model_validate(state.get("last_event"))
        if place.conversation == run.log.row.id and 0 <= place.id <= run.log.row.events:
            return place
    return None


async def _stored(run: Run, message: AnyMessage) -> AnyMessage:
    has_room = not guards.too_long(run.log.row, run.settings)
    return await files.with_references(run.log, message, keep=has_room)


def _as_held(message: Message) -> AnyMessage:
    kind = HumanMessage if message.role == "user" else AIMessage
    return kind(files.content_of(message), id=message.id)
