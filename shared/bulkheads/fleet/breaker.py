"""When to stop calling an expert, and when to try it again."""

from typing import Literal

BreakerState = Literal["closed", "open", "half-open"]


class Breaker:
    """Opens after some failures in a row. After a pause, one call goes through as a probe."""

    def __init__(self, failures: int, reset_seconds: float) -> None:
        self._threshold = failures
        self._reset_seconds = reset_seconds
        self._failures = 0
        self._opened_at = 0.0
        self._probing = False

    def state(self, now: float) -> BreakerState:
        if self._failures < self._threshold:
            return "closed"
        waiting = self._probing or now - self._opened_at < self._reset_seconds
        return "open" if waiting else "half-open"

    def admit(self, now: float) -> bool:
        """Whether a call may go. Follow a yes with `record`."""
        state = self.state(now)
        if state == "half-open":
            self._probing = True
        return state != "open"

    def record(self, healthy: bool | None, now: float) -> None:
        """How a call ended; None for one that proves nothing, such as a cancelled one."""
        self._probing = False
        if healthy:
            self._failures = 0
        elif healthy is False:
            self._failures += 1
            self._opened_at = now


class RetryBudget:
    """Allows a short burst of retries, then one for every five calls, so none become a storm."""

    _MOST = 10.0

    def __init__(self) -> None:
        self._tokens = self._MOST

    def earn(self) -> None:
        self._tokens = min(self._MOST, self._tokens + 0.2)

    def spend(self) -> bool:
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True
