"""The web app that every service mounts beside its graph."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response

from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import BadToken, ProviderDown, Verifier
from bulkheads.logs import marking_turns
from bulkheads.server.exchanges import Exchanges
from bulkheads.server.limits import Admit, RequestLimits
from bulkheads.server.placement import check_placement
from bulkheads.server.readiness import Readiness
from bulkheads.server.workarounds import DeletesWithoutAPause, WithoutDevRoutes
from bulkheads.settings import Settings
from bulkheads.version import VERSION


async def _signed_in(request: Request) -> Caller:
    verifier: Verifier = request.app.state.verifier
    try:
        return getattr(request.state, "caller", None) or await verifier.check(request.headers)
    except ProviderDown as error:
        raise HTTPException(503, str(error), {"Retry-After": str(error.retry_after)}) from None
    except BadToken as error:
        raise HTTPException(401, str(error)) from None


SignedIn = Annotated[Caller, Depends(_signed_in)]


def make_app(
    service: str,
    settings: Settings,
    verifier: Verifier,
    running: Callable[[], AbstractAsyncContextManager[None]],
    *routers: APIRouter,
    deadline_seconds: float,
    admit: Admit | None = None,
) -> FastAPI:
    """`/health` and `/ready` are open. Each route of `routers` needs a token, asked for or not."""
    check_placement(service, os.environ)
    readiness = Readiness(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with running():
            with readiness.hearing_stop(), marking_turns():
                yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.verifier = verifier

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"name": service, "revision": settings.revision, "version": VERSION}

    @app.get("/ready")
    async def ready(response: Response) -> dict[str, object]:
        faults = ["stopping"]
        if not readiness.is_stopping:
            silent, has_keys = await asyncio.gather(readiness.silent_stores(), verifier.is_ready())
            faults = silent if has_keys else [*silent, "the sign-in provider"]
        response.status_code = 503 if faults else 200
        return {"ready": not faults, "faults": faults}

    if not settings.production:
        app.add_middleware(DeletesWithoutAPause)
    app.add_middleware(Exchanges, readiness, deadline_seconds)
    app.add_middleware(RequestLimits, settings, verifier, admit)
    if not settings.studio_is_open:  # Studio needs the server's own /info
        app.add_middleware(WithoutDevRoutes)
        # Agent Chat UI asks here whether its key works.
        app.add_api_route("/info", health, dependencies=[Depends(_signed_in)])
    for router in routers:
        app.include_router(router, dependencies=[Depends(_signed_in)])
    return app
