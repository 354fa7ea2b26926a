"""The state machine of writes and jobs: its states, its transitions, and what each one sets."""

import json
import time
from enum import StrEnum
from typing import Any

from sqlalchemy import case, func

from bulkheads.contract import Proposal, Result
from bulkheads.identity.shared_claims import names_to_share, values_of
from bulkheads.identity.tokens import Caller, listed
from bulkheads.manifest import Limits, Manifest
from bulkheads.orchestrator.writes.table import Work


class State(StrEnum):
    PROPOSED = "proposed"
    """It waits for its user."""
    WAITING = "waiting"
    """It waits for its approver."""
    APPROVED = "approved"
    """It is sent until its expert has taken it."""
    RUNNING = "running"
    """It is a job at its expert."""
    CANCELLING = "cancelling"
    UNKNOWN = "unknown"
    """It may have been made, and its expert is asked until it says."""
    CLOSED = "closed"


UNDECIDED = (State.PROPOSED, State.WAITING)
"""A person is to decide, so nothing of the write can have happened."""
_ANSWERED = {*UNDECIDED, State.RUNNING, State.CANCELLING, State.UNKNOWN, State.CLOSED}
"""Where an expert's answer can lead. One that asks again has found the effect changed."""

TRANSITIONS: dict[str, set[State]] = {
    State.PROPOSED: {State.PROPOSED, State.WAITING, State.APPROVED, State.CLOSED},
    State.WAITING: {State.APPROVED, State.CLOSED},
    State.APPROVED: _ANSWERED,
    State.RUNNING: _ANSWERED,
    State.CANCELLING: _ANSWERED,
    State.UNKNOWN: _ANSWERED,
    State.CLOSED: {State.PROPOSED},  # a retry of a write that was not made
}

Change = dict[str, Any]
"""The values of a row's columns."""

DAY_SECONDS = 24 * 3600
SETTLE_FOR_SECONDS = 7 * DAY_SECONDS
LEASE_SECONDS = 15
"""How long a row is left to the replica that has taken it up."""
_SHORTEST_PAUSE_SECONDS = 1
_JOB_SHARE = 0.25
"""A user may be waiting for a job, so its shortest pause is only this part of that."""
_LONGEST_PAUSE_SECONDS: dict[str, float] = {
    State.RUNNING: 5,
    State.CANCELLING: 5,
    State.APPROVED: 60,
}


def proposed(proposal: Proposal) -> Change:
    """Within its turn, which shows it at once."""
    now = time.time()
    times = {"raised_at": now, "changed_at": now}
    return {"state": State.PROPOSED, "proposal": proposal.model_dump(), "notice": None, **times}


def changed(proposal: Proposal, days: float) -> Change:
    """After its turn. Its user confirms the new effect before anything else is done."""
    news = {"has_changed": True, "notice": "due", "announce_at": None}
    return _undecided(State.PROPOSED, proposal, days) | news


def waiting(proposal: Proposal, same: str, days: float) -> Change:
    return _undecided(State.WAITING, proposal, days) | {"same": same, "announce_at": time.time()}


def same_of(proposal: Proposal, manifest: Manifest | None, asker: dict[str, Any] | None) -> str:
    """The claims that its approver must have, as `Work.same` keeps them."""
    names = names_to_share(proposal, manifest.claims if manifest else ())
    return values_of(names, (asker or {}).get("claims", {}))


def approved(proposal: Proposal, *, asked: bool) -> Change:
    """By its user alone, or by nobody. An edit may have freed it of the approver that it had."""
    own = {"proposal": proposal.model_dump(), "approver": None, "approver_role": None, "sends": 0}
    return _approved({"asked": asked}) | own


def granted(row: Work, by: Caller, message: str | None) -> Change:
    claims = listed(by.claims, json.loads(row.same or "{}"))
    return _approved({"by": by.user, "roles": by.roles, "claims": claims, "message": message})


def undelivered(row: Work) -> Change:
    """The copy that was counted never left. It stays approved, and from now on has a ticket."""
    return {"sends": Work.sends - 1, "due_at": later(row), "opened_at": _ticket()}


def running(started: Result, limits: Limits) -> Change:
    """Its expert ends it at its time limit. It expires here in case that expert is never heard."""
    return _with_ticket(State.RUNNING) | {
        "job": started.ticket,
        "result": None,
        "announce_at": None,
        "notice": None,
        "expires_at": time.time() + limits.job_seconds + limits.deadline_seconds,
    }


def cancelling() -> Change:
    return _with_ticket(State.CANCELLING)


def in_doubt(result: Result) -> Change:
    news = {"result": result.model_dump(mode="json"), "notice": "due"}
    return _with_ticket(State.UNKNOWN) | news


def closed(result: Result) -> Change:
    """The webhook is told only of what has a ticket."""
    now = time.time()
    return {
        "state": State.CLOSED,
        "result": result.model_dump(mode="json"),
        "notice": "due",
        "changed_at": now,
        "announce_at": case((Work.opened_at.is_not(None), now)),
        **dict.fromkeys(["due_at", "payload", "asker"]),
    }


def later(row: Work) -> float:
    """When to try again. The pause is a tenth of the time that it has been in its state."""
    now = time.time()
    pause = max((now - (row.changed_at or row.approved_at or now)) / 10, _shortest_pause(row.state))
    return now + min(pause, _LONGEST_PAUSE_SECONDS.get(row.state, 3600))


def _approved(decision: dict[str, Any]) -> Change:
    """Whoever approves it sends it. If they die first, it is taken up after the lease."""
    now = time.time()
    return {
        "state": State.APPROVED,
        "decision": decision,
        "approved_at": now,
        "changed_at": now,
        "due_at": now + LEASE_SECONDS,
        "expires_at": now + DAY_SECONDS,
        "announce_at": None,
        "notice": None,
    }


def _undecided(state: State, proposal: Proposal, days: float) -> Change:
    now = time.time()
    return _with_ticket(state) | {
        "proposal": proposal.model_dump(),
        "approver": proposal.approver,
        "approver_role": proposal.approver_role,
        "raised_at": now,
        **dict.fromkeys(["due_at", "expires_at"], now + days * DAY_SECONDS),
        "decision": None,
        "job": None,
        "sends": 0,
    }


def _with_ticket(state: State) -> Change:
    now = time.time()
    due_at = now + _shortest_pause(state)
    return {"state": state, "opened_at": _ticket(), "changed_at": now, "due_at": due_at}


def _shortest_pause(state: str) -> float:
    return _SHORTEST_PAUSE_SECONDS * (_JOB_SHARE if state == State.RUNNING else 1)


def _ticket() -> Any:
    return func.coalesce(Work.opened_at, time.time())
