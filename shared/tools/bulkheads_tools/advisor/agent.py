"""The tools and the system prompt of a compiled agent, read without running it.

The tools are those of its `ToolNode`. For the prompt, only its model's node is started, and that
is stopped before it sends a request.
"""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, get_origin

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.store.memory import InMemoryStore
from langsmith import tracing_context

from bulkheads.errors import BulkheadsError
from bulkheads.expert.adapters.graph.context import default_context
from bulkheads_tools.advisor.tools import seems_to_read

Agent = CompiledStateGraph[Any, Any, Any, Any]

_WAYS_OUT = {
    *("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"),
    *("subprocess.Popen", "os.system", "os.posix_spawn"),
}
"""Python's audit events for the network, and for other programs."""
_is_offline = False


class _Stop(BaseException):
    """Middleware would retry or swallow an `Exception`."""


class _ReachedModel(_Stop):
    def __init__(self, prompt: str) -> None:
        self.prompt = prompt


def read_tools(agent: Agent) -> list[dict[str, Any]]:
    """As a model is sent them, each with the `kind` that it seems to be."""
    nodes = (node for graph in _graphs(agent) for node in _tool_nodes(graph).values())
    tools = {name: tool for node in nodes for name, tool in node.tools_by_name.items()}
    if not tools:
        raise BulkheadsError(
            "That graph has no ToolNode with tools. Give --tools a JSON file of its tools instead."
        )
    return [convert_to_openai_tool(tool)["function"] | _kind(tool) for tool in tools.values()]


def read_prompt(agent: Agent) -> str:
    """The system messages of its model, and of each subgraph's that has tools."""
    prompts = [_prompt_of(graph) for graph in _graphs(agent) if _tool_nodes(graph)]
    return "\n\n".join(dict.fromkeys(filter(None, prompts)))


def _kind(tool: BaseTool) -> dict[str, str]:
    is_read = (tool.metadata or {}).get("readOnlyHint")  # of an MCP server's tool
    return {
        "kind": "read" if (seems_to_read(tool.name) if is_read is None else is_read) else "write"
    }


def _graphs(agent: Agent) -> list[Agent]:
    inner = (graph for _, graph in agent.get_subgraphs(recurse=True))
    return [agent, *(graph for graph in inner if isinstance(graph, CompiledStateGraph))]


def _tool_nodes(graph: Agent) -> dict[str, ToolNode]:
    found = {}
    for name, spec in graph.builder.nodes.items():
        node: Any = spec.runnable
        while inner := getattr(node, "runnable", None) or getattr(node, "bound", None):
            node = inner  # it has fallbacks, retries or a config
        if isinstance(node, ToolNode):
            found[name] = node
    return found


def _model_nodes(graph: Agent) -> list[str]:
    """The nodes that may call the model: those that choose whether tools run."""
    builder, tools = graph.builder, _tool_nodes(graph)
    if (graph.config or {}).get("metadata", {}).get("ls_integration") == "langchain_create_agent":
        return ["model"]
    edges = [*builder.edges, *((each.source, each.target) for each in graph.get_graph().edges)]
    looping = [end for start, end in edges if start in tools and end in builder.branches]
    before = [start for start, end in edges if end in tools]
    names = dict.fromkeys([*looping, *before] or builder.branches)
    return [name for name in names if name in builder.nodes and name not in tools]


def _prompt_of(graph: Agent) -> str:
    names = [name for node in _tool_nodes(graph).values() for name in node.tools_by_name]
    config: Any = {"callbacks": [_StopAtModel(names)], "configurable": {"thread_id": "advise"}}
    start = _blank_state(graph) | {"messages": [HumanMessage("Hello")]}
    faults: list[BaseException] = []
    for name in _model_nodes(graph):
        builder = StateGraph(graph.builder.state_schema, graph.context_schema)
        builder.add_node(name, graph.builder.nodes[name].runnable).add_edge(START, name)
        trial, context = builder.compile(store=InMemoryStore()), default_context(graph)
        for is_async in (True, False):  # a node or its middleware may have only one of the two
            try:
                with _offline(), tracing_context(enabled=False):
                    if is_async:
                        asyncio.run(trial.ainvoke(start, config, context=context))
                    else:
                        trial.invoke(start, config, context=context)
            except _ReachedModel as reached:
                return reached.prompt
            except NotImplementedError:
                continue
            except (Exception, _Stop) as error:
                faults.append(error)
    why = "its model's node ended without calling a LangChain chat model"
    if faults:
        why = str(faults[0]) if isinstance(faults[0], _Stop) else f"it raised {faults[0]!r}"
    raise BulkheadsError(
        f"Cannot read the agent's system prompt, because {why}. Give the prompt with --prompt."
    )


def _blank_state(graph: Agent) -> dict[str, Any]:
    """Empty values, in place of those that its earlier nodes would have set."""
    blank = {}
    for name, channel in graph.builder.channels.items():
        with suppress(TypeError):
            kind = get_origin(channel.ValueType) or channel.ValueType
            if kind in (str, list, dict, int, float, bool):
                blank[name] = kind()
    return blank


class _StopAtModel(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, tools: list[str]) -> None:
        self._tools = tools

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], **more: Any
    ) -> None:
        offered = str(more.get("invocation_params", {}).get("tools"))
        is_structured = "ls_structured_output_format" in more.get("options", {})
        if is_structured and not any(repr(name) in offered for name in self._tools):
            raise _Stop("it asks another model first, such as one that selects tools")
        raise _ReachedModel("\n\n".join(m.text for m in messages[0] if m.type == "system"))

    def on_tool_start(self, serialized: Any, *_: Any, **__: Any) -> None:
        raise _Stop(f"it would first call the tool {serialized.get('name')}")


@contextmanager
def _offline() -> Iterator[None]:
    global _is_offline
    _watch_ways_out()
    _is_offline = True
    try:
        yield
    finally:
        _is_offline = False


@cache
def _watch_ways_out() -> None:
    """An audit hook cannot be removed, so it is added once."""

    def refuse(event: str, _: object) -> None:
        if _is_offline and event in _WAYS_OUT:
            raise _Stop("it would first use the network or start a program")

    sys.addaudithook(refuse)
