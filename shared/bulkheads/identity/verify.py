"""Checking tokens: users' at the orchestrator, services' at an expert."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any

import jwt
from pydantic import ValidationError

from bulkheads.errors import BulkheadsError, explain
from bulkheads.identity.keys import USERS, Keyring, load_public
from bulkheads.identity.oidc import OidcTokens
from bulkheads.identity.provider_keys import RETRY_SECONDS
from bulkheads.identity.tokens import Caller, listed
from bulkheads.manifest import Manifest
from bulkheads.settings import ORCHESTRATOR, Settings
from bulkheads.version import TOO_OLD, is_too_old

logger = logging.getLogger(__name__)

_REQUIRED = ["exp", "iss", "aud", "sub"]
_TOLD: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.InvalidAudienceError: "The token is meant for another service.",
}
"""What the sender is told. Any other cause is only logged."""


class BadToken(BulkheadsError):
    """The message is safe to send to whoever sent the token."""


class ProviderDown(BadToken):
    """The token may be good, but its key cannot be looked up now. Its sender should try again."""

    retry_after = RETRY_SECONDS


class Verifier(ABC):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys = Keyring(settings)

    async def check(self, headers: Mapping[str, str]) -> Caller:
        """The caller behind a request's headers, or `BadToken`."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            token = headers.get("x-api-key", "")  # Agent Chat UI has only this field
        if not token.strip():
            raise BadToken("Sign in: send the header `Authorization: Bearer TOKEN`.")
        try:
            return await self._verify(token.strip())
        except jwt.PyJWKClientConnectionError:  # the fetch that failed has logged its cause
            raise ProviderDown("The sign-in provider's keys cannot be fetched now.") from None
        except (BadToken, jwt.PyJWTError, ValueError) as error:
            # A cause can quote what the sender wrote, so it is cut short and kept to one line.
            cause = explain(error) if isinstance(error, ValidationError) else str(error)
            logger.warning("A token was refused: %r", cause[:300])
            if isinstance(error, BadToken):
                raise
            raise BadToken(_TOLD.get(type(error), "The token is not valid.")) from None

    async def is_ready(self) -> bool:
        """Whether it has the keys to check a token with."""
        return True

    def studio(self) -> Caller:
        """Studio's user: a sample user in development, and nobody in production."""
        if not self._settings.studio_is_open:
            return Caller(user="langgraph-studio")
        return Caller(user=self._settings.studio_user, role=self._settings.default_role)

    @abstractmethod
    async def _verify(self, token: str) -> Caller: ...

    async def _decode(self, token: str, issuer: str, audience: str) -> dict[str, Any]:
        key = await self._keys.trusted_key(issuer, str(jwt.get_unverified_header(token).get("kid")))
        if key is None:
            raise BadToken("The token is signed with a key that this service does not trust.")
        return jwt.decode(
            token,
            load_public(key),
            algorithms=["EdDSA"],
            audience=audience,
            issuer=issuer,
            options={"require": _REQUIRED, "verify_iat": False},
        )


class UserVerifier(Verifier):
    """Takes the OIDC provider's tokens where one is set, and else the development key's."""

    def __init__(
        self, settings: Settings, kept: Collection[str] = (), roles: Collection[str] = ()
    ) -> None:
        """`kept` names the claims to keep, since the servers store a caller with each run.

        `roles` are those that the manifests name.
        """
        super().__init__(settings)
        self._kept = kept
        url = settings.oidc_jwks_url
        self._oidc = OidcTokens(url, settings, roles) if url else None

    async def is_ready(self) -> bool:
        return self._oidc is None or await self._oidc.has_keys()

    async def _verify(self, token: str) -> Caller:
        if self._oidc:
            claims = await self._oidc.claims(token)
            role = self._oidc.role(claims)
        else:
            claims = await self._decode(token, USERS, ORCHESTRATOR)
            role = claims.get("role") or self._settings.default_role
        caller = Caller(user=claims["sub"], role=role, claims=listed(claims, self._kept))
        if isinstance(issued_at := claims.get("iat"), int | float):
            caller.signed_in_at = issued_at
        return caller


class TaskVerifier(Verifier):
    """Takes tokens from the callers in one expert's manifest, each up to its ceiling."""

    def __init__(self, settings: Settings, expert: str, manifest: Manifest) -> None:
        super().__init__(settings)
        self._expert = expert
        self._manifest = manifest

    def studio(self) -> Caller:
        caller = super().studio()
        return caller.model_copy(update={"scopes": self._manifest.grant(ORCHESTRATOR, caller.role)})

    async def _verify(self, token: str) -> Caller:
        actor = str(jwt.decode(token, options={"verify_signature": False}).get("iss"))
        ceiling = self._manifest.ceiling(actor)
        if ceiling is None:
            raise BadToken(f"The token's issuer may not call {self._expert}.")
        claims = await self._decode(token, actor, self._expert)
        if is_too_old(claims.get("version")):
            raise BadToken(f"The caller {actor} {TOO_OLD}.")
        scopes = frozenset(str(claims.get("scope", "")).split())
        if not scopes <= ceiling:
            raise BadToken(f"The token claims more than {actor} may at {self._expert}.")
        return Caller(
            user=claims["sub"],
            actor=actor,
            scopes=scopes,
            claims=listed(claims.get("claims", {}), self._manifest.claims),
            approval=claims.get("approval"),
            shadow=claims.get("shadow", False),
            received_at=claims.get("asked_at") or time.time(),
        )
