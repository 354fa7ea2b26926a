"""The expert that these tests roll out."""

import asyncio
import os

from sqlalchemy import func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert


class Base(DeclarativeBase):
    pass


class Coin(Base):
    __tablename__ = "coins"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]


expert = Expert("jar", "Keeps coins for later.", tables=Base.metadata)


@expert.read(scope="jar:read", examples=["How many coins do I have?"])
async def count(call: Call) -> dict:
    """Count the user's coins."""
    await asyncio.sleep(0.3)  # so that its latency is its own, even on a busy machine
    mine = select(func.count(Coin.id)).where(Coin.owner == call.user)
    return {"coins": await call.db.scalar(mine)}


@expert.read(scope="jar:read")
async def visit(call: Call) -> dict:
    """Remember which process was visited."""
    call.memory[str(os.getpid())] = "visited"
    return {"pid": os.getpid()}


@expert.write(scope="jar:write")
async def smash(call: Call) -> None:
    """Break after the approval, in any revision."""
    await call.confirm("Smash the jar")
    raise RuntimeError("It is too hard.")


@expert.write(scope="jar:write", examples=["Add a coin"])
async def add(call: Call) -> str:
    """Add a coin."""
    await call.confirm("Add a coin")
    call.db.add(Coin(owner=call.user))
    return "Added."
