"""Whether a candidate is worse than the stable revision, good enough, or not yet known.

The verdict is asked after every call, so chance gets many tries. A rollback therefore needs
strong evidence of a difference beyond the manifest's tolerance, and doubt means waiting.
"""

import math
import operator
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from bulkheads.manifest import RolloutPlan

_EVIDENCE = 8.0
"""The log-likelihood ratio that counts as proof. It equals four standard errors."""
_FEWEST_TIMED = 10
USER_GROUPS = 16
"""Users' calls are also counted in this many groups, which keeps the counts small."""


@dataclass
class Tally:
    """Sums over calls, which replicas can add to in any order."""

    calls: float = 0
    errors: float = 0
    timed: float = 0
    log_ms: float = 0
    log_ms_squared: float = 0

    @classmethod
    def of_call(cls, ms: float | None, failed: bool) -> "Tally":
        if failed or ms is None:  # failing fast must not pass for speed
            return cls(1, int(failed))
        log_ms = math.log(max(ms, 0.1))
        return cls(1, 0, 1, log_ms, log_ms**2)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*map(operator.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(*map(operator.sub, vars(self).values(), vars(other).values()))

    @property
    def error_rate(self) -> float:
        return self.errors / self.calls if self.calls else 0

    @property
    def typical_ms(self) -> float | None:
        """The geometric mean, which one slow call moves little."""
        return math.exp(self.log_ms / self.timed) if self.timed else None


ByOperation = Mapping[str, Tally]
Sides = tuple[ByOperation, ByOperation]
"""The calls to the stable revision, and those to the candidate."""
Pairs = Collection[tuple[Tally, Tally]]


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["wait", "pass", "worse"]
    reason: str


def total(tallies: ByOperation) -> Tally:
    return sum(tallies.values(), Tally())


def judge(plan: RolloutPlan, stable: ByOperation, candidate: ByOperation) -> Verdict:
    """Compare all calls, then each operation's, so that a rare one cannot hide in the rest."""
    old, new = total(stable), total(candidate)
    pairs = {name: (stable[name], candidate[name]) for name in candidate if name in stable}
    slowdown, proof = _slowdown(plan, pairs.values())
    if _error_evidence(plan, old, new) > _EVIDENCE:
        return Verdict("worse", _errors_in_words(old, new))
    if proof > _EVIDENCE:
        return Verdict("worse", _latency_in_words(slowdown))
    for name, pair in pairs.items():
        if _error_evidence(plan, *pair) > _EVIDENCE:
            return Verdict("worse", f"In {name}: {_errors_in_words(*pair)}")
        its_slowdown, proof = _slowdown(plan, [pair])
        if proof > _EVIDENCE:
            return Verdict("worse", f"In {name}: {_latency_in_words(its_slowdown)}")

    if min(old.calls, new.calls) < plan.min_samples:
        return Verdict(
            "wait",
            f"Too few samples: the candidate has {new.calls:.0f} and stable {old.calls:.0f}, "
            f"of the {plan.min_samples} that each needs.",
        )
    if _matched(pairs.values()) < min(plan.min_samples, _FEWEST_TIMED):
        return Verdict("wait", "Too few samples: too few requests were timed on both revisions.")
    figures = f"{_errors_in_words(old, new)} {_latency_in_words(slowdown)}"
    if new.error_rate > old.error_rate + plan.max_extra_errors or slowdown > plan.max_slowdown:
        return Verdict("wait", f"It looks worse, but that may be chance. {figures}")
    return Verdict("pass", figures)


def rests_on_one_user(plan: RolloutPlan, whole: Sides, groups: Iterable[Sides]) -> bool:
    """Whether the candidate is no longer worse once some one group of users is left out.

    A user's own requests can fail or be slow on any code, which must not end a rollout.
    """
    for group in groups:
        stable, candidate = map(_without, whole, group)
        # Where one group is all that stable has, it is still the best thing to compare with.
        if judge(plan, stable if total(stable).calls else whole[0], candidate).outcome != "worse":
            return True
    return False


def _without(tallies: ByOperation, part: ByOperation) -> ByOperation:
    return {name: tally - part.get(name, Tally()) for name, tally in tallies.items()}


def _error_evidence(plan: RolloutPlan, old: Tally, new: Tally) -> float:
    """A G-test of the candidate's rate against the stable one's plus the tolerance."""
    allowed = old.error_rate + plan.max_extra_errors
    if not old.calls or new.error_rate <= allowed:
        return 0
    pooled = (allowed * old.calls + new.errors) / (old.calls + new.calls)
    return old.calls * _surprise(allowed, pooled) + new.calls * _surprise(new.error_rate, pooled)


def _surprise(seen: float, expected: float) -> float:
    return sum(p * math.log(p / q) for p, q in ((seen, expected), (1 - seen, 1 - expected)) if p)


def _slowdown(plan: RolloutPlan, pairs: Pairs) -> tuple[float, float]:
    """The ratio of latencies (0 if unknown), and the evidence that it is over the tolerance.

    Each operation is compared with itself, since the two sides' users ask for different things.
    """
    weights = gap = spread = freedom = 0.0
    for old, new in pairs:
        if old.timed and new.timed:
            weight = old.timed * new.timed / (old.timed + new.timed)
            weights += weight
            gap += weight * (new.log_ms / new.timed - old.log_ms / old.timed)
            spread += sum(each.log_ms_squared - each.log_ms**2 / each.timed for each in (old, new))
            freedom += old.timed + new.timed - 2
    if not weights:
        return 0, 0
    ratio, excess = math.exp(gap / weights), gap / weights - math.log(plan.max_slowdown)
    if excess <= 0 or _matched(pairs) < _FEWEST_TIMED:
        return ratio, 0
    return ratio, freedom / 2 * math.log1p(weights * excess**2 / max(spread, 1e-9))


def _matched(pairs: Pairs) -> float:
    return sum(min(old.timed, new.timed) for old, new in pairs)


def _errors_in_words(old: Tally, new: Tally) -> str:
    return (
        f"The candidate's error rate is {new.error_rate:.1%} ({new.errors:.0f} of "
        f"{new.calls:.0f}), against {old.error_rate:.1%} ({old.errors:.0f} of {old.calls:.0f})."
    )


def _latency_in_words(slowdown: float) -> str:
    return f"The candidate's latency is {slowdown:.1f} times the stable revision's."
