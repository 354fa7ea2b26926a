"""An expert's definition joined to one environment: its manifest, database, keys and model."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import MetaData

from bulkheads import telemetry
from bulkheads.contract import Card, Result
from bulkheads.contract.card import WriteProbe
from bulkheads.errors import BulkheadsError
from bulkheads.expert.importing import Importer, load_sample
from bulkheads.expert.operations import Handler
from bulkheads.identity.production import check_settings
from bulkheads.identity.verify import TaskVerifier
from bulkheads.manifest import load_manifests
from bulkheads.models.chat import chat_model
from bulkheads.revision import source_revision
from bulkheads.settings import Settings
from bulkheads.storage.database import Database

logger = logging.getLogger(__name__)

Background = Callable[[Database], Awaitable[None]]

_LOAD_SECONDS = 20


class Unreachable(Exception):
    """Names a system that the expert needs. Nothing was sent to it."""


@dataclass
class Blueprint:
    """All that an `Expert` was told."""

    card: Card
    prompt: str
    migrations: Path | None
    tables: MetaData | None
    sample: Path | None
    handlers: dict[str, Handler] = field(default_factory=dict)
    probes: dict[str, WriteProbe | None] = field(default_factory=dict)
    """By write. `None` says that nothing can lead to that write."""
    importer: Importer | None = None
    background: list[Background] = field(default_factory=list)
    wrapped: Callable[[Any], Awaitable[Result]] | None = None
    """Takes every job, where the expert wraps a graph."""
    unloaded: list[Callable[[], Awaitable[list[Handler]]]] = field(default_factory=list)
    """The sources of operations, such as MCP servers, that have not answered yet."""

    def add(self, *handlers: Handler) -> None:
        for handler in handlers:
            if (name := handler.operation.name) in self.handlers:
                raise BulkheadsError(f"{self.card.name} has two operations named {name}.")
        self.handlers |= {handler.operation.name: handler for handler in handlers}
        self.card.operations += [handler.operation for handler in handlers]


class Service:
    def __init__(self, blueprint: Blueprint, settings: Settings) -> None:
        self.name = name = blueprint.card.name
        check_settings(name, settings)
        settings.revision = settings.revision or source_revision(name)
        manifest = load_manifests(settings).get(name)
        if manifest is None:
            raise BulkheadsError(
                f"{name} has no manifest. Add deploy/experts/{name}.toml or, where the service "
                "is deployed, set BULKHEADS_MANIFESTS."
            )
        self.blueprint = blueprint
        self.settings = settings
        self.manifest = manifest
        self.database = Database(name, settings, blueprint.migrations, blueprint.tables)
        self.verifier = TaskVerifier(settings, name, manifest)
        self.model = chat_model(settings)
        self.outside_writes: set[str] = set()
        """The keys of the outside writes that this process is running now."""

    @property
    def card(self) -> Card:
        return self.blueprint.card.model_copy(update={"revision": self.settings.revision})

    async def load_tools(self) -> None:
        """Ask each source that has not yet told its operations, or raise `Unreachable`."""
        unloaded = self.blueprint.unloaded
        for load in list(unloaded):
            try:
                async with asyncio.timeout(_LOAD_SECONDS):
                    handlers = await load()
            except TimeoutError:
                raise Unreachable("its tools in time") from None
            if load in unloaded:  # unless another task was quicker
                self.blueprint.add(*handlers)
                unloaded.remove(load)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        blueprint, settings = self.blueprint, self.settings
        async with self.database.opened(), telemetry.exporting(self.name, settings):
            wanted = settings.sample_data and not settings.production
            await load_sample(self.database, blueprint.importer, blueprint.sample, wanted)
            try:
                await self.load_tools()
            except Unreachable as error:  # it is asked again with each task
                logger.warning("%s cannot reach %s.", self.name, error)
            jobs = [asyncio.create_task(self._watch(job)) for job in blueprint.background]
            try:
                yield
            finally:
                for job in jobs:
                    job.cancel()
                await asyncio.gather(*jobs, return_exceptions=True)

    async def _watch(self, job: Background) -> None:
        try:
            await job(self.database)
        except Exception:
            logger.exception("A background job of %s has stopped.", self.name)
