"""Limits on a request, checked before the server parses or stores any of it."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bulkheads.contract.values import MAX_DEPTH, unstorable
from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import BadToken, ProviderDown, Verifier
from bulkheads.settings import Settings

_UNSIGNED_BYTES = 65_536
_BYTES_PER_VALUE = 16
"""Parsed, a body of tiny values takes twenty times its size, so their number is limited too."""
_PAUSE_SECONDS = 0.3
"""Before a body is refused, so that a client which retries at once cannot fill the process."""
_LEADING = b" \t\r\n\x00\xef\xbb\xbf\xfe\xff"  # white space and byte order marks
_OPEN = re.compile(r"/(health|ready|ok|live|console(/.*)?)/?")
"""The routes that need no token. One that is sent there is ignored, so no outage affects them."""
_A2A = re.compile(r".*/a2a/[^/]+/?")
"""The server answers broken JSON there itself, with the error that JSON-RPC prescribes."""


class TurnedAway(Exception):
    """Refuses a request with an HTTP status, and with the seconds to wait if that will help."""

    def __init__(self, status: int, reason: str, retry_after: int | None = None) -> None:
        if retry_after:
            reason += f" Try again in {retry_after} s."
        super().__init__(reason)
        self.status = status
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}

    def response(self) -> JSONResponse:
        # LangGraph's servers add their CORS headers further in, and clients read either key.
        cors = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "Retry-After"}
        body = {"detail": str(self), "message": str(self)}
        return JSONResponse(body, self.status, self.headers | cors)


class Body:
    """A request's body, read once within a limit and then replayed to the server."""

    def __init__(self, request: Request, most_bytes: int, too_large: str) -> None:
        self._request, self._most_bytes, self._too_large = request, most_bytes, too_large
        self._bytes: bytes | None = None
        self.size = 0
        """Its bytes, once it has been read whole."""

    async def read(self) -> Any:
        """Its value if it is a JSON object or array, and else None. Raises `TurnedAway`."""
        received = bytearray()
        async for chunk in self._request.stream():
            received += chunk
            if len(received) > self._most_bytes:
                raise TurnedAway(413, self._too_large)
        self._bytes, self.size = bytes(received), len(received)
        # The servers do not all heed the content type, so all that may be JSON is checked.
        if not self._bytes.lstrip(_LEADING).startswith((b"{", b"[")):
            return None
        try:
            return _parse(self._bytes, self._most_bytes // _BYTES_PER_VALUE)
        except ValueError as error:
            is_json = "/json" in self._request.headers.get("content-type", "/json")
            if is_json and not _A2A.fullmatch(self._request.scope["path"]):
                raise TurnedAway(422, f"The request's body is not valid JSON: {error}") from None
            return None

    async def receive(self) -> Message:
        if self._bytes is None:
            return await self._request.receive()
        body, self._bytes = self._bytes, None
        return {"type": "http.request", "body": body, "more_body": False}


Admit = Callable[[Request, Caller | None, Body], AbstractAsyncContextManager[None]]
"""Reads the body and may raise `TurnedAway`. The server handles the request within its block."""


class RequestLimits:
    """Middleware that covers the server's routes as well as ours, on every runtime."""

    def __init__(
        self, app: ASGIApp, settings: Settings, verifier: Verifier, admit: Admit | None = None
    ) -> None:
        self._app, self._settings, self._verifier, self._admit = app, settings, verifier, admit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            await self._serve(Request(scope, receive), lambda read: self._app(scope, read, send))
        except TurnedAway as refusal:
            if "Retry-After" not in refusal.headers:
                await asyncio.sleep(_PAUSE_SECONDS)
            await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _serve(self, request: Request, handle: Callable[[Receive], Awaitable[None]]) -> None:
        most = self._settings.max_body_bytes
        too_large = f"The request's body is over the limit of {most:,} bytes."
        if _declared_size(request) > most:
            raise TurnedAway(413, too_large)
        caller, is_open = None, _OPEN.fullmatch(request.scope["path"])
        try:
            caller = await self._verifier.check({} if is_open else request.headers)
            request.state.caller = caller
        except BadToken as error:
            scheme = request.headers.get("x-auth-scheme")
            if not (self._settings.studio_is_open and scheme == "langsmith"):  # as Studio sends
                if isinstance(error, ProviderDown):  # a server may answer 401 to any auth error
                    raise TurnedAway(503, str(error), error.retry_after) from None
                # The server refuses the others itself, but only after it has parsed them.
                most = min(most, _UNSIGNED_BYTES)
                too_large = f"With no sign-in, a body may have {most:,} bytes. {error}"
                if _declared_size(request) > most:
                    raise TurnedAway(401, str(error)) from None
        body = Body(request, most, too_large)
        if self._admit is None:
            await body.read()
            await handle(body.receive)
        else:
            async with self._admit(request, caller, body):
                await handle(body.receive)


def _declared_size(request: Request) -> int:
    with suppress(KeyError, ValueError):
        return int(request.headers["content-length"])
    return 0


def _parse(body: bytes, most_values: int) -> Any:
    if sum(map(body.count, (b",", b"[", b"{"))) > most_values:
        raise TurnedAway(413, f"The request's body is over the limit of {most_values:,} values.")
    try:
        value = json.loads(body)
    except RecursionError:
        fault: str | None = f"values nested more than {MAX_DEPTH} deep"
    else:
        fault = unstorable(value)
    if fault:
        raise TurnedAway(422, f"The request's body holds {fault}.")
    return value
