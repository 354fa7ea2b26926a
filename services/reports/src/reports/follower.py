"""Keeping up with the feed: now and then, and before every report."""

import asyncio
import logging
import time
from contextlib import suppress

from bulkheads import BulkheadsError, Database
from reports.feed import Feed
from reports.read_model import Position, apply, position

logger = logging.getLogger(__name__)

POLL_SECONDS = 10.0
STALL_SECONDS = 3.0
"""A report stops waiting when no page has come for this long."""
WAIT_SECONDS = 10.0
"""And after this long in any case, well within its deadline."""


class Follower:
    """Reads the feed in rounds, one at a time. Reports ask for a round and wait for it."""

    def __init__(self) -> None:
        self._wanted = asyncio.Event()
        self._next_round = asyncio.Event()
        self._last_page = 0.0
        self._checked = Position()
        self._failing = False

    async def run(self, database: Database, feed: Feed) -> None:
        while True:
            # From here on, a report waits for the round after: this one may miss its change.
            this_round, self._next_round = self._next_round, asyncio.Event()
            self._wanted.clear()
            try:
                await self._read_to_the_end(database, feed)
                self._failing = False
            except Exception as error:
                if not self._failing:
                    unexpected = not isinstance(error, BulkheadsError)
                    logger.warning("Cannot follow the orders feed. %s", error, exc_info=unexpected)
                self._failing = True
            this_round.set()
            await _wait(self._wanted, POLL_SECONDS)

    async def catch_up(self) -> None:
        """Wait for a round that starts after now, for as long as orders keeps answering."""
        done, asked = self._next_round, time.monotonic()
        self._wanted.set()
        while not done.is_set():
            until = min(max(asked, self._last_page) + STALL_SECONDS, asked + WAIT_SECONDS)
            if until <= time.monotonic():
                return
            await _wait(done, until - time.monotonic())

    def as_of(self, stored: Position) -> float | None:
        """The last time that the read model is known to have held every change."""
        if stored.as_of is None or stored.epoch != self._checked.epoch:
            return stored.as_of
        # A round that finds nothing new writes nothing, so only this process knows of it.
        return max(stored.as_of, self._checked.as_of or 0)

    async def _read_to_the_end(self, database: Database, feed: Feed) -> None:
        ended = False
        while not ended:
            async with database.read() as db:
                start = await position(db)
            asked_at = time.time()
            page = await feed(start.seq)
            ended = await apply(database, start, page, asked_at)
            self._last_page = time.monotonic()
        self._checked = Position(page.epoch, page.head, asked_at)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
