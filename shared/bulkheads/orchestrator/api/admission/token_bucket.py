"""Slowing a busy user down while quieter ones need this process's time."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

# Roughly what each thing costs the process, where one typed task costs 1.
REQUEST_COST = 1
RUN_COST = 7
EXPERT_RUN_COST = 4
"""A task in words, which is a run at its expert."""
BYTE_COST = 1 / 25_000
MESSAGE_COST = 1 / 20

_BURST_SECONDS = 5
_RESERVE_SECONDS = 1
"""What a slowed account must have in its bucket again, to be slowed no longer."""
_NEARBY_SECONDS = 15
_BUSY_SHARE = 0.4
_SLACK_SECONDS = 0.1
_MOST_EXCESS_SECONDS = 0.5

Account = tuple[str, Literal["work", "other"]]
"""A user's runs and tasks, or their other requests. A cancellation must not wait behind work."""


class Load:
    """How much processor time this process has lately used beyond a share of the time."""

    def __init__(self, used: Callable[[], float] = time.process_time) -> None:
        self._used = used
        self._excess, self._last_used, self._last_at = 0.0, used(), time.monotonic()

    def is_high(self, now: float) -> bool:
        used = self._used()
        excess = self._excess + used - self._last_used - _BUSY_SHARE * (now - self._last_at)
        self._excess = min(max(excess, 0), _MOST_EXCESS_SECONDS)
        self._last_used, self._last_at = used, now
        return self._excess > _SLACK_SECONDS


class Lag:
    """Whether the event loop has lately been slow, as when its process gets little of a core."""

    def __init__(self) -> None:
        self._slow_until = 0.0

    def is_high(self, now: float) -> bool:
        asyncio.get_running_loop().call_soon(self._note, now)
        return now < self._slow_until

    def _note(self, asked_at: float) -> None:
        if (now := time.monotonic()) - asked_at > _SLACK_SECONDS:
            self._slow_until = now + 1


class TokenBucket:
    """A token bucket for each account, which holds five seconds' worth.

    An account may overdraw it while the process is short of time and another user who has not
    overdrawn is about. It then waits until that is paid back, although its waiting ends the
    shortage. At any other time, what it spends beyond its bucket is free.
    """

    def __init__(self, per_second: float, *signs: Callable[[float], bool]) -> None:
        """Each of `signs` may say that the process is short of time now."""
        self._per_second, self._signs = per_second, signs
        self._full_at: dict[Account, float] = {}
        self._slowed: set[Account] = set()
        self._quiet_users: dict[str, float] = {}

    def wait(self, account: Account, now: float) -> float:
        """The seconds until this account may go on."""
        return max(0, self._spent_seconds(account, now) - _BURST_SECONDS)

    def charge(self, account: Account, cost: float, now: float) -> float:
        """Spend, and return the seconds to wait before doing what it pays for."""
        paid_back = now + _BURST_SECONDS - _RESERVE_SECONDS
        self._slowed = {each for each in self._slowed if self._full_at.get(each, now) > paid_back}
        if wait := self.wait(account, now):
            self._slowed.add(account)
        spent = self._spent_seconds(account, now) + cost / self._per_second
        self._full_at = {each: at for each, at in self._full_at.items() if at > now}
        self._full_at[account] = now + spent
        user, _ = account
        self._quiet_users.pop(user, None)
        if max(self._full_at.get((user, "work"), now) - now, spent) < _BURST_SECONDS:
            # The latest two are enough to tell anyone whether someone else is about.
            self._quiet_users = dict([*self._quiet_users.items(), (user, now)][-2:])
        return wait

    def _spent_seconds(self, account: Account, now: float) -> float:
        spent = max(0, self._full_at.get(account, now) - now)
        others = (at for user, at in self._quiet_users.items() if user != account[0])
        is_another_about = any(now - at < _NEARBY_SECONDS for at in others)
        is_short = any(sign(now) for sign in self._signs)
        is_contended = is_another_about and (is_short or account in self._slowed)
        return spent if is_contended else min(spent, _BURST_SECONDS)
