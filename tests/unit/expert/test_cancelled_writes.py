import asyncio
import random

from bulkheads.testing import run_expert
from tests.stand_ins import till


async def test_writes_cancelled_at_any_moment_leave_sqlite_unlocked_and_land_once():
    rng = random.Random(1)
    async with run_expert(till.expert) as expert:
        proposals = [(await expert.call("add")).proposals[0] for _ in range(60)]
        for first in range(0, 60, 3):
            tries = [asyncio.create_task(expert.apply(each)) for each in proposals[first:][:3]]
            for each in tries:
                await asyncio.sleep(rng.uniform(0, 0.01))
                each.cancel()
            await asyncio.wait(tries)
        assert {(await expert.apply(each)).status for each in proposals} == {"ok"}
        assert (await expert.call("look")).data["dollars"] == 60
