"""A sealed graph that asks a question, and repeats its answer. Both hold a mark to look for."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Expert


def pay(state):
    account = interrupt("To which account shall SEALED-BONUS go?")
    return {"messages": [("ai", f"SEALED-SALARY goes to {account}.")]}


expert = Expert("payroll", "Pays salaries, for tests.")
expert.wrap(
    StateGraph(MessagesState).add_node(pay).add_edge(START, "pay").compile(),
    scope="payroll",
    probe=False,
)
