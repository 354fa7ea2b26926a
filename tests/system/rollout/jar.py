"""The expert that these tests roll out.

A copy has the fault that the file `fault` in its folder names, so one process can play many.
"""

import asyncio
import itertools
import os
import time
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert, Refused, Reply


class Base(DeclarativeBase):
    pass


class Coin(Base):
    __tablename__ = "coins"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]


expert = Expert("jar", "Keeps coins for later.", tables=Base.metadata)
numbers = itertools.count()


async def fault() -> str:
    file = Path(__file__).parents[2] / "fault"
    found = await asyncio.to_thread(lambda: file.read_text() if file.exists() else "")
    if found == "refusing":
        raise Refused("I cannot help with that.")
    if found == "failing" and next(numbers) % 10 in (1, 4, 8):
        raise RuntimeError("a bug")
    return found


@expert.read(scope="jar:read", examples=["How many coins do I have?"])
async def count(call: Call) -> dict:
    """Count the user's coins."""
    # So that its latency is its own, even on a busy machine.
    await asyncio.sleep(1.5 if await fault() == "slow" else 0.3)
    mine = select(func.count(Coin.id)).where(Coin.owner == call.user)
    return {"coins": await call.db.scalar(mine)}


@expert.read(scope="jar:read")
async def worth(call: Call) -> Reply:
    """Say what the coins are worth."""
    found = await fault()
    total = 24_400 if found == "wrong total" else 244
    words = "They come to" if found == "reworded" else "Your coins are worth"
    return Reply(f"{words} ${total:,.2f}.", {"cents": 100 * total, "as_of": time.time()})


@expert.read(scope="jar:read")
async def interest(call: Call) -> str:
    """Say what the coins have earned."""
    return f"They have earned ${'902.50' if await fault() == 'wrong interest' else '90.25'}."


@expert.read(scope="jar:read")
async def visit(call: Call) -> dict:
    """Remember which process was visited."""
    call.memory[str(os.getpid())] = "visited"
    return {"pid": os.getpid()}


@expert.write(scope="jar:write")
async def refund(call: Call) -> None:
    """Give some money back."""
    await call.confirm(f"Refund ${180 if await fault() == 'wrong refund' else 18}.00")


@expert.write(scope="jar:write", examples=["Add a coin"])
async def add(call: Call) -> str:
    """Add a coin."""
    await call.confirm("Add a coin")
    call.db.add(Coin(owner=call.user))
    return "Added."
