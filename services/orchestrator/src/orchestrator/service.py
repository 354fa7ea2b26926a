"""What the orchestrator's graph and routes share in one process."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from bulkheads import telemetry
from bulkheads.fleet.experts import Experts
from bulkheads.identity.production import check_settings
from bulkheads.identity.verify import UserVerifier
from bulkheads.models.chat import chat_model
from bulkheads.revision import source_revision
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.database import Database
from orchestrator.admission.door import Door
from orchestrator.admission.pace import Pace
from orchestrator.admission.workers import Workers
from orchestrator.counters import Counters
from orchestrator.settings import OrchestratorSettings

settings = OrchestratorSettings.read()
check_settings(ORCHESTRATOR, settings)
settings.revision = settings.revision or source_revision(ORCHESTRATOR)

database = Database(ORCHESTRATOR, settings, Path(__file__).parent / "migrations")
verifier = UserVerifier(settings)
experts = Experts(ORCHESTRATOR, settings)
counters = Counters(settings)
workers = Workers(settings.max_runs_per_user)
pace = Pace(settings.busy_tasks_per_second)
door = Door(settings, counters, workers, pace)
model = chat_model(settings)
background: set[asyncio.Task[Any]] = set()
"""Work that outlives its request, and is dropped when the service stops."""


@asynccontextmanager
async def running() -> AsyncIterator[None]:
    async with database.opened(), telemetry.exporting(ORCHESTRATOR, settings):
        try:
            yield
        finally:
            for task in background:
                task.cancel()
            await asyncio.gather(*background, return_exceptions=True)
            await experts.aclose()
            await counters.aclose()
