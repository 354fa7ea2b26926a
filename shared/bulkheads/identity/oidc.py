"""Users' tokens from an OIDC provider, in the shapes that docs/sign-in.md lists."""

import asyncio
import re
import time
from collections.abc import Collection, Mapping
from typing import Any

import jwt

from bulkheads.identity.provider_keys import ProviderKeys
from bulkheads.identity.tokens import listed
from bulkheads.settings import Settings

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"]
_REQUIRED = ["exp", "iss", "sub"]
_SKEW_SECONDS = 60
"""How far the provider's clock may be ahead of ours."""
_AUTOMATIC_ROLE = re.compile(
    r"default-roles-.+|offline_access|uma_authorization"  # Keycloak
    r"|Everyone"  # Okta
    r"|[a-z]{2}(-[a-z]+)+-\d_[A-Za-z0-9]+_.+"  # Cognito, for a user from another provider
)


class OidcTokens:
    def __init__(self, jwks_url: str, settings: Settings, roles: Collection[str]) -> None:
        self._keys = ProviderKeys(jwks_url)
        self._settings = settings
        self._roles = roles

    async def claims(self, token: str) -> dict[str, Any]:
        """The claims of a live token for this service, or a `PyJWTError` that names the cause."""
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError(f"Its algorithm {algorithm!r} is not accepted")
        # A malformed token is refused before its key is looked up, so also during an outage.
        jwt.decode(token, options={"verify_signature": False, "require": _REQUIRED})
        if "kid" not in header:
            raise jwt.InvalidTokenError("Its header names no signing key")
        key = await self._keys.find(header["kid"])
        claims = await asyncio.to_thread(_decode, token, {"alg": algorithm} | key)
        _check_issuer(claims["iss"], self._settings.oidc_issuer)
        _check_audience(claims, self._settings.oidc_audience)
        return claims

    async def has_keys(self) -> bool:
        return await self._keys.has_any()

    def role(self, claims: Mapping[str, Any]) -> Any:
        """The role claim. A user whom nobody has given a role has the default one."""
        name, default = self._settings.oidc_role_claim, self._settings.default_role
        role = listed(claims, [name]).get(name)
        if not role:
            return default
        roles = role if isinstance(role, list) else [role]
        return [*roles, default] if all(self._says_nothing(str(each)) for each in roles) else role

    def _says_nothing(self, role: str) -> bool:
        """Whether the provider gives this role unasked, and no manifest says what it may do."""
        return bool(_AUTOMATIC_ROLE.fullmatch(role)) and role not in self._roles


def _decode(token: str, key: dict[str, Any]) -> dict[str, Any]:
    claims = jwt.decode(
        token,
        jwt.PyJWK(key),
        algorithms=_ALGORITHMS,
        leeway=_SKEW_SECONDS,
        options={"verify_iat": False, "verify_aud": False},
    )
    if int(claims["exp"]) <= time.time():  # the leeway is for a token's start, not its end
        raise jwt.ExpiredSignatureError("Signature has expired")
    return claims


def _check_issuer(issuer: Any, wanted: str | None) -> None:
    if wanted and str(issuer).removesuffix("/") != wanted.removesuffix("/"):
        raise jwt.InvalidIssuerError(f"BULKHEADS_OIDC_ISSUER is {wanted!r}, not {issuer!r}")


def _check_audience(claims: Mapping[str, Any], wanted: str) -> None:
    audience = claims.get("aud")
    # Only Cognito's. In other tokens, `client_id` says who asked for it, and not whom it is for.
    if audience is None and claims.get("token_use") == "access":
        audience = claims.get("client_id")
    if wanted not in (audience if isinstance(audience, list) else [audience]):
        raise jwt.InvalidAudienceError(f"BULKHEADS_OIDC_AUDIENCE is {wanted!r}, not {audience!r}")
