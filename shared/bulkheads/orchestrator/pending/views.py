"""A row as its user, its turn, its approver and an operator see it."""

from typing import Any

from bulkheads.contract import Result
from bulkheads.orchestrator.pending import words
from bulkheads.orchestrator.tables import UNDECIDED, Work


def outcome(row: Work) -> Result | None:
    if row.state not in ("closed", "unknown") or not row.result:
        return None
    return Result.model_validate(row.result | {"ticket": row.id if row.opened_at else None})


def status(row: Work) -> str:
    if row.state == "closed" and row.result:
        return str(row.result["status"])
    return "unknown" if row.state == "unknown" else "pending"


def for_turn(row: Work, thread: str) -> Result:
    answer = f"{words.under_way(row)} {words.will_tell(row, thread)}"
    return outcome(row) or Result.of(row.task, "pending", answer, ticket=row.id)


def for_owner(row: Work) -> dict[str, Any]:
    return {
        "ticket": row.id,
        "status": status(row),
        "progress": words.progress(row),
        "result": outcome(row),
        "expert": row.expert,
        "effect": row.proposal["effect"],
        "thread_id": row.thread_id,
        "opened_at": row.opened_at,
        "file": words.file_name(row),
        "can_cancel": row.state in (*UNDECIDED, "running"),
        "has_news": row.notice == "due" or (row.state == "unknown" and row.notice is None),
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
        "can_cancel": row.state in (*UNDECIDED, "granted", "running"),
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
        "expires_at": row.expires_at if row.state == "waiting" else None,
    }
