"""What a caller sees of a turn: its results, trace and cost."""

import time
from typing import Any

from bulkheads.contract import Usage
from bulkheads.orchestrator.state import Json, State
from bulkheads.orchestrator.turn import Turn


def publish(turn: Turn) -> State:
    """The state update that stores a turn and shows how far it has come."""
    return {
        "turn": turn.model_dump(mode="json", exclude_defaults=True),
        "results": [step.result.model_dump(mode="json") for step in turn.steps if step.result],
        "active_expert": turn.active.expert if turn.active else None,
        "planner": turn.planner,
        "trace": trace(turn),
        "cost": cost(turn),
    }


def trace(turn: Turn) -> Json:
    """Times are in milliseconds from the turn's start; `queued_ms` is the wait before it."""
    spans: list[dict[str, Any]] = [
        span.model_dump(mode="json", exclude={"started_at"})
        | {"start_ms": _ms(span.started_at - turn.started_at)}
        for span in turn.all_spans()
    ]
    return {
        "id": turn.trace_id,
        "started_at": turn.started_at,
        "queued_ms": _ms(turn.started_at - turn.received_at),
        "ms": _ms(time.time() - turn.started_at),
        "spans": spans,
    }


def cost(turn: Turn) -> Json:
    by_expert: dict[str, Usage] = {}
    for span in turn.all_spans():
        by_expert[span.expert] = by_expert.get(span.expert, Usage()) + span.usage
    total = sum(by_expert.values(), Usage())
    return total.model_dump() | {"by_expert": {k: v.model_dump() for k, v in by_expert.items()}}


def _ms(seconds: float) -> float:
    return round(max(seconds, 0) * 1000, 1)
