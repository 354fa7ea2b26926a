"""Experts as a user writes them: one example for each operation, mostly plain `str` arguments."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from bulkheads import Call, Expert

shipping = Expert(
    "shipping", "Tracks parcels and redirects them. Not for refunds or order changes."
)


@shipping.read(scope="shipping:read", examples=["Where is my parcel 1Z999?"])
async def track_parcel(call: Call, tracking_id: str):
    """Find where one of the customer's parcels is now."""


@shipping.write(scope="shipping:write", examples=["Hold my parcel 1Z999 at the depot"])
async def hold_parcel(call: Call, tracking_id: str):
    """Keep a parcel at the depot for collection."""


hotel = Expert("hotel", "Books rooms and looks after guests' bookings.")
Booking = Annotated[str, Field(pattern=r"^BK-\d+$", examples=["BK-100"])]


@hotel.read(scope="hotel", examples=["Show my booking BK-100"])
async def get_booking(call: Call, booking_id: Booking):
    """Show one booking."""


@hotel.read(scope="hotel", examples=["What is the weather in Oslo?"])
async def weather(call: Call, city: str):
    """Give the forecast for a city."""


@hotel.read(scope="hotel", examples=["Can I bring a dog?", "What happens if I cancel late?"])
async def search_guide(call: Call, query: str, limit: int = 3):
    """Search the house rules."""


@hotel.write(
    scope="hotel",
    examples=["Cancel booking BK-100", "Cancel it, I am sick (illness)"],
    verbs=["cancel", "call off"],
)
async def cancel_booking(
    call: Call, booking_id: Booking, reason: Literal["illness", "bad weather"]
):
    """Cancel a booking."""


@hotel.write(scope="hotel", examples=["Book a double room for 2 nights from 2030-05-01"])
async def book_room(
    call: Call,
    size: Literal["single", "double", "large double"],
    nights: int,
    arrival: date,
    breakfast: bool = False,
):
    """Book a room."""


@hotel.write(scope="hotel", examples=["Tip $5 on booking BK-100"])
async def tip_staff(call: Call, booking_id: Booking, amount: Decimal):
    """Leave a tip."""


@hotel.write(scope="hotel", examples=["Change rooms R101 and R102 to R201 and R202"])
async def change_rooms(call: Call, room_ids: list[str], new_room_ids: list[str]):
    """Move to other rooms."""


@hotel.write(scope="hotel", examples=["Change my billing address"])
async def change_address(call: Call, street: str, city: str, floor: str = ""):
    """Set the address on invoices."""


@hotel.write(scope="hotel", examples=["Close my account"])
async def close_account(call: Call):
    """Close the guest's account."""


SHIPPING, HOTEL = shipping.card, hotel.card
