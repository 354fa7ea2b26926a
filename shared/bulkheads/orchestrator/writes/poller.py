"""The loop that takes up each row when it falls due. No worker and no request waits for one."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from bulkheads.orchestrator.writes.repository import Clock, Lane, Writes
from bulkheads.orchestrator.writes.states import LEASE_SECONDS
from bulkheads.orchestrator.writes.table import Work

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1
_AT_ONCE = 16
"""The rows in hand for each expert and state, so that a backlog holds up none but its own."""
_READ_AT_ONCE = 4 * _AT_ONCE


@asynccontextmanager
async def each_tick(
    step: Callable[[], Awaitable[None]], sooner: asyncio.Event | None = None
) -> AsyncIterator[None]:
    alarm = sooner or asyncio.Event()

    async def keep() -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_SECONDS):
                    await alarm.wait()
            alarm.clear()
            try:
                await step()
            except Exception as error:  # such as a database that is away for a while
                logger.warning("Pending work could not be read: %s", type(error).__name__)

    loop = asyncio.create_task(keep())
    try:
        yield
    finally:
        loop.cancel()
        await asyncio.gather(loop, return_exceptions=True)


class Poller:
    """Every replica runs one. `work` sets the row's clock anew; if it dies, its lease runs out."""

    def __init__(
        self, writes: Writes, clock: Clock, work: Callable[[Work], Awaitable[None]]
    ) -> None:
        self._writes, self._clock, self._work = writes, clock, work
        self._in_hand: dict[asyncio.Task[None], Lane] = {}
        self._alarm = asyncio.Event()

    def wake_at(self, due_at: float) -> None:
        """Look for due rows then, if that is before the next tick may come."""
        if (seconds := due_at - time.time()) < _TICK_SECONDS:
            # A timer may fire a moment early, and the row would then not be due.
            asyncio.get_running_loop().call_later(seconds + 0.01, self._alarm.set)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with each_tick(self._take_up, self._alarm):
                yield
        finally:
            for task in (tasks := list(self._in_hand)):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _take_up(self) -> None:
        """Read on past each lane that fills, since other lanes' rows may lie behind its own."""
        busy, taken = Counter(self._in_hand.values()), set[str]()
        while True:
            full, before = [lane for lane, count in busy.items() if count >= _AT_ONCE], len(taken)
            rows = await self._writes.due(self._clock, full, _READ_AT_ONCE)
            for row in rows:
                if row.id not in taken and busy[lane := (row.expert, row.state)] < _AT_ONCE:
                    busy[lane] += 1
                    taken.add(row.id)
                    task = asyncio.create_task(self._do(row))
                    self._in_hand[task] = lane
                    task.add_done_callback(self._in_hand.pop)
            if len(rows) < _READ_AT_ONCE or len(taken) == before:
                return

    async def _do(self, row: Work) -> None:
        try:
            if leased := await self._writes.reset(row, self._clock, time.time() + LEASE_SECONDS):
                await self._work(leased)
        except Exception:
            logger.exception("Pending work was not taken further: trace=%s", row.id[:32])
