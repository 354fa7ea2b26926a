"""Who may call an expert now, who waits, and who is turned away."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from bulkheads.manifest import Limits


class NoFreeSlot(Exception):
    """The message completes a sentence that begins with the expert's name."""


class Slots:
    """One expert's `max_in_flight` slots, of which each user may hold `max_per_user`.

    Calls that wait for their user's share take no place in the queue that all users share.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._shared = _Pool(limits.max_in_flight, limits, "is too busy right now")
        self._users: dict[str, _Pool] = {}
        self.calls = 0
        """Those in flight and those queued."""

    @property
    def are_scarce(self) -> bool:
        """Whether some user's next call could have to queue."""
        pools = [self._shared, *self._users.values()]
        return any(pool.slow.is_taken or pool.all.is_taken for pool in pools)

    @asynccontextmanager
    async def hold(self, user: str | None, *, typed: bool, deadline: float) -> AsyncIterator[None]:
        """Wait for a slot, or raise `NoFreeSlot`. A call for no user is bound by no share."""
        pools = [self._shared] if user is None else [self._share_of(user), self._shared]
        self.calls += 1
        try:
            async with AsyncExitStack() as held:
                for pool in pools:
                    for gate in [pool.all] if typed else [pool.slow, pool.all]:
                        await held.enter_async_context(gate.hold(deadline))
                yield
        finally:
            self.calls -= 1
            if user is not None and not (pools[0].all.calls or pools[0].slow.calls):
                del self._users[user]

    def _share_of(self, user: str) -> "_Pool":
        if user not in self._users:
            share = self._limits.max_per_user or max(1, self._limits.max_in_flight // 2)
            self._users[user] = _Pool(share, self._limits, "is still busy with your other tasks")
        return self._users[user]


class _Pool:
    """Some slots. Tasks in words and approved writes leave a quarter of them to typed reads."""

    def __init__(self, size: int, limits: Limits, refusal: str) -> None:
        self.all = _Gate(size, limits, refusal)
        self.slow = _Gate(size - size // 4, limits, refusal)


class _Gate:
    """A semaphore with a bounded queue."""

    def __init__(self, size: int, limits: Limits, refusal: str) -> None:
        self.calls = 0
        self._size, self._limits, self._refusal = size, limits, refusal
        self._semaphore = asyncio.Semaphore(size)
        self._moved_at = 0.0

    @property
    def is_taken(self) -> bool:
        return self.calls >= self._size

    @asynccontextmanager
    async def hold(self, deadline: float) -> AsyncIterator[None]:
        # Each waiting request holds one of its server's workers. Behind a stuck expert they
        # would pile up until the first deadline, so a queue that stands still takes no more.
        stalled = time.monotonic() - self._moved_at > self._limits.deadline_seconds / 5
        if self.calls >= self._size + (0 if stalled else self._limits.max_queued):
            raise NoFreeSlot(self._refusal)
        self.calls += 1
        try:
            try:
                async with asyncio.timeout_at(deadline):
                    await self._semaphore.acquire()
            except TimeoutError:
                raise NoFreeSlot(self._refusal) from None
            self._moved_at = time.monotonic()
            try:
                yield
            finally:
                self._semaphore.release()
        finally:
            self.calls -= 1
