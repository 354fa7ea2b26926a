"""Recognising an operation's arguments in words, and asking for the rest."""

import re
from typing import Any

from bulkheads.offline.ids import as_arguments, find_ids
from bulkheads.offline.slots import Slot
from bulkheads.offline.words import ID, plain, stem, topics, words

_NUMBER = re.compile(r"(?<![\w#.,-])([$€£]?)(-?\d{1,15}(?:,\d{3})*(?:\.\d+)?)(?![\w-])")
_NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_QUOTED = re.compile(r'["“]([^"”]+)["”]')
_NAME = re.compile(r"(?<=[a-z] )(?!I\b)[A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*\b")


def recognise(slots: list[Slot], text: str, given: set[str]) -> dict[str, Any]:
    """The arguments that the text holds. Words in `given` name the operation, and so no choice."""
    labelled, text = _labelled(slots, text)
    slots = [slot for slot in slots if slot.name not in labelled]
    ids = find_ids(slots, text)
    found = labelled | as_arguments(slots, ids)
    taken = {each.lstrip("#").lower() for own in ids.values() for each in own}
    rest = ID.sub(lambda each: "" if each[0].lstrip("#").lower() in taken else each[0], text)
    found |= _numbers(slots, rest)
    for slot in slots:
        if slot.kind == "choice" and (chosen := _choices(slot, rest, given)):
            if slot.many or len(chosen) == 1:
                found[slot.name] = chosen if slot.many else chosen[0]
        elif slot.kind == "boolean" and (senses := _senses(topics(slot.name), rest)):
            found[slot.name] = all(senses)
    return found


def free_text(slots: list[Slot], clause: str, whole: str) -> dict[str, Any]:
    """Words that no shape gives away, for the required arguments that are still open."""
    prose = [slot for slot in slots if slot.kind == "prose"]
    if len(prose) == 1:
        return {prose[0].name: [whole] if prose[0].many else whole}
    texts = [slot for slot in slots if slot.kind == "text" and slot.required]
    if len(texts) == 1 and (quoted := _QUOTED.findall(clause)):
        return spread(texts, quoted[0])
    tail = re.search(r"(?<!want)(?<!like)(?<!need)(?<!you) to (?=[A-Z\d])(.+)", clause)
    if tail and (found := spread(texts, tail[1])):
        return found
    names = _NAME.findall(clause)
    return spread(texts, names[0]) if len(texts) == len(names) == 1 else {}


def spread(slots: list[Slot], text: str) -> dict[str, Any]:
    """The text for one argument, or its comma-separated parts for as many."""
    text = text.strip(" .?!")
    parts = [part.strip() for part in text.split(",")]
    if len(slots) == 1:
        return {slots[0].name: re.split(r",? and |, ?", text) if slots[0].many else text}
    if len(parts) != len(slots) or any(slot.many for slot in slots):
        return {}
    return {slot.name: part for slot, part in zip(slots, parts, strict=True)}


def question_for(slots: list[Slot], arguments: dict[str, Any]) -> str | None:
    missing = [slot for slot in slots if slot.required and slot.name not in arguments]
    if not missing:
        return None
    several = sum(slot.kind == "text" for slot in missing) > 1
    wanted = _listed([f"the {slot.label}{_hint(slot)}" for slot in missing], "and")
    return f"Please tell me {wanted}{', with commas between them' if several else ''}."


def _hint(slot: Slot) -> str:
    if slot.choices:
        return f" ({_listed([f'“{choice}”' for choice in slot.choices], 'or')})"
    return " (yes or no)" if slot.kind == "boolean" else ""


def _listed(items: list[str], last: str) -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _labelled(slots: list[Slot], text: str) -> tuple[dict[str, Any], str]:
    """The texts given as `city: Oslo`, and what is left."""
    found: dict[str, Any] = {}
    for slot in slots:
        label = re.escape(slot.name).replace("_", "[ _]")
        pattern = rf"\b{label}(?:\s*[:=]| is )\s*([^,;\n]+)"
        if slot.kind == "text" and (said := re.search(pattern, text, re.IGNORECASE)):
            found |= spread([slot], said[1])
            text = text.replace(said[0], "")
    return found, text


def _numbers(slots: list[Slot], text: str) -> dict[str, Any]:
    for value, word in enumerate(_NUMBER_WORDS, start=2):
        text = re.sub(rf"\b{word}\b", str(value), text, flags=re.IGNORECASE)
    found: dict[str, Any] = {}
    for each in _NUMBER.finditer(text):
        digits = each[2].replace(",", "")
        free = [
            slot
            for slot in slots
            if slot.kind == "number" or (slot.kind == "integer" and "." not in digits)
            if slot.many or slot.name not in found
        ]
        unit = " ".join(text[each.end() :].split()[:1])
        named = [s for s in free if s.is_named_by(unit) or s.is_named_by(text[: each.start()])]
        money = [slot for slot in free if each[1] and slot.kind == "number"]
        # "In 2024" must not become an optional `limit`.
        needed = [slot for slot in free if slot.required]
        for slot in (money + named + needed)[:1]:
            # Text keeps a decimal exact; the expert's argument check converts it.
            number = digits if "." in digits else int(digits)
            found[slot.name] = [*found.get(slot.name, []), number] if slot.many else number
    return found


def _choices(slot: Slot, text: str, given: set[str]) -> list[Any]:
    """Return the choices whose words the text has. "Not needed" needs its "not", too."""
    chosen = {}
    for phrase, choice in slot.phrases.items():
        own = topics(phrase)
        telling = own - given or own or {stem(word) for word in words(phrase)}
        if _senses(telling, phrase) & _senses(telling, text):
            chosen[choice] = telling
    # "Extra large" also holds "large".
    return [one for one in chosen if not any(chosen[one] < other for other in chosen.values())]


def _senses(stems: set[str], text: str) -> set[bool]:
    """Return True for each time that the text affirms these words, and False for each denial."""
    # A denial does not reach past punctuation, and "I don't want to wait" denies only the waiting.
    text = re.sub(r"[,.;]", " 0 0 0 ", re.sub(r"\b(?:need|want) to\b", "", plain(text)))
    said = [stem(word) for word in words(text)]
    if not stems or not stems <= set(said):
        return set()
    first = min(stems, key=said.index)
    places = [place for place, word in enumerate(said) if word == first]
    return {not {"no", "not", "without"} & set(said[max(at - 2, 0) : at]) for at in places}
