"""One agent with twenty tools and a policy. It knows nothing of Bulkheads.

docs/from-one-agent.md splits it into three experts.
"""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import ToolException
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel

POLICY = """
A stay may be cancelled until the day before it begins, or at any time for illness.
A late checkout is only for gold members.
A refund must be for a charge on the guest's own bill, and may not be more than $100.
"""


@dataclass
class Context:
    user_id: str


class Stay(BaseModel):
    id: str
    guest_id: str
    room: Literal["single", "double"]
    arrival: date
    nights: int
    checkout: str = "11:00"


STAYS: dict[str, Stay] = {}
CHARGES: list[dict[str, Any]] = []
ORDERS: list[dict[str, Any]] = []
PRICES = {"single": 90, "double": 140}


def _own_stay(guest_id: str, stay_id: str) -> Stay:
    if stay_id not in STAYS or STAYS[stay_id].guest_id != guest_id:
        raise ToolException(f"You have no stay {stay_id}.")
    return STAYS[stay_id]


def _order(guest_id: str, what: str) -> str:
    ORDERS.append({"guest_id": guest_id, "what": what})
    return f"We have noted: {what}."


@tool
def room_prices() -> dict[str, int]:
    """The price of each kind of room for a night, in dollars."""
    return PRICES


@tool
def list_stays(guest_id: str) -> list[Stay]:
    """The guest's stays."""
    return [stay for stay in STAYS.values() if stay.guest_id == guest_id]


@tool
def membership(guest_id: str) -> str:
    """Whether the guest is a gold member."""
    nights = sum(stay.nights for stay in STAYS.values() if stay.guest_id == guest_id)
    return "gold" if nights >= 10 else "regular"


@tool
def book_stay(guest_id: str, room: Literal["single", "double"], arrival: date, nights: int) -> Stay:
    """Book a room."""
    number = f"S{len(CHARGES) + 100}"
    STAYS[number] = Stay(id=number, guest_id=guest_id, room=room, arrival=arrival, nights=nights)
    CHARGES.append({"guest_id": guest_id, "for": number, "dollars": PRICES[room] * nights})
    return STAYS[number]


@tool
def move_stay(guest_id: str, stay_id: str, arrival: date) -> str:
    """Change the day on which a stay begins."""
    _own_stay(guest_id, stay_id).arrival = arrival
    return f"Your stay now begins on {arrival}."


@tool
def cancel_stay(guest_id: str, stay_id: str) -> str:
    """Cancel a stay."""
    del STAYS[_own_stay(guest_id, stay_id).id]
    return f"Stay {stay_id} is cancelled."


@tool
def late_checkout(guest_id: str, stay_id: str) -> str:
    """Let the guest keep their room until 15:00."""
    _own_stay(guest_id, stay_id).checkout = "15:00"
    return "You may stay until 15:00."


@tool
def show_bill(guest_id: str) -> str:
    """The guest's charges and refunds."""
    return json.dumps([each for each in CHARGES if each["guest_id"] == guest_id])


@tool
def balance(guest_id: str) -> int:
    """What the guest owes, in dollars."""
    return sum(each["dollars"] for each in CHARGES if each["guest_id"] == guest_id)


@tool
def payment_methods() -> list[str]:
    """The ways to pay."""
    return ["card", "bank transfer"]


@tool
async def pay(guest_id: str, dollars: int) -> str:
    """Pay a part of the bill with the guest's card."""
    CHARGES.append({"guest_id": guest_id, "for": "payment", "dollars": -dollars})
    return f"${dollars} is paid."


@tool
async def refund(guest_id: str, dollars: int, reason: str) -> str:
    """Take an amount off the bill."""
    CHARGES.append({"guest_id": guest_id, "for": reason, "dollars": -dollars})
    return f"${dollars} is refunded."


def send_invoice(guest_id: str, address: str) -> str:
    """Post an invoice."""
    return _order(guest_id, f"an invoice to {address}")


@tool
def opening_hours(place: Literal["pool", "gym", "restaurant"]) -> str:
    """When a part of the hotel is open."""
    return {"pool": "7:00 to 21:00", "gym": "all day", "restaurant": "18:00 to 23:00"}[place]


@tool
def menu() -> dict[str, int]:
    """The dishes of room service, with their prices in dollars."""
    return {"soup": 9, "club sandwich": 16}


@tool
def my_preferences(runtime: ToolRuntime[Context]) -> dict[str, str]:
    """What the guest has asked us to remember."""
    assert runtime.store
    items = runtime.store.search(("preferences", runtime.context.user_id))
    return {item.key: item.value["wish"] for item in items}


@tool
def save_preference(topic: str, wish: str, runtime: ToolRuntime[Context]) -> str:
    """Remember a wish for the guest's later stays, such as a kind of pillow."""
    assert runtime.store
    runtime.store.put(("preferences", runtime.context.user_id), topic, {"wish": wish})
    return "We will remember that."


@tool
def order_food(guest_id: str, dish: str) -> str:
    """Order a dish to the guest's room."""
    return _order(guest_id, dish)


@tool
def wake_up_call(guest_id: str, time: str) -> str:
    """Have the guest woken."""
    return _order(guest_id, f"a call at {time}")


@tool
def book_taxi(guest_id: str, time: str, destination: str) -> str:
    """Have a taxi wait at the door."""
    return _order(guest_id, f"a taxi to {destination} at {time}")


STAY_TOOLS: list[Any] = [
    *(room_prices, list_stays, membership),
    *(book_stay, move_stay, cancel_stay, late_checkout),
]
BILL_TOOLS: list[Any] = [show_bill, balance, payment_methods, pay, refund, send_invoice]
DESK_TOOLS: list[Any] = [
    *(opening_hours, menu, my_preferences),
    *(save_preference, order_food, wake_up_call, book_taxi),
]


def make_agent(model: BaseChatModel | str) -> Any:
    tools = [*STAY_TOOLS, *BILL_TOOLS, *DESK_TOOLS]
    return create_agent(
        model, tools, system_prompt=POLICY, context_schema=Context, store=InMemoryStore()
    )
