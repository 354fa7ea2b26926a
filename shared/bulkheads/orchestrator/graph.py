"""One turn. A test holds this drawing, and the one in the manual, against the compiled graph.

START    --> begin
begin    --> plan | run_task | answer
plan     --> plan | run_task | answer
run_task --> gather
gather   --> plan | run_task | answer
answer   --> approve | END
approve  --> gather
"""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.types import Send

from bulkheads.manifest import may_be_traced
from bulkheads.orchestrator.nodes.answer import answer
from bulkheads.orchestrator.nodes.approve import approve
from bulkheads.orchestrator.nodes.begin import begin
from bulkheads.orchestrator.nodes.gather import gather
from bulkheads.orchestrator.nodes.plan import plan
from bulkheads.orchestrator.nodes.run_task import run_task
from bulkheads.orchestrator.rules import guards, schedule
from bulkheads.orchestrator.rules.dispatch import dispatches
from bulkheads.orchestrator.run import Parts, Run
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.state import Input, Output, State
from bulkheads.orchestrator.turn import Turn
from bulkheads.settings import ORCHESTRATOR
from bulkheads.tracing import stop_tracing_a2a, traced_as_before, untraced_graph

Node = Callable[[Any, Run], Awaitable[State]]

_CALL_THE_MODEL = (plan, answer)
"""The model is shown nothing sealed, so its calls are traced even where the graph is not."""


def make_graph(parts: Parts) -> Pregel[Any, Any, Any, Any]:
    settings, manifests = parts.settings, parts.experts.manifests

    def to_next_step(state: State) -> Literal["plan", "answer"] | list[Send]:
        return _next_step(state, settings)

    def to_approval_or_end(state: State) -> str:
        return END if state["turn"].get("answered") else "approve"

    builder = StateGraph(State, input_schema=Input, output_schema=Output)
    for node in (begin, plan, run_task, gather, approve, answer):
        builder.add_node(node.__name__, _with_run(node, parts))

    onward = ["plan", "run_task", "answer"]
    builder.add_edge(START, "begin")
    builder.add_conditional_edges("begin", to_next_step, onward)
    builder.add_conditional_edges("plan", to_next_step, onward)
    builder.add_edge("run_task", "gather")
    builder.add_conditional_edges("gather", to_next_step, onward)
    builder.add_conditional_edges("answer", to_approval_or_end, ["approve", END])
    builder.add_edge("approve", "gather")

    # The guards end a request first: even tasks that all run in turn, and are each sent again as a
    # twin, take only four steps each.
    recursion_limit = 4 * settings.max_tasks + 2 * settings.max_rounds + 10
    graph = builder.compile(name=ORCHESTRATOR).with_config(recursion_limit=recursion_limit)
    stop_tracing_a2a(manifests.values())
    # Any run may hold sealed words, since it starts from the thread's state.
    return graph if may_be_traced(ORCHESTRATOR, manifests) else untraced_graph(graph)


def _next_step(
    state: State, settings: OrchestratorSettings
) -> Literal["plan", "answer"] | list[Send]:
    """Run every task that is ready, all at once. With none, plan further or answer."""
    turn = Turn.model_validate(state["turn"])
    if guards.too_many(len(turn.steps), settings):  # a rewritten thread skips `begin`
        return "answer"
    if ready := dispatches(turn, state.get("messages") or [], settings):
        return [Send("run_task", each) for each in ready]
    return "plan" if schedule.needs_planner(turn) else "answer"


def _with_run(node: Node, parts: Parts) -> Any:
    """Give a node its `Run`, and count that run against its user's share of the workers."""
    tracing = traced_as_before if node in _CALL_THE_MODEL else nullcontext

    async def bound(state: Any, runtime: Runtime[Any]) -> State:
        run = Run(parts, runtime)
        async with parts.lifetime.for_run():
            with parts.workers.in_node(run.id, run.user), tracing():
                update = await node(state, run)
        if node is answer and update["turn"].get("answered"):
            parts.workers.release(run.id)
        return update

    return bound
