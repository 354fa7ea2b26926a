"""For your tests: a scripted model, experts in the test's own process, and fakes from cards."""

from bulkheads.testing.fakes import FakeExpert, run_fleet
from bulkheads.testing.harness import ExpertHarness, expert_fixture, run_expert
from bulkheads.testing.model import ScriptedModel

__all__ = [
    "ExpertHarness",
    "FakeExpert",
    "ScriptedModel",
    "expert_fixture",
    "run_expert",
    "run_fleet",
]
