"""Calling the LangGraph API of the server that our routes are a part of."""

import secrets
from collections.abc import Mapping
from typing import Any

import httpx
from fastapi import HTTPException, Request
from starlette.types import ASGIApp

from bulkheads.identity.tokens import Caller

_SIGN_IN = ("authorization", "x-api-key")
_OWN_SIGN_IN = "x-bulkheads-own-request"


class OwnServer:
    """Makes requests for a user whose token is not at hand, as in a run or in the background.

    Each request is signed in by a random word, which only this process knows, and only until the
    request has been answered.
    """

    app: ASGIApp
    """It is set once the app is built. A server adds its own routes to that app."""

    def __init__(self) -> None:
        self._callers: dict[str, Caller] = {}

    async def ask(self, user: str, method: str, path: str) -> Any:
        """A 404 gives None."""
        word = secrets.token_urlsafe()
        self._callers[word] = Caller(user=user)
        try:
            return await _ask(self.app, {_OWN_SIGN_IN: word}, method, path)
        finally:
            del self._callers[word]

    def caller(self, headers: Mapping[str, str]) -> Caller | None:
        """Whom a request is for, if `ask` is making it now."""
        return self._callers.get(headers.get(_OWN_SIGN_IN, ""))


async def ask_own_server(request: Request, method: str, path: str, json: Any = None) -> Any:
    """Make a request with the sign-in of this one, in this process. A 404 gives None."""
    headers = {name: request.headers[name] for name in _SIGN_IN if name in request.headers}
    return await _ask(request.app, headers, method, path, json)


async def _ask(
    app: ASGIApp, headers: dict[str, str], method: str, path: str, json: Any = None
) -> Any:
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        response = await http.request(method, path, headers=headers, json=json)
    if response.status_code == 404:
        return None
    if response.is_error:
        raise HTTPException(503, f"The conversation's thread gave HTTP {response.status_code}.")
    return response.json() if response.content else {}
