"""The claims that an approver must share with the requester, such as their tenant."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from bulkheads.contract import Proposal
from bulkheads.identity.tokens import listed

_PERSONAL = {
    *("sub", "name", "given_name", "family_name", "middle_name", "nickname", "preferred_username"),
    *("profile", "picture", "website", "email", "email_verified", "gender", "birthdate", "locale"),
    *("zoneinfo", "phone_number", "phone_number_verified", "address", "updated_at"),
    *("exp", "iat", "nbf", "jti", "sid", "nonce", "auth_time", "acr", "amr"),
}
"""OIDC's standard claims about one person, or about one sign-in of theirs."""


def names_to_share(proposal: Proposal, in_manifest: Collection[str]) -> list[str]:
    """An approver who is named by id was chosen by the expert, and by default shares nothing."""
    if proposal.same is not None:
        return proposal.same
    names = in_manifest if proposal.approver_role else ()
    return [name for name in names if name.partition(".")[0] not in _PERSONAL]


def values_of(names: Collection[str], claims: Mapping[str, Any]) -> str:
    """JSON that is equal for two users who share these claims. A missing one is null."""
    known = listed(claims, names)
    values = {name: _unordered(known.get(name)) for name in names}
    return json.dumps(values, sort_keys=True)


def are_shared(values: str, claims: Mapping[str, Any]) -> bool:
    """Whether a user with these claims has the values that `values_of` gave for another."""
    return values_of(json.loads(values), claims) == values


def _unordered(value: Any) -> Any:
    return sorted(value, key=str) if isinstance(value, list) else value
