"""Your own graph calls one expert, with no orchestrator and with a key of its own.

The expert's manifest, deploy/experts/orders.toml, must name the caller:

    [callers]
    concierge = ["orders:read"]

python examples/direct_call.py USER ORDER_ID
"""

import asyncio
import sys
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from bulkheads import Fleet


class State(TypedDict, total=False):
    user: str  # from your own sign-in: the expert believes a caller that it trusts
    order_id: str
    reply: str


def build(fleet: Fleet) -> CompiledStateGraph:
    async def look_up(state: State) -> State:
        theirs = fleet.acting_for(state["user"])
        result = await theirs.call("orders", "get_order", order_id=state["order_id"])
        if result.status != "ok":  # a failure is a value, never an exception
            return {"reply": f"Sorry ({result.status}): {result.answer}"}
        return {"reply": f"That order is {result.data['status']}."}

    builder = StateGraph(State)
    builder.add_node(look_up)
    builder.add_edge(START, "look_up")
    return builder.compile()


async def main(user: str, order_id: str) -> None:
    async with Fleet("concierge") as fleet:
        state = await build(fleet).ainvoke({"user": user, "order_id": order_id})
    print(state["reply"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
