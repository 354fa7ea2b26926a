"""When to stop calling an expert, and when to try it again."""

from typing import Literal

BreakerState = Literal["closed", "open", "half-open"]
Outcome = Literal["well", "failed", "silent", "down"]
"""The expert answered; it answered that the task failed; no usable reply came; or it refused the
connection."""


class Breaker:
    """A circuit breaker that opens only on evidence that the expert itself is unwell.

    One user's tasks can fail, hang or break a reply through what that user asked for. So failures
    in a row open it only if they befell several users, or if the expert refused the connection.
    Otherwise missing replies make it half-open: its caller then probes the expert with a request
    that holds no user's input, and reports to `probed`.
    """

    def __init__(self, failures: int, reset_seconds: float) -> None:
        self._threshold = failures
        self._reset_seconds = reset_seconds
        self._unanswered = 0
        self._failed_users: set[str | None] = set()
        self.opened_at: float | None = None

    def state(self, now: float) -> BreakerState:
        if self.opened_at is not None:
            return "open" if now - self.opened_at < self._reset_seconds else "half-open"
        return "half-open" if self._unanswered >= self._threshold else "closed"

    def record(self, outcome: Outcome, user: str | None, now: float) -> None:
        if outcome == "well":
            self._close()
            return
        self._unanswered = 0 if outcome == "failed" else self._unanswered + 1
        self._failed_users.add(user)
        widespread = len(self._failed_users) >= max(2, self._threshold)
        if widespread or (outcome == "down" and self._unanswered >= self._threshold):
            self.opened_at = now

    def probed(self, answered: bool, now: float) -> None:
        if not answered:
            self.opened_at = now
        elif self.opened_at is not None:
            self._close()
        else:  # it may answer a probe and still fail every user, so their count stands
            self._unanswered = 0

    def _close(self) -> None:
        self._unanswered, self._failed_users, self.opened_at = 0, set(), None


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
