"""The states of work that outlives its turn, each as the values of its row's columns."""

import json
import time
from typing import Any

from sqlalchemy import func

from bulkheads.contract import Proposal, Result
from bulkheads.identity.shared_claims import names_to_share, values_of
from bulkheads.identity.tokens import Caller, listed
from bulkheads.manifest import Limits, Manifest
from bulkheads.orchestrator.tables import Work

Change = dict[str, Any]

DAY_SECONDS = 24 * 3600
SETTLE_FOR_SECONDS = 7 * DAY_SECONDS
_SHORTEST_PAUSE_SECONDS = 1
_LONGEST_PAUSE_SECONDS = {"running": 5, "cancelling": 5, "granted": 60}


def waiting(proposal: Proposal, same: str, days: float) -> Change:
    return _undecided("waiting", proposal, days) | {"same": same, "announce_at": time.time()}


def changed(proposal: Proposal, days: float) -> Change:
    """Its user confirms the new effect before any approver is asked again."""
    news = {"has_changed": True, "notice": "due", "announce_at": None}
    return _undecided("changed", proposal, days) | news


def same_of(proposal: Proposal, manifest: Manifest | None, asker: dict[str, Any] | None) -> str:
    """The claims that its approver must have, as `Work.same` keeps them."""
    names = names_to_share(proposal, manifest.claims if manifest else ())
    return values_of(names, (asker or {}).get("claims", {}))


def granted(row: Work, by: Caller, message: str | None, *, due_at: float) -> Change:
    """It is sent until its expert answers, for up to a day."""
    claims = listed(by.claims, json.loads(row.same or "{}"))
    return _entering("granted", due_at=due_at) | {
        "decision": {"by": by.user, "roles": by.roles, "claims": claims, "message": message},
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


def _undecided(state: str, proposal: Proposal, days: float) -> Change:
    now = time.time()
    return _entering(state, due_at=now + days * DAY_SECONDS) | {
        "proposal": proposal.model_dump(),
        "approver": proposal.approver,
        "approver_role": proposal.approver_role,
        "raised_at": now,
        "expires_at": now + days * DAY_SECONDS,
        "decision": None,
        "job": None,
        "sends": 0,
    }


def _entering(state: str, *, due_at: float | None) -> Change:
    now = time.time()
    opened_at = func.coalesce(Work.opened_at, now)
    times = {"opened_at": opened_at, "changed_at": now, "due_at": due_at}
    return {"state": state, "told_in": None, **times}
