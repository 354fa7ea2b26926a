"""Whose yes a write needs, and whether an approval gives it."""

from collections.abc import Collection
from typing import Any

from bulkheads.contract import Proposal
from bulkheads.errors import Refused
from bulkheads.expert.attempt import Attempt
from bulkheads.identity.shared_claims import names_to_share, values_of


def terms(
    attempt: Attempt,
    required: bool,
    approver: str | None,
    role: str | None,
    same: Collection[str] | None,
) -> dict[str, Any]:
    """The fields in which a proposal differs from one that its user alone approves."""
    if not required:
        return {"required": False}
    given = {"approver": approver, "approver_role": role}
    named: dict[str, Any] = {field: name for field, name in given.items() if name is not None}
    if len(named) > 1:
        raise TypeError("confirm() takes `approver` or `approver_role`, but not both.")
    for field, name in named.items():
        if not (isinstance(name, str) and name and name.isprintable()):
            raise TypeError(f"The `{field}` of confirm() must be one line of text, or None.")
    if approver == attempt.caller.user:
        raise Refused("That needs your own approval, and nobody may approve their own request.")
    if named and same is not None:
        named["same"] = sorted([same] if isinstance(same, str) else same)
        if stray := set(named["same"]) - set(attempt.service.manifest.claims):
            raise TypeError(f"`same` names {min(stray)!r}, which the manifest's `claims` lacks.")
    return named


def covers(attempt: Attempt, proposal: Proposal) -> bool:
    """False where it must be asked again. Raises `Refused` where its approver has not said yes."""
    caller, approval = attempt.caller, attempt.caller.approval
    assert approval
    if not approval.asked:  # nobody saw the effect, so it does not matter if that has changed
        return not proposal.required
    if approval.digest != proposal.digest:
        return False
    if not proposal.whom:
        return True
    needs = f"Nothing was done: that needs approval by {proposal.whom}"
    if not approval.is_by(proposal.approver, proposal.approver_role, user=caller.user):
        raise Refused(f"{needs}, which has not been given.")
    names = names_to_share(proposal, attempt.service.manifest.claims)
    if values_of(names, approval.claims) != values_of(names, caller.claims):
        raise Refused(f"{needs} with the same {' and '.join(names)} as yours.")
    return True
