"""Which id in a text belongs to which argument."""

import re
from typing import Any

from bulkheads.offline.slots import Slot
from bulkheads.offline.words import ID

_AND = re.compile(r"\s*(?:,|,?\s*(?:and|&))\s*(?:[a-z]+\s+)?", re.IGNORECASE)
_EXCEPT = re.compile(r"\b(?:not|except|instead of|rather than|keep|like)\s+(?:\w+\s+)?$", re.I)
_INSTEAD = re.compile(
    r"\b(?<!want )(?<!like )(?<!need )(for|to|with|into|until)\s+(?:[a-z]+\s+){0,2}$", re.IGNORECASE
)
_FROM = re.compile(r"\bfrom\s+(?:[a-z]+\s+){0,2}$", re.IGNORECASE)
_TARGET_NAME = re.compile(r"(?:^|_)(?:new|to|end|until|out|target|destination)(?:_|$)")
_UNSURE = ""


def find_ids(slots: list[Slot], text: str) -> dict[str, list[str]]:
    """The ids for each argument. One that takes a single id gets several only from "A and B".

    Those that fit an argument, but are not certain to be for it, are under an empty name.
    """
    is_alone = sum(slot.kind in ("id", "text", "number", "integer") for slot in slots) == 1
    slots = [slot for slot in slots if slot.kind == "id"]
    found: dict[str, list[str]] = {}
    disputed = set()
    last: Slot | None = None
    end = 0
    for each in ID.finditer(text):
        gap, end = text[end : each.start()], each.end()
        fitting = {s.name: value for s in slots if (value := _read(s, each[0], gap, is_alone))}
        takers = [slot for slot in slots if slot.name in fitting]
        if _EXCEPT.search(gap) or not takers:
            last = None
            continue
        # In "swap A for B and C for D", C starts a new pair.
        has_partner = re.match(r"\s+(?:for|to)\s+\S*\d", text[end:])
        starts_pair = bool(len(takers) > 1 and has_partner and not _INSTEAD.search(gap))
        is_listed = _AND.fullmatch(gap) and not (_FROM.search(gap) or _INSTEAD.search(gap))
        if starts_pair or not (last in takers and is_listed):
            last = _taker(takers, found, gap, text, starts_pair)
            earlier = found.get(last.name, []) if last else []
            is_another = last and earlier and fitting[last.name] not in earlier
            if last and is_another and (not last.many or _is_swap(gap, last)):
                disputed.add(last.name)  # "A or B", "from A to B"
            if len(takers) == 1 and _FROM.search(gap) and re.match(r" to \D*$", text[end:]):
                last = None  # "Move it from A to Friday"
        own = found.setdefault(last.name if last else _UNSURE, [])
        if not last or last.many or fitting[last.name] not in own:
            own.append(fitting[(last or takers[0]).name])
    for name in disputed:
        found.setdefault(_UNSURE, []).extend(found.pop(name))
    return found


def as_arguments(slots: list[Slot], found: dict[str, list[str]]) -> dict[str, Any]:
    return {
        slot.name: found[slot.name] if slot.many else found[slot.name][0]
        for slot in slots
        if slot.name in found
    }


def _is_swap(before: str, slot: Slot) -> bool:
    return bool(_INSTEAD.search(before)) and not _TARGET_NAME.search(slot.name)


def _taker(
    slots: list[Slot], found: dict[str, list[str]], before: str, text: str, starts_pair: bool
) -> Slot | None:
    """Return the argument that the words around an id give it to. Its place alone says nothing."""
    targets = [slot for slot in slots if _TARGET_NAME.search(slot.name)]
    sources = [slot for slot in slots if slot not in targets]
    if starts_pair or _FROM.search(before):
        slots = sources
    elif len(targets) == len(sources) == 1:
        if instead := _INSTEAD.search(before):
            # "I want an exchange for A" does not make A the new one.
            is_target = sources[0].name in found or instead[1].lower() not in ("for", "with")
            return targets[0] if is_target else None
        if targets[0].name == f"new_{sources[0].name}":
            return None if re.search(r"(?i)\b(?:new|instead)\b", text) else sources[0]
    named = [slot for slot in slots if slot.is_named_by(before)] or slots
    return named[0] if len(named) == 1 else None


def _read(slot: Slot, identifier: str, before: str, is_alone: bool) -> str | None:
    if spelled := slot.spell(identifier):
        return spelled
    if not slot.examples:
        is_email = "email" in slot.name
        is_meant = is_email or is_alone or slot.is_named_by(before)
        fits = not slot.pattern and is_email == ("@" in identifier)
        return identifier if fits and is_meant else None
    if not slot.is_named_by(before):
        return None
    # "Booking 1234", where the examples say #B5678.
    digits = identifier.lstrip("#")
    prefix = slot.examples[0].rstrip("0123456789")
    if digits.isdigit() and len(prefix + digits) == len(slot.examples[0]):
        return prefix + digits
    return None if slot.pattern else identifier
