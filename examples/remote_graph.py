"""The orchestrator inside your own graph, through `RemoteGraph`, with its approvals.

python examples/remote_graph.py URL TOKEN "What are my orders?"
"""

import asyncio
import sys
import uuid
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command, interrupt
from langgraph_sdk import get_client


class State(TypedDict, total=False):
    request: str
    thread: str
    pending: dict | None
    reply: str


def build(url: str, token: str) -> CompiledStateGraph:
    client = get_client(url=url, api_key=None, headers={"Authorization": f"Bearer {token}"})
    orchestrator = RemoteGraph("orchestrator", client=client)

    # Called from inside a node. As a node itself, it would be sent your whole state.
    async def shop(state: State) -> Command:
        if state.get("pending"):
            sent = Command(resume=interrupt(state["pending"]))  # your user decides
        else:
            sent = {"messages": [{"role": "user", "content": state["request"]}]}
        thread = state.get("thread") or str(uuid.uuid4())
        output = await orchestrator.ainvoke(sent, {"configurable": {"thread_id": thread}})
        if interrupts := output.get("__interrupt__"):
            pending = interrupts[0]["value"]
            return Command(goto="shop", update={"thread": thread, "pending": pending})
        reply = output["messages"][-1]["content"]
        return Command(update={"thread": thread, "pending": None, "reply": reply})

    builder = StateGraph(State)
    builder.add_node(shop)
    builder.add_edge(START, "shop")
    return builder.compile(checkpointer=InMemorySaver())


async def main(url: str, token: str, text: str) -> None:
    graph, config = build(url, token), {"configurable": {"thread_id": "mine"}}
    state = await graph.ainvoke({"request": text}, config)
    while interrupts := state.get("__interrupt__"):
        decisions = [
            {"type": "approve" if input(f"{action['description']} [y/N] ") == "y" else "reject"}
            for action in interrupts[0].value["action_requests"]
        ]
        state = await graph.ainvoke(Command(resume={"decisions": decisions}), config)
    print(state["reply"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
