"""One turn, as a graph. Each node adds events to the conversation.

A run begins at `begin`. After every node, `next_step` chooses the next one from those events alone.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, nullcontext
from typing import Any, cast

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Overwrite

from bulkheads.manifest import may_be_traced
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api import thread
from bulkheads.orchestrator.api.served import served_run
from bulkheads.orchestrator.api.state import Input, Output, State
from bulkheads.orchestrator.conversation.next_step import next_step
from bulkheads.orchestrator.nodes.answer import answer
from bulkheads.orchestrator.nodes.approve import approve
from bulkheads.orchestrator.nodes.begin import begin
from bulkheads.orchestrator.nodes.plan import plan
from bulkheads.orchestrator.nodes.run_tasks import run_tasks
from bulkheads.orchestrator.run import Parts, Run
from bulkheads.orchestrator.writes import news
from bulkheads.settings import ORCHESTRATOR
from bulkheads.tracing import Graph, UntracedGraph, stop_tracing_a2a, traced_as_before

Node = Callable[[State, Run], Awaitable[State]]

_STEPS: dict[Any, str] = {n.__name__: n.__name__ for n in (plan, run_tasks, answer, approve)}
_CALL_THE_MODEL = (plan, answer)
"""The model is shown nothing private, so its calls are traced even where the graph is not."""


def make_graph(parts: Parts) -> Graph:
    """A run with a `Run` as its context is the caller's to open. Any other is a server's."""
    builder = StateGraph(State, input_schema=Input, output_schema=Output)
    builder.add_edge(START, "begin")
    for node in (begin, plan, run_tasks, answer, approve):
        builder.add_node(node.__name__, _with_run(node))
        builder.add_conditional_edges(node.__name__, _onward, _STEPS | {"end": END})
    # The guards end a request first: each round of planning takes two steps.
    limit = 2 * parts.settings.max_rounds + 10
    compiled = builder.compile(name=ORCHESTRATOR).with_config(recursion_limit=limit)

    manifests = parts.experts.manifests
    stop_tracing_a2a(manifests.values())
    # Any run may hold private words, since it starts from the thread's state.
    base: Any = CompiledStateGraph if may_be_traced(ORCHESTRATOR, manifests) else UntracedGraph

    class OrchestratorGraph(base):  # type: ignore[misc]
        """It holds the conversation from before a checkpoint is read until the last is written."""

        async def astream(
            self, input: Any, config: Any = None, **options: Any
        ) -> AsyncIterator[Any]:
            run = options.get("context")
            opening = (
                nullcontext((run, config))
                if isinstance(run, Run)
                else served_run(parts, self, input, config)
            )
            async with opening as (run, config):
                input = await thread.take_input(run, input)
                stream = super().astream(input, config, **options | {"context": run})
                async with aclosing(cast(AsyncGenerator[Any], stream)):
                    async for part in stream:
                        yield part

    return cast(Graph, OrchestratorGraph(**vars(compiled)))


async def _onward(state: State) -> str:
    step = state.get("next_step")
    return step if isinstance(step, str) and step in _STEPS else "end"


def _with_run(node: Node) -> Any:
    """A run may start at any node, so a node works only if it is the next step."""
    tracing = traced_as_before if node in _CALL_THE_MODEL else nullcontext

    async def bound(state: State, runtime: Runtime[Any]) -> State:
        run, caught_up = cast(Run, runtime.context), State()
        if run.has_thread and not run.has_caught_up:
            run.has_caught_up, caught_up = True, await thread.catch_up(run, state)
            if run.has_branched and node is not begin and run.view.turn:
                await news.take_news(run)
                if fault := guards.too_long(run.log.row, run.settings):
                    run.add(fault)
        held: Any = caught_up.pop("messages", [])
        if isinstance(held, Overwrite):
            state = state | {"messages": held.value}
        update = State()
        if node is begin or next_step(run.view) == node.__name__:
            with tracing():
                update = await node(state, run)
        step = next_step(run.view)
        # With no thread, the rest is saved before a task can change something, or with the reply.
        if run.has_thread or node is begin or step == "plan":
            await run.log.save()
        messages = thread.joined(held, update)
        update.pop("messages", None)
        if run.has_thread:
            return caught_up | update | messages | thread.publish(run)
        is_paused = step == "approve" and run.decisions is None  # only a thread needs an interrupt
        return update | messages | {"next_step": "end" if is_paused or run.is_cancelled else step}

    return bound
