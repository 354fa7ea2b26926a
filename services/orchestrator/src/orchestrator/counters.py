"""Counts that replicas share through Redis, and that fall back on this process's own."""

import asyncio
import logging
import time
from collections import Counter

from redis.asyncio import Redis
from redis.exceptions import RedisError

from bulkheads.settings import Settings

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 0.5
_REST_SECONDS = 5


class Counters:
    def __init__(self, settings: Settings) -> None:
        url = settings.redis_url
        self.redis = Redis.from_url(url.get_secret_value()) if url else None
        self._minute = 0
        self._local: Counter[str] = Counter()
        self._resting_until = 0.0

    async def count_this_minute(self, name: str) -> int:
        """Add one, and return the total for the current minute."""
        minute = int(time.time() // 60)
        if minute != self._minute:
            self._minute, self._local = minute, Counter()
        self._local[name] += 1
        local = self._local[name]
        if self.redis is None or time.monotonic() < self._resting_until:
            return local
        key = f"bulkheads:rate:{minute}:{name}"
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self.redis.pipeline() as both:
                both.incr(key)
                both.expire(key, 120)
                shared, _ = await both.execute()
        except (RedisError, OSError):
            logger.warning("Redis does not answer; counting locally.")
            self._resting_until = time.monotonic() + _REST_SECONDS
            return local
        return max(int(shared), local)

    async def aclose(self) -> None:
        if self.redis:
            await self.redis.aclose()
