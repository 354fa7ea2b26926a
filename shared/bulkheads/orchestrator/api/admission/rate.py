"""How many requests each user has made this minute."""

import logging
import time

from bulkheads.storage.counters import Counters, CountersUnreachable

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 0.5
_REST_SECONDS = 5


class RequestRate:
    """Counted across replicas. While Redis is down, each replica goes by its own count."""

    def __init__(self, shared: Counters) -> None:
        self._shared, self._own = shared, Counters()
        self._resting_until = 0.0

    async def count(self, user: str) -> float:
        """Add one request, and return the user's total for the current minute."""
        key = f"bulkheads:requests:{int(time.time() // 60)}:{user}"
        total = await _add_one(self._own, key)
        if time.monotonic() >= self._resting_until:
            try:
                # Not the greater of the two, which may put simultaneous requests in two orders.
                total = await _add_one(self._shared, key)
            except CountersUnreachable:
                logger.warning("Redis does not answer; counting locally.")
                self._resting_until = time.monotonic() + _REST_SECONDS
        return total


async def _add_one(counters: Counters, key: str) -> float:
    return (await counters.add({key: 120}, {"count": 1}, patience=_TIMEOUT_SECONDS))[key]["count"]
