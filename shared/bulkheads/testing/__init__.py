"""For your tests: a scripted model, and an expert that runs in the test's own process."""

from bulkheads.testing.harness import ExpertHarness, run_expert
from bulkheads.testing.model import ScriptedModel

__all__ = ["ExpertHarness", "ScriptedModel", "run_expert"]
