"""Guards against faults of LangGraph's servers. The app's middleware covers their routes too."""

import asyncio
import json
import re
from contextlib import nullcontext, suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class WithoutDevRoutes:
    """`langgraph dev` lets anyone read a thread, erase them all or start a deployment.

    No setting turns those routes off, and they pass neither the auth handler nor ours.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        closed = re.match(r"/(internal|deploy)(/|$)", scope.get("path", ""))
        app = JSONResponse({"detail": "This route is closed."}, 403) if closed else self._app
        await app(scope, receive, send)


class OneDeleteAtATime:
    """When two threads are deleted at once, `langgraph dev` can remove a third in place of one."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._lock = app, asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Only a thread's, since deleting a conversation deletes its thread from within.
        is_thread = scope.get("method") == "DELETE" and "/threads/" in scope["path"]
        async with self._lock if is_thread else nullcontext():
            await self._app(scope, receive, send)


class WrappedA2AEvents:
    """`/a2a` streams its updates in the form of A2A 0.3, which a 1.0 client drops with no error."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def wrapping(message: Message) -> None:
            body = re.sub(rb"(?m)(?<=^data: ).*?(?=\r?$)", _wrapped, message.get("body", b""))
            await send({**message, "body": body} if body else message)

        is_a2a = scope["type"] == "http" and "/a2a/" in scope["path"]
        is_new = is_a2a and Headers(scope=scope).get("a2a-version", "").startswith("1")
        await self._app(scope, receive, wrapping if is_new else send)


def _wrapped(line: re.Match[bytes]) -> bytes:
    fields = {"status-update": "statusUpdate", "artifact-update": "artifactUpdate"}
    with suppress(ValueError, LookupError, TypeError):
        event = json.loads(line[0])
        event["result"] = {fields[event["result"]["kind"]]: event["result"]}
        return json.dumps(event).encode()
    return line[0]
