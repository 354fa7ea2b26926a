"""The orchestrator's routes beside its graph."""
