"""The web app that every service mounts beside its graph."""

import asyncio
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import BadToken, Verifier
from bulkheads.settings import Settings


async def _signed_in(request: Request) -> Caller:
    verifier: Verifier = request.app.state.verifier
    try:
        return await verifier.check(request.headers)
    except BadToken as error:
        raise HTTPException(401, str(error)) from None


SignedIn = Annotated[Caller, Depends(_signed_in)]


def make_app(
    service: str,
    settings: Settings,
    verifier: Verifier,
    running: Callable[[], AbstractAsyncContextManager[None]],
    *routers: APIRouter,
) -> FastAPI:
    """`/health` is open. Every route of `routers` needs a token, whether it asks for one or not."""
    app = FastAPI(lifespan=lambda _: running(), openapi_url=None)
    app.state.verifier = verifier

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"name": service, "revision": settings.revision}

    if not settings.production:
        app.add_middleware(_OneDeleteAtATime)
    if not settings.studio_is_open:  # Studio needs the server's own /info
        app.add_middleware(_WithoutDevRoutes)
        # Agent Chat UI asks here whether its key works.
        app.add_api_route("/info", health, dependencies=[Depends(_signed_in)])
    for router in routers:
        app.include_router(router, dependencies=[Depends(_signed_in)])
    return app


class _WithoutDevRoutes:
    """`langgraph dev` lets anyone read a thread, erase them all or start a deployment.

    No setting turns those routes off, and they pass neither the auth handler nor ours.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        closed = re.match(r"/(internal|deploy)(/|$)", scope.get("path", ""))
        app = JSONResponse({"detail": "This route is closed."}, 403) if closed else self._app
        await app(scope, receive, send)


class _OneDeleteAtATime:
    """When two threads are deleted at once, `langgraph dev` can remove a third in place of one."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._lock = app, asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._lock if scope.get("method") == "DELETE" else nullcontext():
            await self._app(scope, receive, send)
