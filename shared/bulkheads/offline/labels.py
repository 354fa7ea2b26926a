"""Values that are given after their argument's name, as in `city: Oslo`.

Little tells one free text from another, so their order counts only where an example shows it.
"""

import re

from bulkheads.offline import mood
from bulkheads.offline.slots import Slot
from bulkheads.offline.words import ID, listed_parts, look, words

QUOTED = re.compile(r'["“]([^"“”]*)["”]')
_GOES_ON = re.compile(
    r"[,;，\n?]|: |(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!] \D|(?i:\b(?:please|thanks?)\b|^same\b)"
    r"| or |^(?:in|at|to|on|for) | (?:and|on)$"
)
"""It finds a list, a courtesy, a stray word or a second sentence. "St. Louis" is one value."""
_NO_VALUE = {"none", "n/a", "-", "same", "the same", "unchanged", "unknown", "skip", "dunno"}
_COURTESIES = {"please", "can", "could", "would", "you", "i", "want", "like", "to", "the", "my"}


def form(slots: list[Slot]) -> str:
    """Return a line for the user to fill in, which `labelled` reads whatever its values hold."""
    return ", ".join(f'{slot.label}: ""' for slot in slots)


def labelled(slots: list[Slot], text: str) -> tuple[str, list[tuple[Slot, str]]]:
    """Return the text before the first name, and each named argument with the text after it."""
    slots = [slot for slot in slots if slot.kind != "prose"]
    names = ("[ _]?".join(re.findall(r"[^\W\d_]+|\d+", slot.name)) for slot in slots)
    pattern = "|".join([QUOTED.pattern, *(rf"\b({name})\s*[:=]" for name in names)])
    marks = [each for each in re.finditer(pattern, text, re.IGNORECASE) if each[1] is None]
    starts = [*(each.start() for each in marks), len(text)]
    return text[: starts[0]], [
        (slots[(mark.lastindex or 0) - 2], text[mark.end() : end].strip(" ,;\n"))
        for mark, end in zip(marks, starts[1:], strict=True)
    ]


def in_order(slots: list[Slot], text: str) -> dict[str, str]:
    """Return a list's parts by argument, if each looks like its part in an example's list."""
    shown, parts = [slot for slot in slots if slot.looks], listed_parts(text)
    if [slot.looks for slot in shown] != list(map(look, parts)):
        return {}
    # Any other word before the list may turn its sense, as in "It should not go to".
    if not {*words(ID.sub("", text.rpartition(" to ")[0]))} <= shown[0].leads | _COURTESIES:
        return {}
    return {slot.name: part for slot, part in zip(shown, parts, strict=True)}


def one_text(text: str) -> str | None:
    """Return the text as one value, or None if it may hold more, as "Salem, OR" does."""
    text = text.strip().rstrip(".!")
    if quoted := QUOTED.fullmatch(text):
        return quoted[1].strip()
    if not text or text.lower() in _NO_VALUE or (" " in text and mood.states(text)):
        return None
    return None if _GOES_ON.search(text) or QUOTED.search(text) else text
