"""An expert's definition joined to one environment: its manifest, database, keys and model."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from functools import partial
from typing import Any

from bulkheads import telemetry
from bulkheads.contract import Card, Result, Status
from bulkheads.errors import BulkheadsError
from bulkheads.expert.blueprint import Background, Blueprint
from bulkheads.expert.importing import load_sample
from bulkheads.expert.sweeping import sweep
from bulkheads.identity.production import check_settings
from bulkheads.identity.verify import TaskVerifier
from bulkheads.manifest import load_manifests, may_be_traced
from bulkheads.revision import source_revision
from bulkheads.server.lifetime import Lifetime
from bulkheads.settings import Settings
from bulkheads.storage.database import Database
from bulkheads.storage.pruning import keep_sweeping
from bulkheads.tracing import stop_tracing_a2a, traced_as_before, untraced

logger = logging.getLogger(__name__)

_LOAD_SECONDS = 20


class Unreachable(Exception):
    """Names a system that the expert needs. Nothing was sent to it."""


class Service:
    def __init__(self, blueprint: Blueprint, settings: Settings) -> None:
        self.name = name = blueprint.card.name
        check_settings(name, settings)
        settings.revision = settings.revision or source_revision(name, blueprint.card.policy)
        manifests = load_manifests(settings)
        manifest = manifests.get(name)
        if manifest is None:
            raise BulkheadsError(
                f"{name} has no manifest. Add deploy/experts/{name}.toml or, where the service "
                "is deployed, set BULKHEADS_MANIFESTS."
            )
        self.blueprint = blueprint
        self.settings = settings
        self.manifest = manifest
        self.may_be_traced = may_be_traced(name, manifests)
        stop_tracing_a2a(each for each in manifests.values() if name in each.callers)
        self.database = Database(name, settings, blueprint.migrations, blueprint.tables)
        self.verifier = TaskVerifier(settings, name, manifest)
        self.model = blueprint.model.build(settings, sealed=manifest.sealed)
        self.state: Any = None
        """What the author's lifespan has yielded."""
        self.lifetime = Lifetime(self._opened)
        self.operations = self.database._split()
        """An operation holds its connection while it waits for a record, which needs another."""
        self.outside_writes: set[str] = set()
        """The keys of the outside writes that this process is running now."""
        self.jobs: dict[str, asyncio.Task[Result]] = {}
        """The jobs that this process is running now, by ticket."""

    @property
    def card(self) -> Card:
        allowed = self.manifest.model_dump(include={"attachments", "history"})
        return self.blueprint.card.model_copy(update={"revision": self.settings.revision} | allowed)

    def result(self, status: Status, answer: str, **fields: Any) -> Result:
        fields |= {"revision": self.settings.revision, "answered_by": "expert"}
        return Result(expert=self.name, status=status, answer=answer, **fields)

    def tracing(self) -> AbstractContextManager[None]:
        """The block for the author's code. In a test, its caller may be traced otherwise."""
        return traced_as_before() if self.may_be_traced else untraced()

    def log_fault(self, what: str, error: BaseException) -> None:
        """A sealed expert logs where an error was raised, but not its words."""
        if self.manifest.sealed:
            frames = traceback.extract_tb(error.__traceback__)
            places = "".join(f"\n  {each.filename}:{each.lineno} in {each.name}" for each in frames)
            logger.error("%s\n%s%s", what, type(error).__name__, places)
        else:
            logger.error("%s", what, exc_info=error)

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
        async with self.lifetime.for_app(), self._in_background():
            try:
                await self.load_tools()
            except Unreachable as error:  # it is asked again with each task
                logger.warning("%s cannot reach %s.", self.name, error)
            yield

    @property
    def has_agent(self) -> bool:
        return bool(self.model and self.model.traits.tool_calling)

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[None]:
        blueprint, settings = self.blueprint, self.settings
        if blueprint.card.policy and not self.has_agent:
            raise BulkheadsError(
                f"{self.name} has a policy, and needs a model that calls tools to check its writes "
                "against it. Set BULKHEADS_MODEL, or give the expert a `model`."
            )
        database, wanted = self.database, settings.sample_data and not settings.production
        async with database.opened(), telemetry.exporting(self.name, settings):
            with self.tracing():
                await load_sample(database, blueprint.importer, blueprint.sample, wanted)
                lifespan = blueprint.lifespan(database) if blueprint.lifespan else nullcontext()
                async with lifespan as self.state:
                    yield

    @asynccontextmanager
    async def _in_background(self) -> AsyncIterator[None]:
        sweeping = partial(sweep, self.database, self.manifest.limits.history_seconds)
        loops = [keep_sweeping(sweeping), *map(self._watch, self.blueprint.background)]
        tasks = [asyncio.create_task(loop) for loop in loops]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _watch(self, work: Background) -> None:
        try:
            with self.tracing():
                await work(self.database, self.state)
        except Exception as error:
            self.log_fault(f"The background work of {self.name} has stopped.", error)
