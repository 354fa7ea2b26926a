"""The bulkhead around one address: a deadline, slots, retries and a circuit breaker."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import httpx
from tenacity import AsyncRetrying, RetryCallState, wait_random_exponential

from bulkheads.contract import FAILURES, Result, Status
from bulkheads.contract.caps import cap
from bulkheads.fleet.breaker import Breaker, BreakerState, Outcome, RetryBudget
from bulkheads.fleet.sdk import ReplyTooLarge, TooOld, WrongServer
from bulkheads.fleet.slots import NoFreeSlot, Slots
from bulkheads.fleet.wire import Wire
from bulkheads.manifest import Limits
from bulkheads.version import TOO_OLD

logger = logging.getLogger(__name__)

# Cutting these would change their meaning, so a result with too much in them is refused whole.
_UNCUT = {"proposals", "question", "handoff", "suggested_facts"}
_MOST_UNCUT_CHARS = 500_000
_PAUSE_SECONDS = 0.1
_PROBE_SECONDS = 3
_SILENT_SECONDS = 2

Send = Callable[[Wire], Awaitable[Result]]


class CircuitOpen(Exception):
    def __init__(self) -> None:
        super().__init__("is not available right now")


@dataclass
class Delivery:
    result: Result
    replied: bool = False
    """The wire returned the result, and did not raise."""
    may_have_run: bool = False
    """The expert may have acted on the request, though no reply says so."""
    follows_lost_try: bool = False
    """The expert may have acted on an earlier try too."""
    is_too_old: bool = False
    """Such a call is not retried. It opens no breaker either, which would hide the cause."""

    @property
    def outcome(self) -> Outcome:
        if self.result.status not in FAILURES | {"unknown"}:
            return "well"
        return "failed" if self.replied else "silent" if self.may_have_run else "down"


class Link:
    def __init__(
        self,
        expert: str,
        wire: Wire,
        limits: Limits,
        probe: Callable[[], Awaitable[object]],
    ) -> None:
        """`probe` asks the expert for something that no user chose, and raises if that fails."""
        self.expert = expert
        self.breaker = Breaker(limits.breaker_failures, limits.breaker_reset_seconds)
        self.wire = wire
        self.slots = Slots(limits)
        self._limits = limits
        self._retries = RetryBudget()
        self._probe = probe
        self._probing = asyncio.Lock()
        self._last_sign = 0.0
        """When the expert last answered, or was last idle."""

    @property
    def state(self) -> BreakerState:
        if self._probing.locked() and self.breaker.opened_at is not None:
            return "open"  # only one call waits for the probe of an expert that was unwell
        return self.breaker.state(time.monotonic())

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    async def deliver(
        self,
        send: Send,
        seconds: float,
        *,
        user: str | None,
        repeatable: bool,
        settling: bool = False,
    ) -> Delivery:
        """Make one call. What is not `repeatable` is retried only if it cannot have arrived."""
        deadline = asyncio.get_running_loop().time() + seconds
        if not self.slots.calls:
            self._last_sign = time.monotonic()
        try:
            await self._pass_breaker(deadline)
            async with self.slots.hold(user, typed=repeatable, deadline=deadline):
                await self._pass_breaker(deadline)
                delivery = await self._retrying(send, deadline, repeatable)
                # A settled write's status tells of that write, not of the expert's health.
                if not ((settling and delivery.replied) or delivery.is_too_old):
                    self.breaker.record(delivery.outcome, user, time.monotonic())
        except (CircuitOpen, NoFreeSlot) as why:
            delivery = self._fault("unavailable", str(why))
            delivery.result.error = type(why).__name__
        if not (delivery.replied or delivery.may_have_run or delivery.follows_lost_try):
            delivery.result.code = "not_delivered"
        delivery.result = cap(delivery.result, self._limits.answer_chars, self._limits.data_bytes)
        return delivery

    async def _pass_breaker(self, deadline: float) -> None:
        if self._probing.locked():  # or all who wait for a probe that fails would end in one burst
            deadline = min(deadline, asyncio.get_running_loop().time() + 1)
        try:
            if not self.is_open and self._is_suspect():
                async with asyncio.timeout_at(deadline), self._probing:
                    if self._is_suspect():  # unless another call has probed it meanwhile
                        self.breaker.probed(await self._answers_probe(), time.monotonic())
        except TimeoutError:
            raise CircuitOpen from None
        if self.is_open:
            raise CircuitOpen

    def _is_suspect(self) -> bool:
        now = time.monotonic()
        state = self.breaker.state(now)
        # A frozen expert fails no call before its deadline. It shows first by its silence.
        silent = now - self._last_sign > _SILENT_SECONDS and self.slots.are_scarce
        return state == "half-open" or (state == "closed" and silent)

    async def _answers_probe(self) -> bool:
        try:
            async with asyncio.timeout(min(_PROBE_SECONDS, self._limits.deadline_seconds / 2)):
                await self._probe()
        except Exception as error:
            logger.warning("%s failed its probe: %s", self.expert, _cause(error))
            return False
        self._last_sign = time.monotonic()
        return True

    async def _retrying(self, send: Send, deadline: float, repeatable: bool) -> Delivery:
        self._retries.earn()
        has_lost_try = False

        def should_retry(tries: RetryCallState) -> bool:
            nonlocal has_lost_try
            if tries.outcome is None or tries.outcome.failed:  # it was cancelled
                return False
            delivery: Delivery = tries.outcome.result()
            delivery.result.retries = retries = tries.attempt_number - 1
            delivery.follows_lost_try = has_lost_try
            has_lost_try = has_lost_try or delivery.may_have_run
            return (
                delivery.result.status == "unavailable"
                and not delivery.replied  # the expert has worked on it, and billed for that
                and not delivery.is_too_old
                and (repeatable or not delivery.may_have_run)
                and retries < self._limits.retries
                and asyncio.get_running_loop().time() + _PAUSE_SECONDS * 2**retries < deadline
                and self._retries.spend()
            )

        retrying = AsyncRetrying(retry=should_retry, wait=wait_random_exponential(_PAUSE_SECONDS))
        return await retrying(self._once, send, deadline)

    async def _once(self, send: Send, deadline: float) -> Delivery:
        try:
            async with asyncio.timeout_at(deadline):
                result = await send(self.wire)
            self._last_sign = time.monotonic()
            if len(result.model_dump_json(include=_UNCUT)) > _MOST_UNCUT_CHARS:
                raise ReplyTooLarge
            return Delivery(result, replied=True)
        except Exception as error:
            logger.warning("A call to %s failed: %s", self.expert, _cause(error))
            delivery = self._diagnose(error)
            code = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
            delivery.result.error = f"HTTP {code}" if code else type(error).__name__[:80]
            delivery.is_too_old = isinstance(error, TooOld)
            return delivery

    def _diagnose(self, error: Exception) -> Delivery:
        code = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
        if isinstance(error, TimeoutError):
            return self._fault("timeout", "did not answer in time", may_have_run=True)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return self._fault("unavailable", "cannot be reached right now")
        if isinstance(error, httpx.TransportError) or code in (429, 502, 503, 504):
            return self._fault("unavailable", "cannot be reached right now", may_have_run=True)
        if isinstance(error, WrongServer):
            return self._fault("unavailable", "is not set up correctly")
        if isinstance(error, TooOld):
            return self._fault("unavailable", TOO_OLD)
        if code in (401, 403):
            return self._fault("denied", "did not accept this caller's credentials")
        if code == 413:
            return self._fault("refused", "does not take a task as large as that")
        if isinstance(error, ReplyTooLarge):
            return self._fault("failed", "sent a reply that is too large", may_have_run=True)
        return self._fault("failed", "gave no usable reply", may_have_run=True)

    def _fault(self, status: Status, words: str, *, may_have_run: bool = False) -> Delivery:
        answer = f"{self.expert} {words}."
        return Delivery(
            Result(expert=self.expert, status=status, answer=answer), may_have_run=may_have_run
        )


def _cause(error: Exception) -> str:
    """For the log. Another error's words could quote a payload."""
    return str(error) if isinstance(error, WrongServer | TooOld) else type(error).__name__
