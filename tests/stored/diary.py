"""A wrapped graph that says all that it remembers of a conversation, and can pause to ask."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Expert


def recite(state):
    entries = [each.text for each in state["messages"] if each.type == "human"]
    if entries[-1].endswith("?"):
        entries.append(interrupt("On which day?"))
    return {"messages": [("ai", " / ".join(entries))]}


expert = Expert("diary", "Keeps a diary, for tests.")
expert.wrap(
    StateGraph(MessagesState).add_node(recite).add_edge(START, "recite").compile(),
    scope="diary",
    probe=False,
)
