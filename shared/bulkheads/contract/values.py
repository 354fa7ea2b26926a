"""Which JSON values the servers and their databases can hold."""

import math
import re
from typing import Any

MAX_DEPTH = 100
_SURROGATE = re.compile("[\ud800-\udfff]")


def levels(value: Any) -> list[list[Any]]:
    """The value itself, then all that it holds, then all that those hold, and so on."""
    found = [[value]]
    while inner := [
        item
        for each in found[-1]
        if isinstance(each, dict | list)
        for item in ([*each, *each.values()] if isinstance(each, dict) else each)
    ]:
        found.append(inner)
    return found


def depth(value: Any) -> int:
    """How many lists and objects lie within each other."""
    return sum(any(isinstance(each, dict | list) for each in level) for level in levels(value))


def unstorable(value: Any) -> str | None:
    """What in a value would break a run when it is stored, if anything."""
    nested = levels(value)
    if len(nested) > MAX_DEPTH + 1:
        return f"values nested more than {MAX_DEPTH} deep"
    for each in (each for level in nested for each in level):
        if isinstance(each, str) and _SURROGATE.search(each):
            return "half of a Unicode surrogate pair"
        if isinstance(each, int) and not -(2**63) <= each < 2**64:
            return "a whole number that does not fit in 64 bits"
        if isinstance(each, float) and not math.isfinite(each):
            return "a number that is not finite"
    return None
