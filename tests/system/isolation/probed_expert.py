"""A small expert whose write `verify` can reach, or cannot, as its name says."""

from datetime import date

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Call, Expert, Refused
from bulkheads.expert import consent

NAME = __name__.split(".")[0]
expert = Expert(NAME, "Keeps parcels at a depot.")
PROBE = {"user": "ann", "arguments": {"parcel": "1Z999"}}


async def hold(call: Call, parcel: str) -> str:
    """Hold a parcel."""
    if (call.user, parcel) != ("ann", "1Z999"):
        raise Refused(f"You have no parcel {parcel}.")
    await call.confirm(f"Hold {parcel}")
    return "Held."


async def redirect(call: Call, parcel: str) -> str:
    """Redirect a parcel."""
    raise Refused(f"Parcel {parcel} has left.")


async def book(call: Call, day: date) -> None:
    """Book a pickup."""
    await call.confirm(f"Book {day}")


async def track(call: Call) -> str:
    """Find a parcel."""
    raise ConnectionError


def send(state: MessagesState) -> dict:
    if state["messages"][-1].text.startswith("Send"):
        reviews = [{"action_name": "send", "allowed_decisions": ["approve"]}]
        interrupt({"action_requests": [{"name": "send", "args": {}}], "review_configs": reviews})
    return {"messages": [("ai", "Done.")]}


write = expert.write
if NAME == "unreached":
    write(scope="depot:use")(book)
    write(scope="depot:use")(hold)
    write(scope="depot:use", probe=PROBE)(redirect)
    expert.read(scope="depot:use")(track)
if NAME == "any_approval":
    write(scope="depot:use", probe=PROBE)(hold)
    consent.covers = lambda *_: True
if NAME.startswith("wrapped"):
    existing = StateGraph(MessagesState).add_node(send).add_edge(START, "send").compile()
    probe = {"wrapped": "Send it", "wrapped_idle": "Hello", "wrapped_plain": False}[NAME]
    expert.wrap(existing, scope="depot:use", probe=probe)
