"""Noticing each request for a run that gets an HTTP error, whichever part of the server gave it."""

import re
from collections.abc import Callable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.server.limits import TurnedAway

OnTurnedAway = Callable[[str | None, Cause], None]
"""It is given the user, if they are known."""

STARTS_A_RUN = r"POST .*/(runs(/stream|/wait|/batch)?|commands|ag-ui|mcp|a2a/[^/]+)/?"

_BY_STATUS: dict[int, Cause] = {
    401: "not_signed_in",
    403: "not_allowed",
    404: "thread_not_found",
    409: "conversation_busy",
    413: "body_too_large",
    429: "too_many_requests",
}


class OverLimit(TurnedAway):
    def __init__(
        self, cause: Cause, status: int, reason: str, retry_after: int | None = None
    ) -> None:
        super().__init__(status, reason, retry_after)
        self.cause = cause


class NoteRefusals:
    """Middleware around all that may refuse. Admission leaves its cause in the request's state."""

    def __init__(self, app: ASGIApp, note: OnTurnedAway) -> None:
        self._app, self._note = app, note

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not re.fullmatch(STARTS_A_RUN, f"{scope.get('method')} {scope.get('path')}"):
            await self._app(scope, receive, send)
            return
        state = scope.setdefault("state", {})

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] >= 400:
                user = caller.user if (caller := state.get("caller")) else None
                self._note(user, state.get("cause") or _cause(message["status"], user))
            await send(message)

        await self._app(scope, receive, noting)


def _cause(status: int, user: str | None) -> Cause:
    if status == 503 and user is None:
        return "sign_in_unavailable"
    return _BY_STATUS.get(status, "bad_request" if status < 500 else "orchestrator_failed")
