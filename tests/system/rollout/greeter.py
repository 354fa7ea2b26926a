"""A wrapped graph whose one step changes something: it writes its user's id to a file."""

from pathlib import Path

from langgraph.graph import START, MessagesState, StateGraph

from bulkheads import Expert


def greet(state, config):
    with Path(state["messages"][-1].text).open("a") as visitors:
        print(config["configurable"]["user_id"], file=visitors)
    return {"messages": [("ai", "Welcome.")]}


expert = Expert("greeter", "Greets.")
expert.wrap(
    StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile(),
    scope="greeter:use",
    to_context=lambda call: call.memory.update(greeted=True),
)
