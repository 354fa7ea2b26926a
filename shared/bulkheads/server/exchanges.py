"""A request ends in an answer or an error, even if a store freezes or the server stops."""

import asyncio
import json
import re
import time

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bulkheads.server.limits import TurnedAway
from bulkheads.server.readiness import Readiness

_LOOK_SECONDS = 1
_GRACE_SECONDS = 5
_FOLLOWS_A_RUN = re.compile(
    r".*/runs/([^/]+/)?(stream|wait|join)/?|POST .*/(ag-ui|mcp|a2a/[^/]+)/?"
)
_GIVEN_UP = "The service's storage does not answer. What was asked may still be done."


class Exchanges:
    """Middleware that gives up on a request which is past `seconds` while a store is silent.

    When the server stops, it also breaks off the streams that would not end with a run, and has
    each client close its connection after its reply.
    """

    def __init__(self, app: ASGIApp, readiness: Readiness, seconds: float) -> None:
        self._app, self._readiness, self._seconds = app, readiness, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        will_end = _FOLLOWS_A_RUN.fullmatch(f"{scope['method']} {scope['path']}")
        reply = _Reply(send, self._readiness)
        late_at = time.monotonic() + self._seconds + _GRACE_SECONDS
        # A task, so that it can be left behind: on a frozen store even its cancellation hangs.
        work = asyncio.ensure_future(self._app(scope, receive, reply.send))
        try:
            while not (await asyncio.wait([work], timeout=_LOOK_SECONDS))[0]:
                if self._readiness.is_stopping and reply.is_stream and not will_end:
                    return None
                if time.monotonic() > late_at:
                    if await self._readiness.silent_stores() and not work.done():
                        return await reply.give_up(scope, receive)
                    late_at = time.monotonic() + _GRACE_SECONDS
            return work.result()
        finally:
            reply.is_over = True
            work.cancel()


class _Reply:
    def __init__(self, send: Send, readiness: Readiness) -> None:
        self._send, self._readiness = send, readiness
        self._type: str | None = None
        self._has_content = False
        self.is_over = False

    @property
    def is_stream(self) -> bool:
        return "text/event-stream" in (self._type or "")

    async def send(self, message: Message) -> None:
        if self.is_over:
            return
        if message["type"] == "http.response.start":
            headers = MutableHeaders(raw=list(message.get("headers", [])))
            self._type = headers.get("content-type", "")
            if self._readiness.is_stopping:
                headers["connection"] = "close"
                message = {**message, "headers": headers.raw}
        else:
            self._has_content = self._has_content or bool(bytes(message.get("body", b"")).strip())
            self.is_over = not message.get("more_body")
        await self._send(message)

    async def give_up(self, scope: Scope, receive: Receive) -> None:
        """End it as the servers end a run that fails. Half a body can only be broken off."""
        if self.is_over:
            return
        self.is_over, error = True, {"error": "TimeoutError", "message": _GIVEN_UP}
        if self._type is None:
            await TurnedAway(504, _GIVEN_UP).response()(scope, receive, self._send)
        elif self.is_stream and scope["path"].endswith("/ag-ui"):
            event = {"type": "RUN_ERROR", "message": _GIVEN_UP}
            await self._end_with(f"data: {json.dumps(event)}\n\n")
        elif self.is_stream:
            await self._end_with(f"event: error\ndata: {json.dumps(error)}\n\n")
        elif not self._has_content:  # `wait` and `join` send line breaks until they have a result
            await self._end_with(json.dumps({"__error__": error}))

    async def _end_with(self, text: str) -> None:
        await self._send({"type": "http.response.body", "body": text.encode()})
