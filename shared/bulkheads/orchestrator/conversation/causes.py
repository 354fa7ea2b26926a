"""Why a request, or a part of one, was refused or has failed. Operators are shown these codes."""

from typing import Literal

from bulkheads.contract import Result

Cause = Literal[
    # The request
    "bad_request",
    "bad_decision",
    "not_signed_in",
    "sign_in_unavailable",
    "thread_not_found",
    "question_closed",
    "body_too_large",
    "too_many_messages",
    "message_too_long",
    "attachment_too_large",
    "attachment_not_taken",
    "too_many_tasks",
    "nested_too_deep",
    "inputs_too_large",
    # Its user, its conversation and the load
    "too_many_requests",
    "too_many_runs_for_user",
    "too_many_runs",
    "throttled",
    "too_many_waiting",
    "approval_expired",
    "conversation_busy",
    "conversation_lost",
    "conversation_too_long",
    "conversation_too_large",
    # The orchestrator
    "too_many_rounds",
    "too_many_model_calls",
    "loop",
    "request_timed_out",
    "refused_by_middleware",
    "orchestrator_failed",
    "abandoned",
    # A model
    "model_failed",
    "model_timed_out",
    "model_declined",
    "no_valid_plan",
    # An expert
    "unknown_expert",
    "not_allowed",
    "handoff_not_allowed",
    "wrong_arguments",
    "refused_by_expert",
    "task_too_large",
    "expert_busy",
    "breaker_open",
    "expert_unavailable",
    "expert_timed_out",
    "expert_failed",
    "outcome_unknown",
]

LIMITS: dict[Cause, str] = {
    "body_too_large": "BULKHEADS_MAX_BODY_BYTES",
    "too_many_messages": "BULKHEADS_MAX_MESSAGES",
    "message_too_long": "BULKHEADS_MAX_MESSAGE_CHARS",
    "attachment_too_large": "BULKHEADS_MAX_ATTACHMENT_BYTES",
    "attachment_not_taken": "attachments",
    "too_many_tasks": "BULKHEADS_MAX_TASKS",
    "nested_too_deep": "BULKHEADS_MAX_NESTING",
    "inputs_too_large": "BULKHEADS_MAX_INPUT_BYTES",
    "too_many_requests": "BULKHEADS_REQUESTS_PER_MINUTE",
    "too_many_runs_for_user": "BULKHEADS_MAX_RUNS_PER_USER",
    "too_many_runs": "BULKHEADS_MAX_RUNS",
    "throttled": "BULKHEADS_BUSY_TASKS_PER_SECOND",
    "too_many_waiting": "BULKHEADS_MAX_WAITING_PER_USER",
    "approval_expired": "BULKHEADS_APPROVAL_SECONDS",
    "conversation_too_long": "BULKHEADS_MAX_CONVERSATION_TURNS",
    "conversation_too_large": "BULKHEADS_MAX_CONVERSATION_BYTES",
    "too_many_rounds": "BULKHEADS_MAX_ROUNDS",
    "too_many_model_calls": "BULKHEADS_MAX_MODEL_CALLS",
    "request_timed_out": "BULKHEADS_REQUEST_DEADLINE_SECONDS",
    "model_timed_out": "BULKHEADS_MODEL_TIMEOUT_SECONDS",
    "handoff_not_allowed": "handoffs",
    "task_too_large": "BULKHEADS_MAX_BODY_BYTES",
    "expert_busy": "limits.max_in_flight",
    "breaker_open": "limits.breaker_failures",
    "expert_timed_out": "limits.deadline_seconds",
}
"""The setting, or the key of an expert's manifest, that an operator would change."""

_BY_ERROR: dict[str | None, Cause] = {
    "CircuitOpen": "breaker_open",
    "NoFreeSlot": "expert_busy",
    "HTTP 413": "task_too_large",
    "ModelTimeoutError": "model_timed_out",
    "ContextOverflowError": "model_declined",
    "ModelRefusalError": "model_declined",
    "Blocked": "refused_by_middleware",
}
_BY_STATUS: dict[str, Cause] = {
    "refused": "refused_by_expert",
    "denied": "not_allowed",
    "failed": "expert_failed",
    "unavailable": "expert_unavailable",
    "timeout": "expert_timed_out",
}


def cause_of(result: Result) -> Cause | None:
    """As far as its fields tell. It is None for a task that has neither failed nor been refused."""
    match result:
        case Result(status="unknown"):
            return "outcome_unknown"
        case Result(status="skipped", answered_by="expert"):
            return "too_many_model_calls"
        case Result(status="refused", code="wrong_arguments"):
            return "wrong_arguments"
        case Result(status="denied") if result.handoff:
            return "handoff_not_allowed"
    by_status = _BY_STATUS.get(result.status)
    return by_status and _BY_ERROR.get(result.error, by_status)


def for_ledger(cause: Cause, expert: str | None = None) -> dict[str, str | None]:
    return {"code": cause, "limit": LIMITS.get(cause), "expert": expert}
