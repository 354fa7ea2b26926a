"""What the orchestrator's graph and routes share in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bulkheads import telemetry
from bulkheads.fleet.experts import Experts
from bulkheads.identity.production import check_settings
from bulkheads.identity.verify import UserVerifier
from bulkheads.models.chat import chat_model
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database
from orchestrator.counters import Counters
from orchestrator.settings import OrchestratorSettings

settings = OrchestratorSettings.read()
check_settings(ORCHESTRATOR, settings)

database = Database(ORCHESTRATOR, settings, Path(__file__).parent / "migrations")
verifier = UserVerifier(settings)
experts = Experts(ORCHESTRATOR, settings)
counters = Counters(settings)
model = chat_model(settings)


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    async with database.opened(), telemetry.exporting(ORCHESTRATOR, settings):
        try:
            yield
        finally:
            await experts.aclose()
            await counters.aclose()
