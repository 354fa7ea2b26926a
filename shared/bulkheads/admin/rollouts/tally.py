"""What is counted of a rollout's calls, in a form in which no one user outweighs the others."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from bulkheads.contract import FAILURES, Result

USER_GROUPS = 32
"""Users are counted singly up to this many, and beyond it share a count, which keeps it small."""
SIDES = ("stable", "candidate")
JUDGED = "judged"
"""Beside the two sides: the pairs of answers to tasks in words, and what the judge made of them."""
_SHORTFALLS = {"refused": "refusals", "skipped": "refusals", "needs_input": "questions"}


class Tally(dict[str, float]):
    """Sums over calls, which replicas can add to in any order.

    For a quantity such as `ms`, it holds how many calls had one, and the sums of their logarithms
    and of the squares of those.
    """

    def __missing__(self, name: str) -> float:
        return 0

    def add(self, other: Mapping[str, float], weight: float = 1) -> "Tally":
        for name, value in other.items():
            self[name] += weight * value
        return self

    def measure(self, quantity: str, value: float) -> None:
        log = math.log(value)
        self.add({quantity: 1, f"log {quantity}": log, f"log2 {quantity}": log**2})

    def typical(self, quantity: str) -> float | None:
        """The geometric mean, which one extreme call moves little."""
        count = self[quantity]
        return math.exp(self[f"log {quantity}"] / count) if count > 1e-6 else None


ByOperation = Mapping[str, Tally]
Sides = Mapping[str, ByOperation]


def total(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for each in tallies:
        whole.add(each)
    return whole


def has_failed(result: Result) -> bool:
    # A denial that is not the expert's own comes from a server that turned away our key.
    is_shut_out = result.status == "denied" and result.answered_by == "caller"
    return is_shut_out or result.status in FAILURES | {"unknown"}


def was_passed_over(result: Result) -> bool:
    """As the copy of a job is. One that has used up its model calls is `skipped` too."""
    return result.status == "skipped" and not result.usage.model_calls


def shortfall(result: Result) -> str | None:
    """How a result leaves its user without an answer, if it does."""
    if has_failed(result):
        return "errors"
    if result.status == "ok":
        return "empty" if not result.answer.strip() or result.data in ([], {}) else None
    return _SHORTFALLS.get(result.status)


def tally_of(
    result: Result, ms: float | None, slow_ms: float | None = None, stables: Result | None = None
) -> Tally:
    """One call.

    Args:
        ms: None for a call that was not timed. Over `slow_ms`, it is very slow.
        stables: What stable made of the same task, where the two have different users. A refusal
            that both give tells of the user, and is excused.
    """
    tokens = result.usage.input_tokens + result.usage.output_tokens
    tally = Tally({"calls": 1, "all tokens": tokens})
    if result.usage.estimated:
        tally["estimated"] = 1
    if outcome := shortfall(result):  # failing or refusing at once must not pass for speed
        is_shared = stables is not None and outcome == shortfall(stables) != "errors"
        return tally.add({outcome: 1} | ({f"excused {outcome}": 1} if is_shared else {}))
    if ms is not None:
        tally.measure("ms", max(ms, 0.1))
        if slow_ms and ms > slow_ms:
            tally["slow"] = 1
    tally.measure("tokens", 1 + tokens)
    if result.usage.money and not result.usage.estimated:
        tally.measure("money", result.usage.money)
    elif tokens and (result.usage.money is None or result.usage.estimated):
        tally["unpriced"] = 1
    return tally


class Sheet:
    """The tallies of a stage or of a minute, by side and operation: in all, and for each user."""

    def __init__(self) -> None:
        self.whole = _no_sides()
        self.users: dict[int, dict[str, dict[str, Tally]]] = defaultdict(_no_sides)
        self._calls: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, user: int, side: str, operation: str, sums: Mapping[str, float]) -> None:
        self.whole[side][operation].add(sums)
        self.users[user][side][operation].add(sums)
        if calls := sums.get("calls"):
            self._calls[side][user] += calls

    def user_count(self, side: str) -> int:
        return len(self._calls[side])

    def balanced(self, without: int | None = None) -> Sides:
        """The tallies, with each side's busiest user counting for no more than its next busiest."""
        sides = _no_sides()
        for side, tallies in self.whole.items():
            calls = {user: n for user, n in self._calls[side].items() if user != without}
            excess = {} if without is None else {without: 1.0}
            if len(calls) > 1:
                first, second = sorted(calls, key=calls.__getitem__, reverse=True)[:2]
                excess[first] = 1 - calls[second] / calls[first]
            sides[side] |= {name: Tally(each) for name, each in tallies.items() if calls}
            for user, share in excess.items() if calls else ():
                for name, each in self.users[user][side].items() if share else ():
                    sides[side][name].add(each, -share)
        return sides


def _no_sides() -> dict[str, dict[str, Tally]]:
    return defaultdict(lambda: defaultdict(Tally))
