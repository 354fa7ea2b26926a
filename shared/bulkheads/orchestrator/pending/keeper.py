"""The loop that takes up each row when it falls due. No worker and no request waits for one."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from bulkheads.orchestrator.pending.follower import LEASE_SECONDS
from bulkheads.orchestrator.pending.repository import Clock, Tickets
from bulkheads.orchestrator.tables import Work

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1
_AT_ONCE = 16
"""The rows in hand for each expert, so that a frozen one holds up none but its own."""


class Keeper:
    """Every replica runs one. `work` sets the row's clock anew; if it dies, its lease runs out."""

    def __init__(
        self, tickets: Tickets, clock: Clock, work: Callable[[Work], Awaitable[None]]
    ) -> None:
        self._tickets, self._clock, self._work = tickets, clock, work
        self._in_hand: dict[asyncio.Task[None], str] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        loop = asyncio.create_task(self._keep())
        try:
            yield
        finally:
            for task in (tasks := [loop, *self._in_hand]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            try:
                await self._take_up()
            except Exception as error:  # such as a database that is away for a while
                logger.warning("Pending work could not be read: %s", type(error).__name__)

    async def _take_up(self) -> None:
        busy = Counter(self._in_hand.values())
        full = [expert for expert, count in busy.items() if count >= _AT_ONCE]
        rows = await self._tickets.due(self._clock, full, limit=4 * _AT_ONCE)
        for row in rows:
            if busy[row.expert] < _AT_ONCE:
                busy[row.expert] += 1
                task = asyncio.create_task(self._do(row))
                self._in_hand[task] = row.expert
                task.add_done_callback(self._in_hand.pop)

    async def _do(self, row: Work) -> None:
        try:
            if leased := await self._tickets.reset(row, self._clock, time.time() + LEASE_SECONDS):
                await self._work(leased)
        except Exception:
            logger.exception("Pending work was not taken further: trace=%s", row.id[:32])
