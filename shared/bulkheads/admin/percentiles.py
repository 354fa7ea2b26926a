"""How long calls took, as the rows of the fleet give it."""

import math
from collections.abc import Iterable


def percentiles(milliseconds: Iterable[float]) -> dict[str, float | None]:
    ordered = sorted(milliseconds)
    return {
        name: ordered[math.ceil(share * len(ordered)) - 1] if ordered else None
        for name, share in {"p50_ms": 0.5, "p95_ms": 0.95}.items()
    }
