"""A turn's calls and their cost: whole for its user, and with no words for an operator."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bulkheads.contract import Usage
from bulkheads.orchestrator.conversation.causes import Cause, cause_of, for_ledger
from bulkheads.orchestrator.conversation.events import (
    ABANDONED,
    WORST_FIRST,
    Called,
    Noted,
    Span,
    Stopped,
)
from bulkheads.orchestrator.conversation.fold import Step, Turn
from bulkheads.orchestrator.conversation.views.planner import is_for_planner

Json = dict[str, Any]


@dataclass(frozen=True)
class LedgerEntry:
    """The operator's view of a turn."""

    trace: Json
    cost: Json
    status: str
    causes: list[Json]


def for_user(turn: Turn) -> Json:
    asked, spans = turn.asked, [called.span for called in _calls(turn)]
    shown = [span.model_dump(mode="json", exclude={"error", "cause"}) for span in spans]
    ended_at = turn.events[-1].at if turn.events else asked.at
    return _trace(asked.trace_id, asked.received_at, asked.at, ended_at, shown)


def for_operator(turn: Turn, broken_by: Cause | None = None) -> LedgerEntry:
    """`broken_by` is given for a turn whose run has ended before its reply."""
    asked, calls = turn.asked, _calls(turn)
    spans = [_bare(called) for called in calls]
    trace = _trace(asked.trace_id, asked.received_at, asked.at, time.time(), spans)
    status, found = _status(turn), list(_causes(turn))
    if broken_by:
        status, found = (
            ABANDONED if broken_by == ABANDONED else "failed",
            [(broken_by, None), *found],
        )
    causes = [for_ledger(cause, expert) for cause, expert in dict.fromkeys(found) if cause]
    return LedgerEntry(trace, cost(calls), status, causes)


def of_work(trace_id: str, called: Called) -> LedgerEntry:
    """What an expert did after its turn had ended is an entry of its own."""
    span, began = called.span, called.span.started_at
    trace = _trace(trace_id, began, began, time.time(), [_bare(called)])
    causes = [for_ledger(span.cause, span.expert)] if span.cause else []
    return LedgerEntry(trace, cost([called]), span.status, causes)


def cost(calls: Sequence[Called]) -> Json:
    by_expert: dict[str, Usage] = {}
    for span in (called.span for called in calls):
        by_expert[span.expert] = by_expert.get(span.expert, Usage()) + span.usage
    total = sum(by_expert.values(), Usage())
    return total.model_dump() | {"by_expert": {k: v.model_dump() for k, v in by_expert.items()}}


def _calls(turn: Turn) -> list[Called]:
    return sorted(turn.all(Called), key=lambda called: called.span.started_at)


def _bare(called: Called) -> Json:
    span: Span = called.span
    operation = (span.task or {}).get("operation") if called.audience is None else "(sealed)"
    return span.model_dump(mode="json", exclude={"task", "steps"}) | {"operation": operation}


def _trace(id: str, received_at: float, began: float, ended: float, spans: list[Json]) -> Json:
    """Times are in milliseconds from the turn's start; `queued_ms` is the wait before it."""
    for span in spans:
        span["start_ms"] = _ms(span.pop("started_at") - began)
    times = {"queued_ms": _ms(began - received_at), "ms": _ms(ended - began)}
    return {"id": id, "started_at": began, **times, "spans": spans}


def _status(turn: Turn) -> str:
    """How it ended for its user."""
    ended = {step.status for step in _told_steps(turn)}
    ended |= {called.span.status for called in turn.all(Called) if called.span.kind == "plan"}
    ended |= {note.status for note in turn.all(Noted)}
    ended |= {"refused"} if turn.is_stopped else set()
    return next((each for each in WORST_FIRST[1:] if each in ended), "ok")


def _told_steps(turn: Turn) -> list[Step]:
    """A refusal that the planner has got round does not count, and neither does a repeat."""
    steps = [s for s in turn.steps if not (is_for_planner(s) and s.round < turn.rounds)]
    return [step for step in steps if not (step.ended and step.ended.repeats)]


def _causes(turn: Turn) -> Iterator[tuple[Cause | None, str | None]]:
    """Each with its expert. A task that was never sent has none, since a user may make one up."""
    calls = turn.all(Called)
    yield from ((called.span.cause, None) for called in calls if called.span.kind == "plan")
    for step in _told_steps(turn):
        spans = {called.span.status: called.span for called in calls if called.step == step.key}
        for ending in step.outcomes if step.writes else filter(None, [step.ended]):
            span = spans.get(ending.result.status)
            cause = ending.cause or (span.cause if span else cause_of(ending.result))
            is_experts = spans and not ending.cause and cause != "unknown_expert"
            yield cause, step.task.expert if is_experts else None
    for note in turn.all(Noted):
        yield "expert_unavailable" if note.status == "unavailable" else note.cause, None
    yield from ((stop.cause, None) for stop in turn.all(Stopped))


def _ms(seconds: float) -> float:
    return round(max(seconds, 0) * 1000, 1)
