"""What langgraph.json names. A server runs this file once for each key, but graph.py only once."""

from orchestrator.graph import app, auth, graph

__all__ = ["app", "auth", "graph"]
