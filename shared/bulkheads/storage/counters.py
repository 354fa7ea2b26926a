"""Counts that expire. Replicas share them through Redis; with no Redis, they are this process's."""

import asyncio
import logging
import time
from collections.abc import Mapping

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AskError, RedisClusterException, RedisError

logger = logging.getLogger(__name__)

Counts = dict[str, float]

_CONNECTIONS = 32
"""Further counts wait here, because the clients' own pools raise an error when they are full."""
_ADD = """
local key, seconds, read = KEYS[1], ARGV[1], ARGV[2] == '1'
for i = 3, #ARGV, 2 do redis.call('HINCRBYFLOAT', key, ARGV[i], ARGV[i + 1]) end
if #ARGV > 2 then redis.call('EXPIRE', key, seconds) end
return read and redis.call('HGETALL', key) or {}
"""
"""One command on one key is atomic, and a cluster can send it to whichever node has that key."""


class CountersUnreachable(Exception):
    """Redis did not answer in time, or refused."""


class Counters:
    def __init__(self, redis_url: str | None = None) -> None:
        self._redis = _RedisCounts(redis_url) if redis_url else None
        self._local: dict[str, tuple[float, Counts]] = {}
        self._swept_at = 0.0

    async def add(
        self, lifetimes: Mapping[str, int], counts: Counts, *, patience: float, read: bool = True
    ) -> dict[str, Counts]:
        """Add the counts under each key in turn, and return each key's sums at that moment.

        Args:
            lifetimes: By key, the seconds for which it is kept after its last change.
            patience: The seconds to wait for Redis before raising `CountersUnreachable`.
            read: False spares Redis the sending of the sums, which are then not returned.
        """
        if self._redis is None:
            return {key: self._add_here(key, seconds, counts) for key, seconds in lifetimes.items()}
        try:
            async with asyncio.timeout(patience):
                sums = await self._redis.add(lifetimes, counts, read=read)
        except TimeoutError:
            raise CountersUnreachable from None
        return sums if read else {}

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


class _RedisCounts:
    """A single Redis, or a cluster, which is recognised when a node refers to another node."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._node = Redis.from_url(url, decode_responses=True)
        self._cluster: RedisCluster | None = None
        self._connections = asyncio.Semaphore(_CONNECTIONS)
        self._last_fault = ""

    async def add(
        self, lifetimes: Mapping[str, int], counts: Counts, *, read: bool
    ) -> dict[str, Counts]:
        fields = [each for field, value in counts.items() for each in (field, str(value))]
        sums = {}
        try:
            async with self._connections:
                for key, seconds in lifetimes.items():
                    reply = await self._add_to(key, seconds, int(read), *fields)
                    sums[key] = dict(zip(reply[::2], map(float, reply[1::2]), strict=True))
        except (RedisError, RedisClusterException, OSError) as error:
            if str(error) != self._last_fault:
                logger.warning("Nothing can be counted at BULKHEADS_REDIS_URL: %s", error)
            self._last_fault = str(error)
            raise CountersUnreachable from None
        self._last_fault = ""
        return sums

    async def aclose(self) -> None:
        await self._node.aclose()
        if self._cluster:
            await self._cluster.aclose()

    async def _add_to(self, key: str, *arguments: str | int) -> list[str]:
        if self._cluster is None:
            try:
                return list(await self._node.eval(_ADD, 1, key, *arguments))
            except AskError:  # also MOVED; either way, the command has not run
                self._cluster = self._cluster or RedisCluster.from_url(
                    self._url,
                    decode_responses=True,
                    dynamic_startup_nodes=False,  # the URL's host outlasts the nodes' addresses
                    require_full_coverage=False,
                    retry=Retry(NoBackoff(), 0),  # or a count whose reply was lost would be doubled
                )
        return list(await self._cluster.eval(_ADD, 1, key, *arguments))
