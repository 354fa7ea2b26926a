"""The sign-in provider's public keys, kept while the provider is down."""

import asyncio
import logging
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

import jwt

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 300
RETRY_SECONDS = 10
"""The least time between fetches, however many tokens name an unknown key."""
_TIMEOUT_SECONDS = 5
_PATIENCE_SECONDS = 1
"""How long a fetch may hold up `/ready`, or a known key that the provider may have withdrawn."""


class ProviderKeys:
    """The last key set that the provider gave. Requests start the fetches, one at a time."""

    def __init__(self, url: str) -> None:
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, timeout=_TIMEOUT_SECONDS)
        # The event loop's own threads check and sign tokens, so a fetch must not hold one.
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="provider-keys")
        self._fetch: Future[None] | None = None
        self._keys: dict[str, dict[str, Any]] = {}
        self._failed = False
        self._started_at = self._ended_at = float("-inf")

    async def find(self, key_id: str) -> dict[str, Any]:
        """The signing key with this id, as a JWK."""
        if key_id not in self._keys:
            await self._fetched(RETRY_SECONDS, patience=_TIMEOUT_SECONDS)
        elif self._failed:
            await self._fetched(RETRY_SECONDS, patience=0)
        else:
            await self._fetched(_REFRESH_SECONDS, patience=_PATIENCE_SECONDS)
        if key := self._keys.get(key_id):
            return key
        if self._failed or self._started_at > self._ended_at:
            raise jwt.PyJWKClientConnectionError(f"The key {key_id!r} cannot be looked up now")
        raise jwt.PyJWKClientError(f"BULKHEADS_OIDC_JWKS_URL has no signing key {key_id!r}")

    async def has_any(self) -> bool:
        """Whether a key set is held. If not, this fetches one, so that no token has to."""
        if not self._keys:
            await self._fetched(RETRY_SECONDS, patience=_PATIENCE_SECONDS)
        return bool(self._keys)

    async def _fetched(self, pause: float, *, patience: float) -> None:
        """Fetch if the last one ended `pause` ago, and wait until that fetch is `patience` old."""
        fetch = self._fetch if self._fetch and not self._fetch.done() else None
        if monotonic() - self._ended_at < pause:
            return
        if not fetch:
            self._started_at = monotonic()
            self._fetch = fetch = self._thread.submit(self._refresh)
        if (left := self._started_at + patience - monotonic()) > 0:
            await asyncio.wait([asyncio.wrap_future(fetch)], timeout=left)

    def _refresh(self) -> None:
        try:
            keys = {
                key["kid"]: key
                for key in self._client.fetch_data()["keys"]
                if "kid" in key and key.get("use", "sig") == "sig"
            }
            jwt.PyJWKSet(list(keys.values()))  # raises unless one of them is usable
            self._keys, self._failed = keys, False
        except Exception as error:  # whatever came back was no key set
            self._failed = True
            logger.warning(
                "BULKHEADS_OIDC_JWKS_URL gave no key set (%r). Keys kept from before: %d.",
                error,
                len(self._keys),
            )
        self._ended_at = monotonic()
