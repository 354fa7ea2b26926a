"""The context of a graph whose caller gives none."""

from contextlib import suppress
from typing import Any

from langgraph.pregel import Pregel


def default_context(graph: Pregel[Any, Any, Any, Any]) -> Any:
    """The defaults of its schema, or else of a subgraph's. None if a field has no default."""
    graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
    schemas = (getattr(each, "context_schema", None) for each in graphs)
    if schema := next(filter(None, schemas), None):
        with suppress(TypeError, ValueError):
            return schema()
    return None
