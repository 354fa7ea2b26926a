"""Which id in a text belongs to which argument."""

import re
from typing import Any

from bulkheads.offline.slots import Slot
from bulkheads.offline.words import ID

_AND = re.compile(r"\s*(?:,|,?\s*(?:and|&))\s*(?:[a-z]+\s+)?", re.IGNORECASE)
_EXCEPT = re.compile(r"\b(?:not|except|instead of|rather than|keep|like)\s+(?:\w+\s+)?$", re.I)
_INSTEAD = re.compile(r"\b(?:for|to|with|into)\s+(?:\w+\s+){0,2}$", re.IGNORECASE)


def find_ids(slots: list[Slot], text: str) -> dict[str, list[str]]:
    """The ids for each argument. One that takes a single id gets several only from "A and B"."""
    slots = [slot for slot in slots if slot.kind == "id"]
    found: dict[str, list[str]] = {}
    last: Slot | None = None
    end = 0
    for each in ID.finditer(text):
        gap, end = text[end : each.start()], each.end()
        fitting = {slot.name: value for slot in slots if (value := _read(slot, each[0], gap))}
        takers = [slot for slot in slots if slot.name in fitting]
        if _EXCEPT.search(gap) or not takers:
            last = None
            continue
        free = [slot for slot in takers if slot.many or slot.name not in found]
        # In "swap A for B and C for D", C starts a new pair.
        starts_pair = len(takers) > 1 and re.match(r"\s+(?:for|to)\s+\S*\d", text[end:])
        goes_on = last and last in takers and _AND.fullmatch(gap) and (last.many or not free)
        if starts_pair or not goes_on:
            last = _taker(free, found, gap)
        if last:
            found.setdefault(last.name, []).append(fitting[last.name])
    return found


def as_arguments(slots: list[Slot], found: dict[str, list[str]]) -> dict[str, Any]:
    return {
        slot.name: found[slot.name] if slot.many else found[slot.name][0]
        for slot in slots
        if slot.name in found
    }


def _taker(free: list[Slot], found: dict[str, list[str]], before: str) -> Slot | None:
    if len(free) > 1 and free[0].name in found and _INSTEAD.search(before):
        return free[1]
    return next((slot for slot in free if slot.is_named_by(before)), free[0] if free else None)


def _read(slot: Slot, identifier: str, before: str) -> str | None:
    if spelled := slot.spell(identifier):
        return spelled
    if not slot.examples:
        return None if slot.pattern else identifier
    if not slot.is_named_by(before):
        return None
    # "Booking 1234", where the examples say #B5678.
    digits = identifier.lstrip("#")
    prefix = slot.examples[0].rstrip("0123456789")
    if digits.isdigit() and len(prefix + digits) == len(slot.examples[0]):
        return prefix + digits
    return None if slot.pattern else identifier
