"""What is true of approved writes: of one whose outcome is in doubt, and of several together."""

from collections.abc import Awaitable, Callable
from typing import Any

from bulkheads.contract import FAILURES, Proposal, Result, Status, Usage

WasOnlyCopy = Callable[[Result], Awaitable[bool]]


async def final_outcome(
    sent: Result,
    settle: Callable[[], Awaitable[Result]],
    was_only_copy: WasOnlyCopy | None = None,
) -> Result:
    """Turn the result of sending a write into what is true of the write itself.

    Every status but `ok`, `pending` and `unknown` promises that nothing changed. This copy did
    nothing, but an earlier one may have landed, or may land yet. Only settling rules that out: the
    expert then reports the write as done, or voids its idempotency key.

    Args:
        was_only_copy: Lets a caller that counts its copies keep the result without settling.
            For any other caller, the expert's own answer stands and a failure is settled.
    """
    if sent.status in ("ok", "pending"):
        return sent
    is_unclear = sent.status == "unknown" or (
        sent.status == "needs_approval" and not sent.proposals
    )
    if not is_unclear and (
        await was_only_copy(sent) if was_only_copy else sent.status not in FAILURES
    ):
        return sent
    settled = await settle()
    if (sent.status, settled.status) == ("refused", "failed"):
        return sent  # both say that nothing changed, and the refusal says why
    error = None if settled.status == "ok" else sent.error
    return settled.model_copy(update={"usage": sent.usage, "retries": sent.retries, "error": error})


def summed_up(outcomes: list[Result]) -> Result:
    """The one result of a task that had these writes."""
    statuses: list[Status] = [each.status for each in outcomes]
    statuses.sort(key=lambda status: status == "handoff")  # a handoff's result is not told
    first: tuple[Status, ...] = ("unknown", "pending", "ok")  # the others say nothing changed
    status = next((each for each in first if each in statuses), statuses[0])
    deciding = [each for each in outcomes if each.status == status]
    summary: dict[str, Any] = {
        "status": status,
        "code": deciding[0].code if len({each.code for each in deciding}) == 1 else None,
        "answered_by": deciding[0].answered_by,
        "answer": "\n".join(each.answer for each in outcomes),
        "usage": sum((each.usage for each in outcomes), Usage()),
        "proposals": [proposal for each in outcomes for proposal in each.proposals],
        "ticket": deciding[0].ticket,
    }
    if len(outcomes) > 1:
        shown = {"status", "answer", "data"}
        summary["data"] = [
            each.model_dump(include=shown | {"ticket"} if each.ticket else shown)
            for each in outcomes
        ]
    return outcomes[0].model_copy(update=summary)


async def unasked(result: Result, apply: Callable[[Proposal], Awaitable[Result]]) -> Result:
    """Apply a result's proposals, if none of them needs asking."""
    if not result.proposals or any(each.required for each in result.proposals):
        return result
    outcomes = []
    for proposal in result.proposals:
        outcomes.append(outcome := await apply(proposal))
        if outcome.status == "unknown":  # for its caller to apply again
            outcome.proposals = [proposal]
    summary = summed_up(outcomes)
    return summary.model_copy(
        update={"task_id": result.task_id, "usage": summary.usage + result.usage}
    )
