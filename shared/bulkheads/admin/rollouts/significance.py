"""How strongly some tallies show a difference. Each strength is a log-likelihood ratio."""

import math
from collections.abc import Collection

from bulkheads.admin.rollouts.tally import Tally

PROOF = 8.0
"""The strength that counts as proof. It equals four standard errors."""
FEWEST_MEASURED = 10
NET_LOSS = 0.18
"""By what share of pairs the judge's losses exceed its wins, for a candidate that is worse on 30%
of answers and a judge that is wrong one time in five. This is what a pass must rule out."""

Pairs = Collection[tuple[Tally, Tally]]
"""For each operation, the tally of stable and that of the candidate."""


def rate_above(allowed: float, old_count: float, rate: float, new_count: float) -> float:
    """A G-test of the candidate's rate against the stable one's plus the tolerance."""
    if not old_count or rate <= allowed:
        return 0
    pooled = (allowed * old_count + rate * new_count) / (old_count + new_count)
    return old_count * _surprise(allowed, pooled) + new_count * _surprise(rate, pooled)


def _surprise(seen: float, expected: float) -> float:
    shares = ((seen, expected), (1 - seen, 1 - expected))
    return sum(p * math.log(p / q) for p, q in shares if min(p, q) > 1e-12)


def ratio_above(allowed: float, quantity: str, pairs: Pairs) -> tuple[float, float]:
    """The ratio of the two sides' typical values (0 if unknown), and the evidence that it is over.

    Each operation is compared with itself, since the two sides' users ask for different things.
    """
    log, log2 = f"log {quantity}", f"log2 {quantity}"
    weights = gap = spread = freedom = 0.0
    for old, new in pairs:
        m, n = old[quantity], new[quantity]
        # An operation that calls no model on either side must not dilute the cost of the rest.
        if min(m, n) > 1e-6 and old[log2] + new[log2] > 1e-6:
            weights += (weight := m * n / (m + n))
            gap += weight * (new[log] / n - old[log] / m)
            spread += old[log2] - old[log] ** 2 / m + new[log2] - new[log] ** 2 / n
            freedom += m + n - 2
    if not weights:
        return 0, 0
    ratio, excess = math.exp(gap / weights), gap / weights - math.log(allowed)
    if excess <= 0 or freedom < FEWEST_MEASURED or matched(quantity, pairs) < FEWEST_MEASURED:
        return ratio, 0
    return ratio, freedom / 2 * math.log1p(weights * excess**2 / max(spread, 1e-9))


def matched(quantity: str, pairs: Pairs) -> float:
    return sum(min(old[quantity], new[quantity]) for old, new in pairs)


def loses(lost: float, won: float) -> float:
    """A sign test: the evidence that the candidate loses more pairs than it wins."""
    return (lost + won) * _surprise(lost / (lost + won), 0.5) if lost > won + 1e-6 else 0


def holds_its_own(lost: float, won: float, pairs: float) -> float:
    """A sequential test: the evidence that it is as good as stable, and not `NET_LOSS` worse."""
    variance = max((lost + won) / pairs, NET_LOSS)
    return NET_LOSS * (pairs * NET_LOSS / 2 - (lost - won)) / variance
