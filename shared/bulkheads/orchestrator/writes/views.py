"""A row as its user, its turn, its approver and an operator see it."""

from typing import Any

from bulkheads.contract import Result, returned
from bulkheads.orchestrator.writes import wording
from bulkheads.orchestrator.writes.states import UNDECIDED, State
from bulkheads.orchestrator.writes.table import Work


def outcome(row: Work) -> Result | None:
    if row.state == State.UNKNOWN and not row.result:  # a release's run died while it sent this
        return Result.of(row.task, "unknown", wording.IN_DOUBT, ticket=row.id)
    if row.state not in (State.CLOSED, State.UNKNOWN) or not row.result:
        return None
    return Result.model_validate(row.result | {"ticket": row.id if row.opened_at else None})


def status(row: Work) -> str:
    if row.state == State.CLOSED and row.result:
        return str(row.result["status"])
    return "unknown" if row.state == State.UNKNOWN else "pending"


def can_cancel(row: Work, *, by_operator: bool = False) -> bool:
    """A user may take back their own approval until it is made, but not an approver's."""
    if row.state == State.APPROVED:
        return by_operator or not row.whom
    return row.state in (*UNDECIDED, State.RUNNING)


def for_turn(row: Work, thread: str) -> Result:
    answer = wording.followed(wording.under_way(row), wording.will_tell(row, thread))
    return outcome(row) or Result.of(row.task, "pending", answer, ticket=row.id)


def for_owner(row: Work) -> dict[str, Any]:
    files = returned.listed((row.result or {}).get("data"), f"/pending/{row.id}")
    return {
        "ticket": row.id,
        "status": status(row),
        "progress": wording.progress(row),
        "result": outcome(row),
        "expert": row.expert,
        "effect": row.proposal["effect"],
        "thread_id": row.thread_id,
        "opened_at": row.opened_at,
        "files": files,
        "file": files[0]["name"] if files else None,
        "can_cancel": can_cancel(row),
        "has_news": row.notice == "due",
    }


def for_operator(row: Work, *, is_sealed: bool) -> dict[str, Any]:
    """Enough to find and withdraw it: no answer, and no words of a job's task."""
    effect = row.proposal["effect" if row.is_write else "operation"] or "a job"
    return {
        "ticket": row.id,
        "status": status(row),
        "user": row.user_id,
        "expert": row.expert,
        "effect": "(sealed)" if is_sealed else effect,
        "opened_at": row.opened_at,
        "can_cancel": can_cancel(row, by_operator=True),
    }


def for_approver(row: Work) -> dict[str, Any]:
    """Nothing of the conversation, and nothing of what the write returned."""
    return {
        "ticket": row.id,
        "status": status(row),
        "requester": row.user_id,
        "expert": row.expert,
        "operation": row.proposal["operation"],
        "effect": row.proposal["effect"],
        "digest": row.proposal["digest"],
        "opened_at": row.opened_at,
        "expires_at": row.expires_at if row.state == State.WAITING else None,
    }
