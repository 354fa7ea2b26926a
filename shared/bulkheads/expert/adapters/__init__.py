"""Experts made from what exists already: a LangGraph graph, or an MCP server."""
