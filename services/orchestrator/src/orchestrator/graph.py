"""The orchestrator.

begin ─▶ plan ─▶ run_task (one for each task, at once) ─▶ gather ─▶ answer
          ▲          ▲                                      │ ▲
          └──────────┴────────── while work is left ────────┤ │
                                                            ▼ │
                                                          approve
"""

from langgraph.graph import END, START, StateGraph

from orchestrator.answer import answer
from orchestrator.approvals.review import approve
from orchestrator.begin import begin
from orchestrator.dispatch import gather, next_step, run_task
from orchestrator.planning.plan import plan
from orchestrator.run import counted
from orchestrator.service import settings
from orchestrator.state import Input, Output, State

builder = StateGraph(State, input_schema=Input, output_schema=Output)
builder.add_node("begin", counted(begin))
builder.add_node("plan", counted(plan))
builder.add_node("run_task", counted(run_task))
builder.add_node("gather", counted(gather))
builder.add_node("approve", counted(approve))
builder.add_node("answer", counted(answer, last=True))

builder.add_edge(START, "begin")
builder.add_conditional_edges("begin", next_step, ["plan", "run_task", "answer"])
builder.add_conditional_edges("plan", next_step, ["plan", "run_task", "answer"])
builder.add_edge("run_task", "gather")
builder.add_conditional_edges("gather", next_step, ["plan", "run_task", "approve", "answer"])
builder.add_edge("approve", "gather")
builder.add_edge("answer", END)

# The guards end a request first: even tasks that all run in turn, and are each sent again as a
# twin, take only four steps each.
recursion_limit = 4 * settings.max_tasks + 2 * settings.max_rounds + 10
graph = builder.compile(name="orchestrator").with_config(recursion_limit=recursion_limit)
