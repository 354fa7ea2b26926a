"""The operators' side of an orchestrator: what listens to its turns, and their routes."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from functools import partial

from bulkheads.admin.background import Background
from bulkheads.admin.console import console_routes
from bulkheads.admin.feedback import Feedback, feedback_routes
from bulkheads.admin.health import health_routes
from bulkheads.admin.ledger import Ledger
from bulkheads.admin.metrics import Metrics
from bulkheads.admin.retention import sweep
from bulkheads.admin.rollouts.control import Control
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.learning import Learner
from bulkheads.admin.rollouts.record import Rollouts
from bulkheads.admin.rollouts.review import Review
from bulkheads.admin.rollouts.routes import rollout_routes
from bulkheads.admin.rollouts.samples import Samples
from bulkheads.admin.rollouts.transport import RolloutTransport
from bulkheads.admin.rollouts.watch import Watch
from bulkheads.admin.trial.running import Trial
from bulkheads.admin.turned_away import TurnedAwayCounts
from bulkheads.admin.turns import ledger_routes
from bulkheads.admin.unknown_writes import unknown_write_routes
from bulkheads.contract import Task
from bulkheads.fleet.experts import ExpertClient
from bulkheads.models.chat import ModelChoice
from bulkheads.models.providers import model_name
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import Called, Span
from bulkheads.orchestrator.conversation.views import trace
from bulkheads.orchestrator.conversation.views.experts import audience_of
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.writes.table import Work
from bulkheads.storage.counters import Counters
from bulkheads.storage.database import Database


class Admin:
    def __init__(
        self,
        settings: OrchestratorSettings,
        database: Database,
        experts: ExpertClient,
        counters: Counters,
        model: ModelChoice,
    ) -> None:
        self.background = background = Background()
        self._manifests, self._ledger, self.metrics = (
            experts.manifests,
            Ledger(database),
            Metrics(experts),
        )
        rollouts, samples, feedback = Rollouts(database), Samples(counters), Feedback(database)
        self.findings = findings = Findings(database)
        judge, review = self._judge(settings, model), Review(experts, samples, findings)
        control = Control(experts, rollouts, review, Trial(experts, judge))
        learner = Learner(rollouts, samples, findings, judge, background, settings.default_role)
        self.transport = RolloutTransport(experts, rollouts, learner, background)
        self.watch = Watch(rollouts, findings, review, control)
        self._turned_away = TurnedAwayCounts(database, background)
        self.sweep = partial(sweep, database, settings)
        self.console = console_routes()
        self.routers = [
            health_routes(
                experts,
                database,
                self.metrics,
                self._turned_away,
                settings.revision,
                _name(model, settings),
            ),
            ledger_routes(database, self._turned_away, experts.manifests),
            feedback_routes(feedback),
            rollout_routes(experts.manifests, rollouts, findings, review, control, feedback),
            unknown_write_routes(database, experts),
        ]

    def observe(self, span: Span) -> None:
        self.metrics.observe(span)

    async def record(self, user: str, thread: str, entry: trace.LedgerEntry) -> None:
        await self._ledger.record(user, thread, entry)

    def note_turned_away(self, user: str | None, cause: Cause) -> None:
        self._turned_away.count(user, cause)

    async def note_overtaken(self, user: str, trace_id: str, status: str) -> None:
        await self._ledger.note_overtaken(user, trace_id, status)

    async def note_rejection(self, user: str, task: Task, revision: str) -> None:
        await self.transport.note_rejection(user, task, revision)

    async def bill(self, row: Work, span: Span) -> None:
        """What an expert did after the turn is traced under the first half of its ticket."""
        self.observe(span)
        called = Called(span=span, audience=audience_of(row.expert, self._manifests))
        await self.record(row.user_id, row.thread_id, trace.of_work(row.id[:32], called))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with aclosing(Background()) as loops:
            loops.start(self.watch.keep())
            yield
        await self._turned_away.save()

    def _judge(self, settings: OrchestratorSettings, model: ModelChoice) -> Judge | None:
        """It reads what users wrote, so it runs behind the orchestrator's own middleware."""
        own = settings.model_copy(update={"model": settings.judge_model})
        if settings.judge_model != settings.model:  # these are another model's
            own.model_options = own.model_traits = own.price_input = own.price_output = None
            own.price_cached_input = own.price_cache_write = None
        own.model_options = settings.judge_model_options or own.model_options
        judging = replace(model, chat=None).build(own)
        return Judge(judging, own, self.metrics.observe_judge) if judging else None


def _name(model: ModelChoice, settings: OrchestratorSettings) -> str | None:
    chat = model.chat or settings.model
    return chat if chat is None or isinstance(chat, str) else model_name(chat)
