"""What langgraph.json mounts beside the graph."""

from bulkheads.identity.auth import make_auth
from bulkheads.server.app import make_app
from bulkheads.settings import ORCHESTRATOR
from orchestrator import console
from orchestrator.routes import fleet, ledger, memory, rollouts, unknown_writes
from orchestrator.service import database, door, running, settings, verifier

auth = make_auth(verifier, database, admit=door.admit_run)
app = make_app(
    ORCHESTRATOR,
    settings,
    verifier,
    running,
    fleet.router,
    ledger.router,
    memory.router,
    rollouts.router,
    unknown_writes.router,
    admit=door.admit,
)
app.include_router(console.router)  # the page alone needs no token
