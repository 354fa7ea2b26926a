"""An existing LangGraph graph as an expert."""
