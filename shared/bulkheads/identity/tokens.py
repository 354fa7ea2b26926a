"""Short-lived signed tokens, and the caller that a checked one stands for."""

import time
from collections.abc import Collection, Mapping
from typing import Annotated, Any

import jwt
from pydantic import BaseModel, Field, StringConstraints

from bulkheads.identity.keys import USERS, Keyring, key_id, load_private, public_half
from bulkheads.manifest import Role
from bulkheads.settings import ORCHESTRATOR
from bulkheads.version import VERSION

UserId = Annotated[str, StringConstraints(max_length=255, pattern=r"^[^\x00-\x1f]+$")]


class Approval(BaseModel):
    """A person's yes to one proposal. It travels in the token, where no payload can alter it."""

    key: str
    digest: str
    at: float
    asked: bool = True
    """False for a proposal that needed no asking, and so was shown to nobody."""
    by: str | None = None
    roles: tuple[str, ...] = ()
    claims: dict[str, Any] = {}
    """Who has approved it as well as its user, their roles, and the claims that they must share."""
    origin: str | None = None
    """A hash of the task that proposed it. The expert keeps it, to know a repeat of that task."""
    revision: str = ""
    """As in `Proposal`."""

    def is_by(self, approver: str | None, role: str | None, *, user: str) -> bool:
        """Whether that approver, or a holder of that role, gave it. `user` never counts."""
        return self.by not in (None, user) and (self.by == approver or role in self.roles)


class Caller(BaseModel):
    """What a token proved. The servers store this with each run, so it holds no secret."""

    user: UserId
    role: Role | None = None
    actor: str | None = None
    """The service that calls for the user; None when the user calls the orchestrator."""
    scopes: frozenset[str] = frozenset()
    claims: dict[str, Any] = {}
    """Those of the user's token that a manifest lists."""
    approval: Approval | None = None
    shadow: bool = False
    """The task is a rollout's copy, and may change nothing."""
    received_at: float = Field(default_factory=lambda: time.time())
    """When the user's request arrived: here, or at the orchestrator that passed it on."""
    signed_in_at: float = Field(default_factory=time.time)
    """When a user's token was issued. The role of their newest one is their latest known role."""

    @property
    def roles(self) -> tuple[str, ...]:
        return (self.role,) if isinstance(self.role, str) else self.role or ()

    @property
    def owner(self) -> str:
        """Whom a thread belongs to. Two services that act for one user share none."""
        return f"{self.actor}/{self.user}" if self.actor else self.user


def listed(claims: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The claims with these names. A name may be a URL, or a path such as `org.tenant`."""
    return {name: value for name in names if (value := _claim(claims, name)) is not None}


def _claim(claims: Mapping[str, Any], name: str) -> Any:
    if name in claims:
        return claims[name]
    found: Any = claims
    for part in name.split("."):
        found = found.get(part) if isinstance(found, Mapping) else None
    return found


def user_token(
    keys: Keyring,
    user: str,
    role: str | None,
    *,
    seconds: float = 12 * 3600,
    claims: Mapping[str, Any] | None = None,
) -> str:
    """A development sign-in. It opens the orchestrator only. With no role it has the default."""
    own: dict[str, Any] = {"iss": USERS, "aud": ORCHESTRATOR, "sub": user, "role": role}
    # A token that states no role must not pass for news of the user's role.
    own["iat"] = time.time() if role else 0
    return sign(keys.private_key(USERS), {**(claims or {}), **own}, seconds)


def task_token(
    private_key: str,
    *,
    actor: str,
    audience: str,
    user: str,
    scopes: Collection[str],
    approval: Approval | None = None,
    shadow: bool = False,
    asked_at: float | None = None,
    user_claims: Mapping[str, Any] | None = None,
    seconds: float = 60,
) -> str:
    """What a service sends with one task to one expert."""
    claims: dict[str, Any] = {
        "iss": actor,
        "aud": audience,
        "sub": user,
        "act": {"sub": actor},
        "scope": " ".join(sorted(scopes)),
        "version": VERSION,
    }
    if approval:
        claims["approval"] = approval.model_dump(exclude_defaults=True)
    if shadow:
        claims["shadow"] = True
    if asked_at:
        claims["asked_at"] = asked_at
    if user_claims:
        claims["claims"] = dict(user_claims)
    return sign(private_key, claims, seconds)


def sign(private_key: str, claims: dict[str, Any], seconds: float) -> str:
    return jwt.encode(
        claims | {"exp": int(time.time() + seconds)},
        load_private(private_key),
        algorithm="EdDSA",
        headers={"kid": key_id(public_half(private_key))},
    )
