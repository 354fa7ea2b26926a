"""The one place where an orchestrator's parts are built and joined."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request

from bulkheads import telemetry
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
from bulkheads.orchestrator.admission.door import Door
from bulkheads.orchestrator.admission.pace import Pace
from bulkheads.orchestrator.admission.rate import RequestRate
from bulkheads.orchestrator.admission.workers import Workers
from bulkheads.orchestrator.facts import Facts, FactSchema
from bulkheads.orchestrator.graph import make_graph
from bulkheads.orchestrator.pending.follower import Follower
from bulkheads.orchestrator.pending.keeper import Keeper, each_tick
from bulkheads.orchestrator.pending.repository import Tickets
from bulkheads.orchestrator.pending.routes import pending_routes
from bulkheads.orchestrator.pending.sign_ins import SignIns
from bulkheads.orchestrator.pending.webhook import Webhook
from bulkheads.orchestrator.planning.model_planner import Instructions, ModelPlanner
from bulkheads.orchestrator.planning.planner import Planner
from bulkheads.orchestrator.routes import user_routes
from bulkheads.orchestrator.run import Parts
from bulkheads.orchestrator.settings import MEND_DEADLINE, OrchestratorSettings, overlong_deadlines
from bulkheads.orchestrator.tables import Work
from bulkheads.revision import source_revision
from bulkheads.server.app import make_app
from bulkheads.server.lifetime import Lifetime
from bulkheads.server.limits import Body
from bulkheads.server.workarounds import WrappedA2AEvents
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.counters import Counters
from bulkheads.storage.database import Database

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
        experts = ExpertClient(ORCHESTRATOR, settings, connect)
        check_seals(experts.manifests)
        for warning in overlong_deadlines(experts.manifests, settings.request_deadline_seconds):
            logger.warning("%s %s", warning, MEND_DEADLINE)
        claims = {name for each in experts.manifests.values() for name in each.claims}
        roles = {name for each in experts.manifests.values() for name in each.roles}
        self._counters = Counters(
            redis.get_secret_value() if (redis := settings.redis_url) else None
        )
        self._admin = admin = Admin(settings, database, experts, self._counters, blueprint.model)
        facts, tickets = Facts(blueprint.facts, database.memory), Tickets(database)
        on_span, on_turn = admin.observe, admin.ledger.record
        follower = Follower(settings, tickets, experts, admin.transport, facts, on_span, on_turn)
        self.parts = parts = Parts(
            settings=settings,
            database=database,
            verifier=UserVerifier(settings, claims, roles),
            experts=experts,
            transport=admin.transport,
            planner=_planner(blueprint, settings),
            facts=facts,
            follower=follower,
            workers=Workers(settings.max_runs_per_user),
            pace=Pace(settings.busy_tasks_per_second),
            lifetime=Lifetime(self._opened),
            on_span=on_span,
            on_turn=on_turn,
            on_rejection=admin.transport.note_rejection,
        )
        self._door = Door(settings, RequestRate(self._counters), parts.workers, parts.pace)
        self.sign_ins = SignIns(tickets)

        self.graph = make_graph(parts)
        self.auth = make_auth(parts.verifier, database, admit=self._door.admit_run)
        for_users = user_routes(database, experts, facts, tickets, on_forget=admin.findings.forget)
        routers = [for_users, pending_routes(follower), *admin.routers]
        self.app = make_app(
            *(ORCHESTRATOR, settings, parts.verifier, self.running),
            *routers,
            deadline_seconds=settings.request_deadline_seconds,
            admit=self._admit,
        )
        self.app.include_router(admin.console)  # the page alone needs no token
        self.app.add_middleware(WrappedA2AEvents)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        parts = self.parts
        async with parts.lifetime.for_app(), self._admin.running(), _following(parts.follower):
            yield

    @asynccontextmanager
    async def _admit(
        self, request: Request, caller: Caller | None, body: Body
    ) -> AsyncIterator[None]:
        async with self._door.admit(request, caller, body):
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


@asynccontextmanager
async def _following(follower: Follower) -> AsyncIterator[None]:
    settings, tickets = follower.settings, follower.tickets
    await tickets.fill_in_same(follower.experts.manifests)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(each_tick(follower.expire))
        await stack.enter_async_context(Keeper(tickets, Work.due_at, follower.advance).running())
        if settings.webhook_url:  # making its client reads the certificates from disk
            url, key = str(settings.webhook_url), settings.webhook_key
            webhook = await asyncio.to_thread(Webhook, tickets, url, key)
            stack.push_async_callback(webhook.aclose)
            announcing = Keeper(tickets, Work.announce_at, webhook.announce)
            await stack.enter_async_context(announcing.running())
        yield


def _planner(blueprint: Blueprint, settings: OrchestratorSettings) -> Planner:
    if model := blueprint.model.build(settings):
        return ModelPlanner(model, blueprint.instructions, settings.plan_format)
    from bulkheads.offline.planner import OfflinePlanner  # a service with a model never loads it

    return OfflinePlanner()
