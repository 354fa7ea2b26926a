"""Guards against faults of LangGraph's servers. The app's middleware covers their routes too."""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Step = Callable[[], Awaitable[None]]
_DELETES_THREADS = re.compile(r"DELETE .*/threads/[^/]+/?|POST .*/threads/prune/?")
_put_off: ContextVar[list[Step] | None] = ContextVar("put_off", default=None)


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


class DeletesWithoutAPause:
    """Runs our part of deleting a thread after the server's part, and before the reply.

    `langgraph dev` finds the thread's place in a list, calls the auth handler and the checkpointer,
    and then removes what is in that place. If either of them waits, another deletion can shift the
    list, and a third thread is lost. The end of a run without a thread is such a deletion.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not _DELETES_THREADS.fullmatch(f"{scope.get('method')} {scope.get('path')}"):
            await self._app(scope, receive, send)
            return
        if scope["method"] == "DELETE" and not await self._finds(scope, receive):
            # While it has no thread at all, that server would answer with HTTP 500.
            await JSONResponse({"detail": "Thread not found."}, 404)(scope, receive, send)
            return
        steps: list[Step] = []

        async def after_the_steps(message: Message) -> None:
            while steps:
                await steps.pop()()
            await send(message)

        token = _put_off.set(steps)
        try:
            await self._app(scope, receive, after_the_steps)
        finally:
            _put_off.reset(token)

    async def _finds(self, scope: Scope, receive: Receive) -> bool:
        reply: list[Message] = []

        async def keep(message: Message) -> None:
            reply.append(message)

        await self._app({**scope, "method": "GET"}, receive, keep)
        return bool(reply[0]["status"] != 404)


async def with_the_delete(step: Step) -> None:
    """Run the step now, or leave it to `DeletesWithoutAPause` if that surrounds this request."""
    if (steps := _put_off.get()) is None:
        await step()
    else:
        steps.append(step)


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
