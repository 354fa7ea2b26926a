"""The interrupt and its answer, in the format of LangChain's human-in-the-loop middleware."""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from bulkheads.contract import Proposal
from bulkheads.errors import BulkheadsError, explain
from bulkheads.orchestrator.conversation.fold import Turn, Write


class EditedAction(BaseModel):
    name: str | None = None
    args: dict[str, Any]


class Decision(BaseModel):
    type: Literal["approve", "edit", "revise", "reject"]
    """`revise` is ours: an edit that is always asked again, so that its effect is seen first."""
    edited_action: EditedAction | None = None
    message: str | None = None
    """Why it is rejected, or what is wanted instead."""


class _Answer(BaseModel):
    decisions: list[Decision]


def card(turn: Turn, error: str | None = None) -> dict[str, Any]:
    """The interrupt's value."""
    experts = {write.id: step.task.expert for step in turn.steps for write in step.waiting}
    actions = [_action(write, experts[write.id]) for write in turn.waiting]
    configs = [_config(write.proposed.proposal) for write in turn.waiting]
    reasons = (each["refused_edit"]["reason"] for each in actions if "refused_edit" in each)
    error = error or " ".join(dict.fromkeys(reasons))
    asked = {"action_requests": actions, "review_configs": configs}
    return asked | ({"error": error} if error else {})


def _config(proposal: Proposal) -> dict[str, Any]:
    allowed = ["approve", "edit", "reject"] if proposal.editable else ["approve", "reject"]
    return {"action_name": proposal.operation, "allowed_decisions": allowed}


def _action(write: Write, expert: str) -> dict[str, Any]:
    proposal, refused = write.proposed.proposal, write.proposed.refused_edit
    return {
        "name": proposal.operation,
        "args": proposal.arguments,
        "description": proposal.effect,
        "expert": expert,
        **proposal.model_dump(include={"approver", "approver_role"}, exclude_none=True),
        **({"refused_edit": refused} if refused else {}),
    }


def read_decisions(answer: Any, writes: list[Write]) -> dict[str, Decision]:
    """The decision on each write, by its id, or `BulkheadsError` saying what is wrong with them."""
    shape = '{"decisions": [{"type": "approve"}]}'
    if isinstance(answer, str):  # as LangGraph's /a2a makes of a text that names the task
        raise BulkheadsError(f"Words cannot decide this. Resume with {shape}.")
    try:
        decisions = _Answer.model_validate(answer).decisions
    except ValidationError as error:
        raise BulkheadsError(f"Resume with {shape}. {explain(error)}.") from None
    if len(decisions) != len(writes):
        raise BulkheadsError(
            f"Give {len(writes)} decisions, one for each action, not {len(decisions)}."
        )
    for decision, write in zip(decisions, writes, strict=True):
        edit, name = decision.edited_action, write.proposed.proposal.operation
        if decision.type not in ("edit", "revise"):
            continue
        if not write.proposed.proposal.editable:
            raise BulkheadsError("That cannot be edited. Reject it, and say what you want instead.")
        if edit is None or edit.name not in (None, name):
            raise BulkheadsError(f"An edit needs `edited_action` with the name {name} and `args`.")
    return {write.id: decision for write, decision in zip(writes, decisions, strict=True)}
