"""The bulkhead around one address: a deadline, a cap, a short queue, retries and a breaker."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
from langgraph_sdk.client import LangGraphClient

from bulkheads.contract import FAILURES, Result, Status
from bulkheads.contract.caps import cap
from bulkheads.fleet.breaker import Breaker, BreakerState, RetryBudget
from bulkheads.fleet.sdk import ReplyTooLarge, connect
from bulkheads.manifest import Limits

logger = logging.getLogger(__name__)

# Cutting these would change their meaning, so a result with too much in them is refused whole.
_UNCUT = {"proposals", "question", "handoff", "suggested_facts"}
_MOST_UNCUT_CHARS = 500_000

Send = Callable[[LangGraphClient], Awaitable[Result]]


@dataclass
class Delivery:
    result: Result
    heard: bool = False
    """The result is the expert's own word."""
    lost: bool = False
    """The expert may have acted on the request, though no reply says so."""


class _TurnedAway(Exception):
    pass


class Link:
    def __init__(self, expert: str, url: str, limits: Limits) -> None:
        self.expert = expert
        self.breaker = Breaker(limits.breaker_failures, limits.breaker_reset_seconds)
        self.client = connect(url, max_bytes=8_000_000 + 4 * limits.data_bytes)
        self.calls = 0
        """Those in flight and those queued."""
        self._limits = limits
        self._slots = asyncio.Semaphore(limits.max_in_flight)
        self._moved_at = 0.0
        self._retries = RetryBudget()

    @property
    def state(self) -> BreakerState:
        return self.breaker.state(time.monotonic())

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    async def deliver(
        self, send: Send, seconds: float, *, repeatable: bool, settling: bool = False
    ) -> Delivery:
        """Never raises. What is not `repeatable` is retried only if it cannot have arrived."""
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            async with self._slot(deadline):
                healthy = None
                try:
                    delivery = await self._retrying(send, deadline, repeatable)
                    # A settled write's status tells of that write, not of the expert's health.
                    failed = delivery.result.status in FAILURES | {"unknown"}
                    healthy = None if settling and delivery.heard else not failed
                finally:
                    self.breaker.record(healthy, time.monotonic())
        except _TurnedAway as why:
            return self._fault("unavailable", str(why))
        delivery.result = cap(delivery.result, self._limits.answer_chars, self._limits.data_bytes)
        return delivery

    @asynccontextmanager
    async def _slot(self, deadline: float) -> AsyncIterator[None]:
        resting = "is not available right now"
        if self.is_open:
            raise _TurnedAway(resting)
        if self._is_full():
            raise _TurnedAway("is too busy right now")
        self.calls += 1
        try:
            try:
                async with asyncio.timeout_at(deadline):
                    await self._slots.acquire()
            except TimeoutError:
                raise _TurnedAway("is too busy right now") from None
            self._moved_at = time.monotonic()
            try:
                if not self.breaker.admit(time.monotonic()):
                    raise _TurnedAway(resting)
                yield
            finally:
                self._slots.release()
        finally:
            self.calls -= 1

    def _is_full(self) -> bool:
        # Each waiting request holds one of its server's workers. Behind a frozen expert they
        # would pile up until the first deadline, so a queue that stands still takes no more.
        limits = self._limits
        stalled = time.monotonic() - self._moved_at > limits.deadline_seconds / 5
        return self.calls >= limits.max_in_flight + (0 if stalled else limits.max_queued)

    async def _retrying(self, send: Send, deadline: float, repeatable: bool) -> Delivery:
        self._retries.earn()
        retries = 0
        while True:
            delivery = await self._once(send, deadline)
            delivery.result.retries = retries
            pause = random.uniform(0, 0.1 * 2**retries)
            if not (
                delivery.result.status == "unavailable"
                and (repeatable or not delivery.lost)
                and retries < self._limits.retries
                and asyncio.get_running_loop().time() + pause < deadline
                and self._retries.spend()
            ):
                return delivery
            await asyncio.sleep(pause)
            retries += 1

    async def _once(self, send: Send, deadline: float) -> Delivery:
        try:
            async with asyncio.timeout_at(deadline):
                result = await send(self.client)
            if len(result.model_dump_json(include=_UNCUT)) > _MOST_UNCUT_CHARS:
                raise ReplyTooLarge
            return Delivery(result, heard=True)
        except Exception as error:
            logger.warning("A call to %s failed: %s", self.expert, type(error).__name__)
            return self._diagnose(error)

    def _diagnose(self, error: Exception) -> Delivery:
        code = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        if isinstance(error, TimeoutError):
            return self._fault("timeout", "did not answer in time", lost=True)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return self._fault("unavailable", "cannot be reached right now")
        if isinstance(error, httpx.TransportError) or code in (429, 502, 503, 504):
            return self._fault("unavailable", "cannot be reached right now", lost=True)
        if code in (401, 403):
            return self._fault("denied", "did not accept this caller's credentials")
        if isinstance(error, ReplyTooLarge):
            return self._fault("failed", "sent a reply that is too large", lost=True)
        return self._fault("failed", "gave no usable reply", lost=True)

    def _fault(self, status: Status, words: str, *, lost: bool = False) -> Delivery:
        answer = f"{self.expert} {words}."
        return Delivery(Result(expert=self.expert, status=status, answer=answer), lost=lost)
