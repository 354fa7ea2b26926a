"""The states of work that outlives its turn, each as the values of its row's columns."""

import time
from typing import Any

from sqlalchemy import func

from bulkheads.contract import Proposal, Result
from bulkheads.manifest import Limits
from bulkheads.orchestrator.tables import Work

Change = dict[str, Any]

DAY_SECONDS = 24 * 3600
SETTLE_FOR_SECONDS = 7 * DAY_SECONDS
_SHORTEST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = {"running": 5, "cancelling": 5, "granted": 60}


def waiting(proposal: Proposal, days: float) -> Change:
    now = time.time()
    return _entering("waiting", due_at=now + days * DAY_SECONDS) | {
        "proposal": proposal.model_dump(),
        "approver": proposal.approver,
        "approver_role": proposal.approver_role,
        "raised_at": now,
        "expires_at": now + days * DAY_SECONDS,
        "announce_at": now,
        "decision": None,
        "job": None,
        "sends": 0,
    }


def granted(by: str, roles: tuple[str, ...], message: str | None, *, due_at: float) -> Change:
    """It is sent until its expert answers, for up to a day."""
    return _entering("granted", due_at=due_at) | {
        "decision": {"by": by, "roles": roles, "message": message},
        "approved_at": time.time(),
        "expires_at": time.time() + DAY_SECONDS,
        "announce_at": None,
        "notice": None,
    }


def running(started: Result, limits: Limits) -> Change:
    """Its expert ends it at its time limit. It expires here in case that expert is never heard."""
    return _entering("running", due_at=time.time() + _SHORTEST_PAUSE_SECONDS) | {
        "job": started.ticket,
        "result": None,
        "announce_at": None,
        "notice": None,
        "expires_at": time.time() + limits.job_seconds + limits.deadline_seconds,
    }


def cancelling() -> Change:
    return _entering("cancelling", due_at=time.time() + _SHORTEST_PAUSE_SECONDS)


def in_doubt(result: Result) -> Change:
    due_at = time.time() + _SHORTEST_PAUSE_SECONDS
    return _entering("unknown", due_at=due_at) | {"result": result.model_dump(mode="json")}


def closed(result: Result) -> Change:
    """For an outcome that comes outside its turn, and so is still to be told."""
    return _entering("closed", due_at=None) | {
        "result": result.model_dump(mode="json"),
        "notice": "due",
        "announce_at": time.time(),
        "payload": None,
        "asker": None,
    }


def later(row: Work) -> float:
    """When to try again. The pause is a tenth of the time that it has been in its state."""
    now = time.time()
    pause = max((now - (row.changed_at or row.approved_at or now)) / 10, _SHORTEST_PAUSE_SECONDS)
    return now + min(pause, _LONGEST_PAUSE_SECONDS.get(row.state, 3600))


def _entering(state: str, *, due_at: float | None) -> Change:
    now = time.time()
    opened_at = func.coalesce(Work.opened_at, now)
    times = {"opened_at": opened_at, "changed_at": now, "due_at": due_at}
    return {"state": state, "told_in": None, **times}
