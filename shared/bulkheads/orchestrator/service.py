"""The one place where an orchestrator's parts are built and joined."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request

from bulkheads import telemetry
from bulkheads.admin.background import Background
from bulkheads.admin.service import Admin
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.wire import Connect
from bulkheads.identity.auth import make_auth
from bulkheads.identity.production import check_settings
from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import UserVerifier
from bulkheads.manifest import check_seals
from bulkheads.models.chat import ModelChoice
from bulkheads.orchestrator.api.admission.rate import RequestRate
from bulkheads.orchestrator.api.admission.refusals import NoteRefusals
from bulkheads.orchestrator.api.admission.requests import Admission
from bulkheads.orchestrator.api.admission.token_bucket import Lag, Load, TokenBucket
from bulkheads.orchestrator.api.admission.workers import Workers
from bulkheads.orchestrator.api.ag_ui import ag_ui_routes
from bulkheads.orchestrator.api.conversation_routes import conversation_routes
from bulkheads.orchestrator.api.own_server import OwnServer
from bulkheads.orchestrator.api.pending_routes import pending_routes
from bulkheads.orchestrator.api.thread_lifetime import (
    ClaimNewThreads,
    delete_unused_threads,
    may_take,
)
from bulkheads.orchestrator.api.user_routes import user_routes
from bulkheads.orchestrator.calls import Calls
from bulkheads.orchestrator.conversation.store import Conversations
from bulkheads.orchestrator.erasing import erase, erase_unused
from bulkheads.orchestrator.facts import Facts, FactSchema
from bulkheads.orchestrator.graph import make_graph
from bulkheads.orchestrator.planning.model_planner import Instructions, ModelPlanner
from bulkheads.orchestrator.planning.planner import Planner
from bulkheads.orchestrator.run import Parts
from bulkheads.orchestrator.settings import MEND_DEADLINE, OrchestratorSettings, overlong_deadlines
from bulkheads.orchestrator.writes.poller import Poller, each_tick
from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.orchestrator.writes.runner import WriteRunner
from bulkheads.orchestrator.writes.sign_ins import SignIns
from bulkheads.orchestrator.writes.table import Work
from bulkheads.orchestrator.writes.webhook import Webhook
from bulkheads.revision import source_revision
from bulkheads.server.app import make_app
from bulkheads.server.lifetime import Lifetime
from bulkheads.server.limits import Body
from bulkheads.server.workarounds import WrappedA2AEvents, with_the_delete
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.cards import StoredCards
from bulkheads.storage.counters import Counters
from bulkheads.storage.database import Database
from bulkheads.storage.owners import ThreadOwners
from bulkheads.storage.pruning import keep_sweeping

logger = logging.getLogger(__name__)

_MIGRATIONS = Path(__file__).parent / "migrations"


@dataclass(frozen=True)
class Blueprint:
    """What an author has declared on an `Orchestrator`."""

    instructions: Instructions
    model: ModelChoice
    facts: FactSchema


class Service:
    def __init__(
        self,
        blueprint: Blueprint,
        settings: OrchestratorSettings,
        connect: Connect = Connection.open,
    ) -> None:
        check_settings(ORCHESTRATOR, settings)
        settings.revision = settings.revision or source_revision(ORCHESTRATOR)
        database = Database(ORCHESTRATOR, settings, _MIGRATIONS)
        experts = ExpertClient(ORCHESTRATOR, settings, connect, StoredCards(database))
        check_seals(experts.manifests)
        for warning in overlong_deadlines(experts.manifests, settings.request_deadline_seconds):
            logger.warning("%s %s", warning, MEND_DEADLINE)
        claims = {name for each in experts.manifests.values() for name in each.claims}
        roles = {name for each in experts.manifests.values() for name in each.roles}
        self._counters = Counters(
            redis.get_secret_value() if (redis := settings.redis_url) else None
        )
        self._admin = admin = Admin(settings, database, experts, self._counters, blueprint.model)
        facts, writes = Facts(blueprint.facts, database.memory), Writes(database)
        calls = Calls(settings, database, experts, admin.transport, facts)
        self.parts = parts = Parts(
            settings=settings,
            database=database,
            verifier=UserVerifier(settings, claims, roles),
            owners=ThreadOwners(database),
            server=OwnServer(),
            conversations=Conversations(database),
            experts=experts,
            calls=calls,
            writes=writes,
            runner=WriteRunner(writes, calls, admin.bill),
            planner=_planner(blueprint, settings),
            facts=facts,
            workers=Workers(settings.max_runs_per_user),
            bucket=TokenBucket(settings.busy_tasks_per_second, Load().is_high, Lag().is_high),
            lifetime=Lifetime(self._opened),
            listener=admin,
        )
        rate = RequestRate(self._counters)
        self._admission = Admission(settings, rate, parts.workers, parts.bucket)
        self.sign_ins = SignIns(writes)

        self.graph = make_graph(parts)
        self.auth = make_auth(
            parts.verifier,
            parts.owners,
            admit=lambda caller: self._admission.admit_run(caller, admin.note_turned_away),
            on_delete=lambda caller, id: with_the_delete(lambda: erase(parts, caller.user, id)),
            may_take=lambda caller, thread: may_take(parts, caller, thread),
            own_caller=parts.server.caller,
        )
        routers = [
            user_routes(database, experts, facts, writes, on_forget=admin.findings.forget),
            ag_ui_routes(parts, self.graph),
            conversation_routes(parts),
            pending_routes(parts.runner),
            *admin.routers,
        ]
        self.app = make_app(
            *(ORCHESTRATOR, settings, parts.verifier, self.running),
            *routers,
            deadline_seconds=settings.request_deadline_seconds,
            admit=self._admit,
        )
        self.app.include_router(admin.console)  # the page alone needs no token
        self.app.add_middleware(WrappedA2AEvents)
        self.app.add_middleware(ClaimNewThreads, parts.owners)
        self.app.add_middleware(NoteRefusals, admin.note_turned_away)
        parts.server.app = self.app

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        parts = self.parts
        async with parts.lifetime.for_app(), self._admin.running(), self._polling():
            yield

    async def sweep(self) -> None:
        """Delete what has expired."""
        await erase_unused(self.parts)
        await self._admin.sweep()
        await delete_unused_threads(self.parts)

    @asynccontextmanager
    async def _polling(self) -> AsyncIterator[None]:
        settings, writes, runner = self.parts.settings, self.parts.writes, self.parts.runner
        await writes.fill_in_same(self.parts.experts.manifests)
        async with AsyncExitStack() as stack:
            loops = await stack.enter_async_context(aclosing(Background()))
            loops.start(keep_sweeping(self.sweep))
            await stack.enter_async_context(each_tick(runner.expire))
            poller = Poller(writes, Work.due_at, runner.advance)
            writes.on_due = poller.wake_at
            await stack.enter_async_context(poller.running())
            if settings.webhook_url:  # making its client reads the certificates from disk
                url, key = str(settings.webhook_url), settings.webhook_key
                webhook = await asyncio.to_thread(Webhook, writes, url, key)
                stack.push_async_callback(webhook.aclose)
                announcing = Poller(writes, Work.announce_at, webhook.announce)
                await stack.enter_async_context(announcing.running())
            yield

    @asynccontextmanager
    async def _admit(
        self, request: Request, caller: Caller | None, body: Body
    ) -> AsyncIterator[None]:
        async with self._admission.admit(request, caller, body):
            if caller:
                await self.sign_ins.note(caller)
            yield

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[None]:
        async with (
            self.parts.database.opened(),
            telemetry.exporting(ORCHESTRATOR, self.parts.settings),
            aclosing(self._counters),
            aclosing(self.parts.experts),
            aclosing(self._admin.background),
        ):
            yield


def _planner(blueprint: Blueprint, settings: OrchestratorSettings) -> Planner:
    if model := blueprint.model.build(settings):
        return ModelPlanner(model, blueprint.instructions, settings.plan_format)
    from bulkheads.offline.planner import OfflinePlanner  # a service with a model never loads it

    return OfflinePlanner()
