"""Counts that expire. Replicas share them through Redis; with no Redis, they are this process's."""

import asyncio
import time
from collections.abc import Mapping

from redis.asyncio import Redis
from redis.exceptions import RedisError

Counts = dict[str, float]


class CountersUnreachable(Exception):
    """Redis did not answer in time."""


class Counters:
    def __init__(self, redis_url: str | None = None) -> None:
        self._redis = Redis.from_url(redis_url, decode_responses=True) if redis_url else None
        self._local: dict[str, tuple[float, Counts]] = {}
        self._swept_at = 0.0

    async def add(
        self, lifetimes: Mapping[str, int], counts: Counts, *, patience: float, read: bool = True
    ) -> dict[str, Counts]:
        """Add the counts under each key, and return each key's sums, all at one moment.

        Args:
            lifetimes: By key, the seconds for which it is kept after its last change.
            patience: The seconds to wait for Redis before raising `CountersUnreachable`.
            read: False spares Redis the sending of the sums, which are then not returned.
        """
        if self._redis is None:
            return {key: self._add_here(key, seconds, counts) for key, seconds in lifetimes.items()}
        pipeline = self._redis.pipeline()
        for key, seconds in lifetimes.items() if counts else ():
            for field, value in counts.items():
                pipeline.hincrbyfloat(key, field, value)
            pipeline.expire(key, seconds)
        for key in lifetimes if read else ():
            pipeline.hgetall(key)
        try:
            async with asyncio.timeout(patience), pipeline:
                replies = (await pipeline.execute())[-len(lifetimes) :]
        except (RedisError, OSError):
            raise CountersUnreachable from None
        sums = ({field: float(value) for field, value in each.items()} for each in replies)
        return dict(zip(lifetimes, sums, strict=True)) if read else {}

    async def aclose(self) -> None:
        if self._redis:
            await self._redis.aclose()

    def _add_here(self, key: str, seconds: int, counts: Counts) -> Counts:
        now = time.monotonic()
        if now - self._swept_at > 1:
            self._local = {key: each for key, each in self._local.items() if each[0] > now}
            self._swept_at = now
        _, sums = self._local.get(key, (0, {}))
        if counts:
            sums = sums | {field: sums.get(field, 0) + value for field, value in counts.items()}
            self._local[key] = (now + seconds, sums)
        return sums
