"""The interrupt and its answer, in the format of LangChain's human-in-the-loop middleware."""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from bulkheads.contract import Proposal
from bulkheads.contract.unknown import with_warning
from bulkheads.errors import BulkheadsError, explain
from bulkheads.orchestrator.tables import Work
from bulkheads.orchestrator.turn import RefusedEdit, Turn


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


def question(rows: list[Work], turn: Turn, in_doubt: list[Work]) -> dict[str, Any]:
    """The interrupt's value."""
    shown, refused = turn.shown(), turn.refused_edits
    actions = [_action(row, shown.get(row.id), refused.get(row.id), in_doubt) for row in rows]
    allowed = ["approve", "edit", "reject"]
    configs = [{"action_name": each["name"], "allowed_decisions": allowed} for each in actions]
    asked = {"action_requests": actions, "review_configs": configs}
    error = turn.resume_error or " ".join(dict.fromkeys(each.reason for each in refused.values()))
    return asked | ({"error": error} if error else {})


def _action(
    row: Work, own: Proposal | None, refused: RefusedEdit | None, in_doubt: list[Work]
) -> dict[str, Any]:
    proposal = Proposal.model_validate(row.proposal)
    if own and own.digest != proposal.digest:  # the decision will be held against this digest
        proposal = own
    repeats = may_repeat(row, proposal, in_doubt)
    return {
        "name": proposal.operation,
        "args": proposal.arguments,
        "description": with_warning(proposal.effect) if repeats else proposal.effect,
        "expert": row.expert,
        **proposal.model_dump(include={"approver", "approver_role"}, exclude_none=True),
        **({"refused_edit": refused.model_dump()} if refused else {}),
    }


def may_repeat(row: Work, proposal: Proposal, in_doubt: list[Work]) -> bool:
    """Whether the expert warns, or we know, that an equal write has an unknown outcome."""
    others = [each for each in in_doubt if each.id != row.id and each.expert == row.expert]
    return proposal.may_repeat or any(
        each.operation == proposal.operation
        and (each.arguments == proposal.arguments or each.effect == proposal.effect)
        for each in (Proposal.model_validate(other.proposal) for other in others)
    )


def read_answer(answer: Any, rows: list[Work]) -> list[Decision]:
    """One decision for each proposal, or `BulkheadsError` saying what is wrong with them."""
    shape = '{"decisions": [{"type": "approve"}]}'
    if isinstance(answer, str):  # as LangGraph's /a2a makes of a text that names the task
        raise BulkheadsError(f"Words cannot decide this. Resume with {shape}.")
    try:
        decisions = _Answer.model_validate(answer).decisions
    except ValidationError as error:
        raise BulkheadsError(f"Resume with {shape}. {explain(error)}.") from None
    if len(decisions) != len(rows):
        raise BulkheadsError(
            f"Give {len(rows)} decisions, one for each action, not {len(decisions)}."
        )
    for decision, row in zip(decisions, rows, strict=True):
        edit, name = decision.edited_action, row.proposal["operation"]
        if decision.type in ("edit", "revise") and (edit is None or edit.name not in (None, name)):
            raise BulkheadsError(f"An edit needs `edited_action` with the name {name} and `args`.")
    return decisions
