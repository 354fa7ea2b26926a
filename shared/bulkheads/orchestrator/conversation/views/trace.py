"""A turn's calls and their cost: whole for its user, and with no words for an operator."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bulkheads.contract import Usage
from bulkheads.orchestrator.conversation.events import WORST_FIRST, Called, Noted, Span
from bulkheads.orchestrator.conversation.fold import Turn
from bulkheads.orchestrator.conversation.views.planner import is_for_planner

Json = dict[str, Any]


@dataclass(frozen=True)
class LedgerEntry:
    """The operator's view of a turn."""

    trace: Json
    cost: Json
    status: str


def for_user(turn: Turn) -> Json:
    asked, spans = turn.asked, [called.span for called in _calls(turn)]
    shown = [span.model_dump(mode="json", exclude={"error"}) for span in spans]
    ended_at = turn.events[-1].at if turn.events else asked.at
    return _trace(asked.trace_id, asked.received_at, asked.at, ended_at, shown)


def for_operator(turn: Turn, status: str | None = None) -> LedgerEntry:
    asked, calls = turn.asked, _calls(turn)
    spans = [_bare(called) for called in calls]
    trace = _trace(asked.trace_id, asked.received_at, asked.at, time.time(), spans)
    return LedgerEntry(trace, cost(calls), status or _status(turn))


def of_work(trace_id: str, called: Called) -> LedgerEntry:
    """What an expert did after its turn had ended is an entry of its own."""
    began = called.span.started_at
    trace = _trace(trace_id, began, began, time.time(), [_bare(called)])
    return LedgerEntry(trace, cost([called]), called.span.status)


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
    """How it ended for its user. A refusal that the planner has got round does not count."""
    steps = [s for s in turn.steps if not (is_for_planner(s) and s.round < turn.rounds)]
    ended = {step.status for step in steps if not (step.ended and step.ended.repeats)}
    ended |= {called.span.status for called in turn.all(Called) if called.span.kind == "plan"}
    ended |= {note.status for note in turn.all(Noted)}
    ended |= {"refused"} if turn.is_stopped else set()
    return next((each for each in WORST_FIRST[1:] if each in ended), "ok")


def _ms(seconds: float) -> float:
    return round(max(seconds, 0) * 1000, 1)
