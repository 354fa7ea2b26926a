"""A test expert with approvers and jobs. What steers it is in its database, so kills leave it."""

import asyncio
from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from bulkheads import Call, Expert, NeedsInput, Refused, Reply


class Base(DeclarativeBase):
    pass


class Entry(Base):
    __tablename__ = "entries"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner: Mapped[str] = mapped_column(index=True)
    text: Mapped[str]


expert = Expert("office", "Grants leave, pays invoices and makes reports.", tables=Base.metadata)
working = Counter()


async def _entries(call):
    async with call.database.read() as db:
        own = select(Entry.text).where(Entry.owner == call.user).order_by(Entry.id)
        return list(await db.scalars(own))


async def _setting(call, name, default=None):
    found = dict(each.split("=", 1) for each in await _entries(call) if "=" in each)
    return found.get(name, default) or None


@expert.read(scope="office")
async def note(call: Call, text: str) -> str:
    """Set `name=value` for this user."""
    async with call.database.write() as db:
        db.add(Entry(owner=call.user, text=text))
    return "Noted."


@expert.read(scope="office")
async def look(call: Call) -> Reply:
    """Show what was done for the user, and how many of their jobs this process is at work on."""
    done = [each for each in await _entries(call) if "=" not in each]
    return Reply("Looked.", {"done": done, "working": working[call.user]})


@expert.write(scope="office")
async def leave(call: Call, days: int = 1) -> str:
    """Ask for leave, which a manager must grant."""
    if await _setting(call, "frozen"):
        raise Refused("No leave is granted this month.")
    manager = await _setting(call, "manager", "maria")
    await call.confirm(f"Take {days} days of leave", approver=manager)
    call.db.add(Entry(owner=call.user, text=f"leave {days}"))
    return f"You have {days} days of leave."


@expert.write(scope="office")
async def pay(call: Call, dollars: int = 100) -> str:
    """Pay an invoice, which finance must approve."""
    dollars += int(await _setting(call, "fee", 0) or 0)
    await call.confirm(f"Pay ${dollars}", approver_role="finance")
    call.db.add(Entry(owner=call.user, text=f"paid {dollars} {call.claims.get('org', '')}".strip()))
    return f"Paid ${dollars}."


@expert.write(scope="office")
async def refund(call: Call, dollars: int) -> str:
    """Refund, with no question under $50."""
    await call.confirm(f"Refund ${dollars}", required=dollars >= 50)
    call.db.add(Entry(owner=call.user, text=f"refunded {dollars}"))
    return f"Refunded ${dollars}."


async def _work(call, what, pause=0.2):
    await note(call, f"began {what}")
    working[call.user] += 1
    try:
        call.progress("Half way")
        while not await _setting(call, "finish"):
            await asyncio.sleep(pause)
    finally:
        working[call.user] -= 1


@expert.read(scope="office", job=True, examples=["Make the yearly report"])
async def yearly_report(call: Call, year: int = 2030, chars: int = 0, pause: float = 0.2) -> Reply:
    """Make the yearly report, once `finish` is set."""
    await _work(call, "report", pause)
    if year < 0:
        raise NeedsInput("Which year do you mean?")
    return Reply(f"The report of {year} is 42.{'!' * chars}", {"total": 42, "pad": "!" * chars})


@expert.write(scope="office", outside=True, job=True)
async def move(call: Call, approver: str | None = None) -> str:
    """Move the archive to another system, once `finish` is set."""
    await call.confirm("Move the archive", approver=approver)
    await _work(call, "move")
    return "The archive has moved."
