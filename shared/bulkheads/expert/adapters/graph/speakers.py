"""Which of a wrapped graph's nodes may stream, by paths such as `agent/model` in a subgraph."""

from collections.abc import Collection
from typing import Any

from langchain_core.runnables.graph import Graph
from langgraph.constants import END
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.protocol import PregelProtocol

from bulkheads.expert.adapters.graph.middleware import checks_after_model, wraps_model


def known_speakers(graph: object) -> set[str]:
    """The nodes whose words no code of the author's can change.

    That is known only of a `create_agent` agent's model, where the graph ends with that agent. A
    hand-written node may do anything with a reply before it returns.
    """
    if not isinstance(graph, CompiledStateGraph) or "messages" not in graph.output_channels:
        return set()
    drawn, builder = graph.get_graph(), graph.builder
    if (graph.config or {}).get("metadata", {}).get("ls_integration") == "langchain_create_agent":
        return set() if checks_after_model(drawn) or wraps_model(drawn) else {"model"}
    if any(node.defer for node in builder.nodes.values()):
        return set()
    going_on = {edge.source for edge in drawn.edges if edge.target != END} | {*builder.branches}
    return {
        f"{name}/{each}"
        for name in _last_nodes(drawn) - going_on
        for each in known_speakers(drawn.nodes[name].data)
    }


def named_speakers(graph: PregelProtocol[Any, Any, Any, Any], names: Collection[str]) -> set[str]:
    """The nodes that the author has named. One that has a subgraph stands for its last nodes."""
    paths = set(names)
    for name, inner in getattr(graph, "get_subgraphs", tuple)():
        if name in names:
            last = _last_nodes(inner.get_graph())
            paths |= {f"{name}/{each}" for each in named_speakers(inner, last)}
    return paths


def _last_nodes(drawn: Graph) -> set[str]:
    """Those that lead only to the end, or to tools. One that may lead on is a router or a judge."""
    if any(name.endswith((".after_model", ".after_agent")) for name in drawn.nodes):
        return set() if checks_after_model(drawn) else {"model"}
    if len({edge.target for edge in drawn.edges} | {END}) < len(drawn.nodes) - 1:
        return set()  # it has jumps that it does not declare
    tools = {
        n for n, node in drawn.nodes.items() if n == "tools" or isinstance(node.data, ToolNode)
    }
    ending = {edge.source for edge in drawn.edges if edge.target == END}
    going_on = {e.source for e in drawn.edges if e.target not in {END, e.source, *tools}}
    return ending - going_on - tools
