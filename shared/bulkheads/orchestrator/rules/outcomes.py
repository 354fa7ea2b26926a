"""From the outcomes of a task's writes to its one result."""

from typing import Any

from bulkheads.contract import Proposal, Result, Status, Usage
from bulkheads.orchestrator.turn import Step


def take_outcomes(step: Step, outcomes: dict[str, Result]) -> Result:
    """Note each write's outcome in its step, and sum them up as the task's one result."""
    gone = Result.of(step.task, "rejected", "That proposal is not on record, so nothing was done.")
    again: list[Proposal] = []
    for id in [id for id, outcome in step.writes.items() if outcome is None]:
        outcome = outcomes.get(id, gone)
        if outcome.status == "needs_approval":
            again += outcome.proposals[:1]
        else:
            step.writes[id] = outcome

    usage = sum((span.usage for span in step.spans), Usage())
    if again:
        effects = "\n".join(proposal.effect for proposal in again)
        return Result.of(step.task, "needs_approval", effects, proposals=again, usage=usage)
    ended = [outcome for outcome in step.writes.values() if outcome]
    statuses: list[Status] = [outcome.status for outcome in ended]
    statuses.sort(key=lambda status: status == "handoff")  # a handoff's result is not told
    # Any status but these two promises that nothing changed.
    first: tuple[Status, ...] = ("unknown", "ok")
    summary: dict[str, Any] = {
        "task_id": step.task.id,
        "status": next((each for each in first if each in statuses), statuses[0]),
        "answer": "\n".join(outcome.answer for outcome in ended),
        "usage": usage,
    }
    if len(ended) > 1:
        summary["data"] = [each.model_dump(include={"status", "answer", "data"}) for each in ended]
    return ended[0].model_copy(update=summary)
