"""The systems that are compared."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langgraph_supervisor.handoff import create_forward_message_tool

from benchmarks.peers import Team, one_agent, subagents, supervisor
from bulkheads.models.brief import brief

ONE_AGENT, BULKHEADS = "one agent", "Bulkheads"
OUR_SETTINGS: dict[str, dict[str, Any]] = {
    BULKHEADS: {},
    "Bulkheads, the plan as JSON text": {"plan_format": "json_object"},
}


def peers(policy: str) -> dict[str, Callable[[Team], Any]]:
    """What builds each peer's graph, by its name in the table."""

    def with_policy(team: Team) -> Any:
        cards = [card.model_copy(update={"guidance": ""}) for card in team.cards]
        return one_agent(replace(team, cards=cards, instructions=f"{policy}\n{team.instructions}"))

    def with_compact_results(team: Team) -> Any:
        return one_agent(replace(team, run=replace(team.run, as_text=brief)))

    lean = partial(supervisor, add_handoff_messages=False, tools=[create_forward_message_tool()])
    return {
        ONE_AGENT: one_agent,
        "one agent, with `policy.md` for guidance": with_policy,
        "one agent, with our compact results": with_compact_results,
        "langgraph-supervisor": lean,
        "langgraph-supervisor, `full_history`": partial(lean, output_mode="full_history"),
        "subagents as tools": subagents,
        "subagents that keep their history": partial(subagents, checkpointer=True),
    }
