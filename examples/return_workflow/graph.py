"""A return as a fixed workflow over the shop's experts. No model decides its route.

      ┌─▶ read_policy ─┐
START ┤                ├─▶ propose ─▶ approve ─▶ apply ─▶ END
      └─▶ check_order ─┘                 ▲─────────┘ if the refund has changed meanwhile
"""

from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

from bulkheads import Fleet, Result


@dataclass
class Context:
    fleet: Fleet
    """Already acting for the user. It is not in the state, which a caller could rewrite."""


class State(TypedDict, total=False):
    order_id: str
    item_ids: list[str]
    policy: str
    order: dict[str, Any]
    result: dict[str, Any]


async def read_policy(state: State, runtime: Runtime[Context]) -> State:
    query = "How do I return a delivered order, and where does the refund go?"
    # Only a person reads this, so a return goes on even if all it says is that the call failed.
    found = await runtime.context.fleet.call("knowledge_base", "search", query=query)
    return {"policy": found.answer}


async def check_order(state: State, runtime: Runtime[Context]) -> State:
    order = await runtime.context.fleet.call("orders", "get_order", order_id=state["order_id"])
    return {"order": order.model_dump()}


async def propose(state: State, runtime: Runtime[Context]) -> State:
    order = Result(**state["order"])
    if order.status != "ok":
        return {"result": state["order"]}
    result = await runtime.context.fleet.call(
        "orders",
        "return_items",
        order_id=state["order_id"],
        item_ids=state.get("item_ids") or [item["item_id"] for item in order.data["items"]],
        payment_method_id=order.data["payment_history"][0]["payment_method_id"],
    )
    return {"result": result.model_dump()}


def approve(state: State) -> State:
    # A node of its own: a resume runs it again, and must not make a second proposal.
    if interrupt({"policy": state["policy"], "effect": state["result"]["answer"]}) is True:
        return {}
    declined = Result(expert="orders", status="rejected", answer="Nothing was returned.")
    return {"result": declined.model_dump()}


async def apply(state: State, runtime: Runtime[Context]) -> State:
    (proposal,) = Result(**state["result"]).proposals
    return {"result": (await runtime.context.fleet.apply("orders", proposal)).model_dump()}


def has_proposal(state: State) -> bool:
    return bool(state["result"]["proposals"])


builder = StateGraph(State, context_schema=Context)
for node in (read_policy, check_order, propose, approve, apply):
    builder.add_node(node)
builder.add_edge(START, "read_policy")
builder.add_edge(START, "check_order")
builder.add_edge(["read_policy", "check_order"], "propose")
builder.add_conditional_edges("propose", has_proposal, {True: "approve", False: END})
builder.add_conditional_edges("approve", has_proposal, {True: "apply", False: END})
builder.add_conditional_edges("apply", has_proposal, {True: "approve", False: END})
