"""Whose yes a write needs, and whether an approval gives it."""

from typing import Any

from bulkheads.contract import Proposal
from bulkheads.errors import Refused
from bulkheads.identity.tokens import Approval


def terms(user: str, required: bool, approver: str | None, role: str | None) -> dict[str, Any]:
    """The fields in which a proposal differs from one that its user alone approves."""
    if not required:
        return {"required": False}
    given = {"approver": approver, "approver_role": role}
    named = {field: name for field, name in given.items() if name is not None}
    if len(named) > 1:
        raise TypeError("confirm() takes `approver` or `approver_role`, but not both.")
    for field, name in named.items():
        if not (isinstance(name, str) and name and name.isprintable()):
            raise TypeError(f"The `{field}` of confirm() must be one line of text, or None.")
    if approver == user:
        raise Refused("That needs your own approval, and nobody may approve their own request.")
    return named


def covers(approval: Approval, proposal: Proposal, user: str) -> bool:
    """False where it must be asked again. Raises `Refused` where its approver has not said yes."""
    if not approval.asked:  # nobody saw the effect, so it does not matter if that has changed
        return not proposal.required
    if approval.digest != proposal.digest:
        return False
    if proposal.whom and not approval.is_by(proposal.approver, proposal.approver_role, user=user):
        raise Refused(
            f"Nothing was done: that needs approval by {proposal.whom}, which has not been given."
        )
    return True
