"""The interrupt and its answer, in the format of LangChain's human-in-the-loop middleware."""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from bulkheads.errors import BulkheadsError, explain
from orchestrator.tables import Write


class EditedAction(BaseModel):
    name: str | None = None
    args: dict[str, Any]


class Decision(BaseModel):
    type: Literal["approve", "edit", "reject"]
    edited_action: EditedAction | None = None


class _Answer(BaseModel):
    decisions: list[Decision]


def question(rows: list[Write], error: str | None) -> dict[str, Any]:
    actions = [
        {
            "name": row.proposal["operation"],
            "args": row.proposal["arguments"],
            "description": row.proposal["effect"],
            "expert": row.expert,
        }
        for row in rows
    ]
    allowed = ["approve", "edit", "reject"]
    configs = [{"action_name": each["name"], "allowed_decisions": allowed} for each in actions]
    asked = {"action_requests": actions, "review_configs": configs}
    return asked | ({"error": error} if error else {})


def read_answer(answer: Any, rows: list[Write]) -> list[Decision]:
    """One decision for each proposal, or `BulkheadsError` saying what is wrong with them."""
    try:
        decisions = _Answer.model_validate(answer).decisions
    except ValidationError as error:
        shape = '{"decisions": [{"type": "approve"}]}'
        raise BulkheadsError(f"Resume with {shape}. {explain(error)}.") from None
    if len(decisions) != len(rows):
        raise BulkheadsError(
            f"Give {len(rows)} decisions, one for each action, not {len(decisions)}."
        )
    for decision, row in zip(decisions, rows, strict=True):
        edit, name = decision.edited_action, row.proposal["operation"]
        if decision.type == "edit" and (edit is None or edit.name not in (None, name)):
            raise BulkheadsError(f"An edit needs `edited_action` with the name {name} and `args`.")
    return decisions
