"""Slowing a busy user down while quieter ones need this process's time."""

from typing import Literal

# Roughly what each thing costs the process, where one typed task costs 1.
REQUEST_COST = 1
RUN_COST = 7
EXPERT_RUN_COST = 4
"""A task in words or an approved write, which is a run at its expert."""
BYTE_COST = 1 / 25_000
MESSAGE_COST = 1 / 20

_BURST_SECONDS = 2
_NEARBY_SECONDS = 15

Account = tuple[str, Literal["work", "other"]]
"""A user's runs and tasks, or their other requests. A cancellation must not wait behind work."""


class TokenBucket:
    """A token bucket for each account, which holds two seconds' worth.

    An account may overdraw it, and then waits until that is paid back. It does so only while
    another user who has not overdrawn is about, so idle time is never wasted.
    """

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._full_at: dict[Account, float] = {}
        self._quiet_users: dict[str, float] = {}

    def wait(self, account: Account, now: float) -> float:
        """The seconds until this account may go on."""
        return max(0, self._spent_seconds(account, now) - _BURST_SECONDS)

    def charge(self, account: Account, cost: float, now: float) -> float:
        """Spend, and return the seconds to wait before doing what it pays for."""
        wait = self.wait(account, now)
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
        is_contended = any(now - at < _NEARBY_SECONDS for at in others)
        return spent if is_contended else min(spent, _BURST_SECONDS)
