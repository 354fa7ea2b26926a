"""The runs that hold this process's workers."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class Workers:
    """The graph counts them, because a background run outlives the request that made it."""

    def __init__(self, share: int) -> None:
        self._share = share
        self._runs: Counter[str] = Counter()

    def count(self, user: str | None = None) -> int:
        """How many this user's runs hold, or everyone's."""
        return self._runs.total() if user is None else self._runs[user]

    @contextmanager
    def holding(self, user: str) -> Iterator[bool]:
        """Count a run while it lasts. It is False, and not counted, if its user's share is full."""
        own = Counter([user] if self._runs[user] < self._share else [])
        self._runs += own
        try:
            yield bool(own)
        finally:
            self._runs -= own
