"""Guards against faults of `langgraph dev`. The app's middleware covers the server's routes too."""

import asyncio
import re
from contextlib import nullcontext

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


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
        async with self._lock if scope.get("method") == "DELETE" else nullcontext():
            await self._app(scope, receive, send)
