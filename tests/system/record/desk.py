"""What is added to the till: a slow read and write, and a read that must ask for its argument."""

import asyncio
from collections import defaultdict

from bulkheads import Call
from tests.stand_ins.till import Entry, _waiting, expert

_released = defaultdict(asyncio.Event)


@expert.read(scope="till")
async def hold(call: Call) -> str:
    """Wait until the user is released."""
    _waiting[call.user] += 1
    try:
        await _released[call.user].wait()
    finally:
        _waiting[call.user] -= 1
    return "Held."


@expert.write(scope="till")
async def add_slowly(call: Call) -> str:
    """Add a dollar, once the user is released."""
    await call.confirm("Add $1 slowly")
    await hold(call)
    call.db.add(Entry(owner=call.user, note="", dollars=1))
    return "Added $1 at alpha."


@expert.read(scope="till")
async def release(call: Call) -> str:
    """End the user's waits, now and from now on."""
    _released[call.user].set()
    return "Released."


@expert.read(scope="till", examples=["Count my coins"])
async def count_coins(call: Call, number: int) -> str:
    """Count coins."""
    return f"Counted {number} coins."
