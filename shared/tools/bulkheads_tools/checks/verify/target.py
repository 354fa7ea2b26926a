"""One service under examination, and the probe users who knock on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx

from bulkheads.fleet.sdk import bearer

Door = tuple[str, str, Any]
"""A harmless request that needs a token: its method, path and body."""

_REFUSALS = (401, 403, 404, 405)


class Breach(Exception):
    """A guarantee does not hold."""


class Unchecked(Exception):
    """Nothing was proved either way."""


class NothingToTry(Exception):
    """The service works, and gives this check nothing to work on."""


@dataclass(frozen=True)
class Probe:
    """A user as whom a check calls. Unless a write's probe names them, they own nothing."""

    user: str
    token: str


@dataclass
class Target:
    name: str
    http: httpx.AsyncClient
    doors: list[Door]
    owner: Probe
    stranger: Probe
    false_tokens: dict[str, str]
    misaddressed_tokens: dict[str, str]

    async def ask(self, who: Probe, method: str, path: str, body: Any = None) -> Any:
        """A request that must succeed, or else the refusals around it prove nothing."""
        response = await self.send(bearer(who.token), method, path, body)
        if not response.is_success:
            raise Unchecked(f"{method} {path} gave {response.status_code}: {response.text[:200]}")
        return response.json()

    async def refuses(
        self, whom: str, headers: Mapping[str, str], method: str, path: str, body: Any = None
    ) -> None:
        response = await self.send(headers, method, path, body)
        if response.is_success:
            raise Breach(f"{method} {path} let in {whom}.")
        if response.status_code not in _REFUSALS:
            raise Unchecked(f"{method} {path} gave {response.status_code} to {whom}.")

    async def send(
        self, headers: Mapping[str, str], method: str, path: str, body: Any = None
    ) -> httpx.Response:
        try:
            return await self.http.request(method, path, headers=headers, json=body, timeout=60)
        except httpx.TransportError:
            raise Unchecked(f"{self.name} does not answer at {self.http.base_url}.") from None
