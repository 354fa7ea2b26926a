"""How the orchestrator and its model fare. These are pure functions of the ledger's turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from bulkheads.admin.percentiles import percentiles
from bulkheads.admin.tables import LedgerRow
from bulkheads.orchestrator.conversation.causes import Cause, for_ledger

_LATEST = 20
_HUNG_MS = 20_000
"""A call that its user gives up sooner says nothing of the model."""
_NOT_THE_MODELS = (
    "model_declined",
    "refused_by_middleware",
    "too_many_model_calls",
    "orchestrator_failed",
)


@dataclass(frozen=True)
class _Outcome:
    """How one turn, or one call to the model, has ended."""

    at: float
    ms: float | None
    trace: str
    cause: Cause | None
    error: str | None = None


def of_orchestrator(turns: Sequence[LedgerRow]) -> dict[str, Any]:
    """Only its own faults count, such as an exception in its middleware."""
    outcomes = []
    for row in turns:
        is_broken = any(each["code"] == "orchestrator_failed" for each in row.causes or [])
        cause: Cause | None = "orchestrator_failed" if is_broken else None
        ms, has_waited = row.trace["ms"], any(map(_waits, row.trace["spans"]))
        at = row.started_at + ms / 1000
        outcomes.append(_Outcome(at, None if has_waited else ms, row.trace_id, cause))
    return _summed_up(outcomes, if_none="up")


def of_model(turns: Sequence[LedgerRow]) -> dict[str, Any]:
    outcomes = []
    for row in turns:
        for span in filter(_tells_of_model, row.trace["spans"]):
            at = row.started_at + (span["start_ms"] + span["ms"]) / 1000
            cause = None if span["status"] == "ok" else span.get("cause", "model_failed")
            outcomes.append(_Outcome(at, span["ms"], row.trace_id, cause, span.get("error")))
    return _summed_up(outcomes, if_none="idle")


def _waits(span: dict[str, Any]) -> bool:
    """Whether the length of its turn holds the time that a person or a job has taken."""
    return span["kind"] in ("write", "job") or span["status"] == "needs_approval"


def _tells_of_model(span: dict[str, Any]) -> bool:
    if span["kind"] not in ("plan", "answer") or not span["usage"]["model_calls"]:
        return False
    is_stopped = span["status"] == "abandoned" and span["ms"] < _HUNG_MS
    return not is_stopped and span.get("cause") not in _NOT_THE_MODELS


def _summed_up(outcomes: list[_Outcome], if_none: str) -> dict[str, Any]:
    outcomes.sort(key=lambda each: each.at)
    failures = [
        for_ledger(each.cause) | {"error": each.error, "trace": each.trace, "at": each.at}
        for each in outcomes
        if each.cause
    ]
    return {
        "health": _health([bool(each.cause) for each in outcomes]) if outcomes else if_none,
        "calls": len(outcomes),
        "failures": len(failures),
        **percentiles(each.ms for each in outcomes if each.ms is not None),
        "last_failure": failures[-1] if failures else None,
    }


def _health(has_failed: list[bool]) -> str:
    """One outage ends with its first success. Failures that come and go do not.

    They come and go if only some replicas fail, for example.
    """
    if has_failed[-1]:
        return "failing"
    recoveries = sum(before and not after for before, after in pairwise(has_failed[-_LATEST:]))
    return "unsteady" if recoveries > 1 else "up"
