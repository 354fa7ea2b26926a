"""An existing LangGraph graph as an expert. Its `interrupt()` becomes a question to the user."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Expert


def book_table(state: MessagesState) -> dict:
    day = interrupt("For which day?")
    guests = interrupt("For how many people?", response_schema=int)
    return {"messages": [("ai", f"Your table for {guests} is booked for {day}.")]}


builder = StateGraph(MessagesState)
builder.add_node(book_table)
builder.add_edge(START, "book_table")
existing = builder.compile()

# All that is new:
expert = Expert("tables", "Books tables at the restaurant.", examples=["Book a table for dinner"])
expert.wrap(existing, scope="tables:use", probe=False)  # it asks questions, and for no approval
