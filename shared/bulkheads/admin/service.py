"""The operators' side of an orchestrator: what listens to its turns, and their routes."""

from bulkheads.admin.console import console_routes
from bulkheads.admin.health import health_routes
from bulkheads.admin.ledger import Ledger, ledger_routes
from bulkheads.admin.metrics import Metrics
from bulkheads.admin.rollouts.control import Control
from bulkheads.admin.rollouts.record import Rollouts
from bulkheads.admin.rollouts.routes import rollout_routes
from bulkheads.admin.rollouts.samples import Samples
from bulkheads.admin.rollouts.transport import RolloutTransport
from bulkheads.admin.unknown_writes import unknown_write_routes
from bulkheads.fleet.experts import ExpertClient
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.storage.counters import Counters
from bulkheads.storage.database import Database


class Admin:
    def __init__(
        self,
        settings: OrchestratorSettings,
        database: Database,
        experts: ExpertClient,
        counters: Counters,
    ) -> None:
        rollouts, samples = Rollouts(database), Samples(counters)
        control = Control(experts, rollouts, samples)
        self.transport = RolloutTransport(experts, rollouts, samples, control)
        self.ledger = Ledger(database)
        self.metrics = Metrics(experts)
        self.console = console_routes()
        self.routers = [
            health_routes(experts, self.ledger, self.metrics),
            ledger_routes(self.ledger),
            rollout_routes(experts.manifests, rollouts, samples, control),
            unknown_write_routes(settings, database, experts),
        ]
