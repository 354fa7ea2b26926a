"""A test expert whose write can repeat, so that no rule hides a repeat. It runs under any name."""

import asyncio
from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert, Handoff, NeedsInput, Refused


class Base(DeclarativeBase):
    pass


class Entry(Base):
    __tablename__ = "entries"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str]
    note: Mapped[str]
    dollars: Mapped[int]


NAME = __name__.split(".")[0]
expert = Expert(NAME, "Keeps dollars, for tests.", tables=Base.metadata)
_visits = Counter()
_waiting = Counter()


@expert.read(scope="till")
async def look(call: Call) -> dict:
    """Show the user's dollars, and what this process is doing for them."""
    own = select(Entry).where(Entry.owner == call.user).order_by(Entry.id)
    entries = list(await call.db.scalars(own))
    return {
        "dollars": sum(entry.dollars for entry in entries),
        "notes": [entry.note for entry in entries],
        "visits": _visits[call.user],
        "waiting": _waiting[call.user],
    }


@expert.write(scope="till")
async def add(call: Call, dollars: int = 1, note: str = "") -> str:
    """Add dollars."""
    if dollars > 100:
        raise Refused("At most $100 at a time.")
    await call.confirm(f"Add ${dollars} at {NAME} {note}".strip())
    call.db.add(Entry(owner=call.user, note=note, dollars=dollars))
    return f"Added ${dollars} at {NAME}."


@expert.write(scope="till")
async def double(call: Call) -> str:
    """Double the dollars, so that the effect depends on the balance."""
    dollars = (await look(call))["dollars"]
    await call.confirm(f"Double ${dollars}")
    call.db.add(Entry(owner=call.user, note="", dollars=dollars))
    return "Doubled."


@expert.read(scope="till")
async def visit(call: Call, number: int = 0) -> str:
    """Count a visit."""
    _visits[call.user] += 1
    return f"Visit {number} at {NAME}."


@expert.read(scope="till")
async def wait(call: Call) -> None:
    """Wait until cancelled."""
    _waiting[call.user] += 1
    try:
        await asyncio.Event().wait()
    finally:
        _waiting[call.user] -= 1


@expert.read(scope="till")
async def wonder(call: Call) -> None:
    """Ask the user something."""
    raise NeedsInput("How many?")


@expert.read(scope="till")
async def refer(call: Call, to: str, doing: str) -> None:
    """Hand over to another expert's operation."""
    raise Handoff(to, operation=doing)


@expert.read(scope="till")
async def bounce(call: Call, to: str, times: int = 0) -> None:
    """Hand over to an expert that hands back, each time with another task."""
    raise Handoff(to, operation="bounce", arguments={"to": NAME, "times": times + 1})
