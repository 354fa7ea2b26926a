"""A test expert with a price that can change, an outside write, and reads that can be misused."""

import asyncio
from collections import defaultdict
from functools import reduce
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert, Handoff, NeedsInput, Refused, Reply


class Base(DeclarativeBase):
    pass


class Offer(Base):
    """Each user has a price of their own, so that tests do not meet."""

    __tablename__ = "offers"
    user: Mapped[str] = mapped_column(primary_key=True)
    price: Mapped[int]
    booking: Mapped[str | None]


class Sale(Base):
    __tablename__ = "sales"
    id: Mapped[int] = mapped_column(primary_key=True)
    user: Mapped[str]
    key: Mapped[str]
    count: Mapped[int]
    dollars: Mapped[int]


NAME = __name__.split(".")[0].replace("tests", "hats")
expert = Expert(NAME, "Sells felt headwear, for tests.", tables=Base.metadata)
posts = defaultdict(list)
"""The keys that the courier's API was called with, by user."""


@expert.read(scope="hats")
async def set_price(call: Call, dollars: int) -> str:
    """Change the price, as the shop's staff would meanwhile."""
    async with call.database.write() as db:
        await db.merge(Offer(user=call.user, price=dollars))
    return "Set."


@expert.read(scope="hats")
async def account(call: Call) -> dict:
    """Show what the user was charged, and what the courier was sent."""
    sales = await call.db.scalars(select(Sale).filter_by(user=call.user).order_by(Sale.id))
    offer = await call.db.get(Offer, call.user)
    return {
        "charged": [sale.dollars for sale in sales],
        "posts": len(posts[call.user]),
        "booking": offer and offer.booking,
    }


@expert.write(scope="hats")
async def buy(call: Call, count: int = 1) -> str:
    """Buy hats."""
    offer = await call.db.get(Offer, call.user)
    price = offer.price if offer else 2
    if count > 9:
        raise Refused("At most 9 hats.")
    if price == 0:
        raise Handoff("caps", operation="echo", arguments={"text": "Sold out: try a cap."})
    await call.confirm(f"Buy {count} for ${count * price}")
    call.db.add(Sale(user=call.user, key=call.key, count=count, dollars=count * price))
    return f"Charged ${count * price}."


@expert.write(scope="hats")
async def buy_and_refer(call: Call) -> None:
    """Hand over too late."""
    await call.confirm("Buy 1 for $2")
    call.db.add(Sale(user=call.user, key=call.key, count=1, dollars=2))
    raise Handoff("caps", "Sell a cap too")


@expert.write(scope="hats", outside=True)
async def ship(call: Call, then: str = "record") -> str:
    """Book the courier."""
    offer = await call.db.get(Offer, call.user)
    await call.confirm("Book the courier")
    await call.db.scalars(select(Sale))
    posts[call.user].append(call.key)
    async with call.database.write() as db:  # while the API is called, others write
        await db.merge(Offer(user="another", price=len(posts[call.user])))
    if then == "hang":
        await asyncio.Event().wait()
    if then == "crash":
        raise ConnectionError
    if then == "ask":
        raise NeedsInput("Which door?")
    if then == "roll back":
        await call.db.rollback()
        return "Booked."
    offer = offer or Offer(user=call.user, price=2)
    offer.booking = "B\0" if then == "NUL" else "B-1"
    call.db.add(offer)
    await call.db.flush()
    if then == "refuse":
        raise Refused("The courier said no.")
    return "Booked."


@expert.read(scope="hats")
async def echo(call: Call, text: str = "Hello.", size: int = 0) -> Reply:
    """Answer with this text, and with data of this size."""
    return Reply(text, {"padding": "x" * size, "inputs": len(call.inputs)})


@expert.read(scope="hats")
async def note(call: Call) -> None:
    """Remember something."""
    call.memory["size"] = "large"


@expert.read(scope="hats")
async def power(call: Call, base: int, exponent: int) -> dict:
    """Raise a number to a power. With 0 and -1, it breaks."""
    return {"power": base**exponent}


@expert.read(scope="hats")
async def pause(call: Call, seconds: float) -> str:
    """Take this long."""
    await asyncio.sleep(seconds)
    return "Done."


@expert.read(scope="hats")
async def nest(call: Call, depth: int) -> Any:
    """Put a hat in a box, and that in a box, and so on."""
    return reduce(lambda inner, _: {"box": inner}, range(depth), "hat")
