"""What langgraph.json mounts beside the graph."""

import time

from langgraph_sdk import Auth

from bulkheads.identity.auth import make_auth
from bulkheads.identity.routes import make_app
from bulkheads.identity.tokens import Caller
from bulkheads.settings import ORCHESTRATOR
from orchestrator import console
from orchestrator.routes import fleet, ledger, memory, rollouts
from orchestrator.service import counters, database, running, settings, verifier


async def _within_rate(caller: Caller) -> None:
    most = settings.requests_per_minute
    if await counters.count_this_minute(caller.user) > most:
        wait = 60 - int(time.time() % 60)
        raise Auth.exceptions.HTTPException(
            429,
            f"Too many requests: the limit is {most} a minute. Try again in {wait} s.",
            {"Retry-After": str(wait)},
        )


auth = make_auth(verifier, database, admit=_within_rate)
app = make_app(
    ORCHESTRATOR,
    settings,
    verifier,
    running,
    fleet.router,
    ledger.router,
    memory.router,
    rollouts.router,
)
app.include_router(console.router)  # the page alone needs no token
