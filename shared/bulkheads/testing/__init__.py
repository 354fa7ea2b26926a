"""For your tests: a scripted model, a fleet in the test's own process, and fakes from cards."""

from bulkheads.testing.fakes import FakeExpert, run_fleet
from bulkheads.testing.harness import ExpertHarness, expert_fixture, run_expert
from bulkheads.testing.model import ScriptedModel
from bulkheads.testing.orchestrator import OrchestratorHarness, run_orchestrator

__all__ = [
    "ExpertHarness",
    "FakeExpert",
    "OrchestratorHarness",
    "ScriptedModel",
    "expert_fixture",
    "run_expert",
    "run_fleet",
    "run_orchestrator",
]
