"""Recognising an operation's arguments in words. One that is not certain is asked for."""

import re
from typing import Any

from bulkheads.offline import mood
from bulkheads.offline.ids import as_arguments, find_ids
from bulkheads.offline.labels import QUOTED, form, in_order, labelled, one_text
from bulkheads.offline.picking import ORDINALS
from bulkheads.offline.slots import Slot
from bulkheads.offline.words import FUNCTION_WORDS, ID, plain, stem, topics, words

_NUMBER = re.compile(r"(?<![\w#.,:/-])([$€£]?)(-?\d{1,15}(?:,\d{3})*(?:\.\d+)?)(?![\w%-]|\S\d)")
_NUMBER_WORDS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NO_ONE_NUMBER = re.compile(
    r"\b\d+ (?:or |to )?[$€£]?\d+\b(?!-)|hundred|thousand|million"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
)
"""It finds "2 or 3", "1 200", "2 million" and "twenty 2"."""
_CURRENCIES = {"$": "dollars", "€": "euros", "£": "pounds"}
_MONEY = topics("amount price cost fee budget money")
_NAME = re.compile(r"\b([a-z]+) (?!I\b)([A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*)\b")
_YES_OR_NO = {"yes": True, "yeah": True, "sure": True, "no": False, "nope": False}


def recognise(slots: list[Slot], text: str, given: set[str]) -> dict[str, Any]:
    """The arguments that the text holds. Words in `given` name the operation, and so no choice."""
    rest, parts = labelled(slots, text)
    found: dict[str, Any] = {}
    for slot, said in parts:
        if slot.kind != "text" and not slot.many:
            said, _, more = said.partition(", ")
            rest += f", {more}"
        if (quoted := QUOTED.fullmatch(said.rstrip(".!"))) and not quoted[1].strip():
            found |= {slot.name: ""} if slot.required and slot.kind == "text" else {}
        elif (value := value_of(slot, said, given)) is not None:
            found[slot.name] = value
        else:  # To go on without it could lose an optional argument unnoticed.
            return {}
    unnamed = [slot for slot in slots if all(slot is not named for named, _ in parts)]
    if any(slot.kind == "text" for slot in slots):
        rest = QUOTED.sub("", rest)
    return found | _by_shape(unnamed, rest, given)


def value_of(slot: Slot, text: str, given: set[str]) -> Any:
    """Return the value of a text that is known to be for this argument, or None if unclear."""
    if slot.kind in ("text", "prose"):
        if slot.many:
            each = QUOTED.findall(text) or [one_text(part) for part in re.split(",| and ", text)]
            return each if all(each) else None
        return text.strip(" .?!") if slot.kind == "prose" else one_text(text)
    text = text.strip(' ."“”')
    said = [word for word in words(text) if word not in ("the", "please")]
    value: Any = None
    if slot.kind == "boolean" and said:
        value = _YES_OR_NO.get(said[0])
    elif slot.kind in ("number", "integer"):
        parts = re.split(", | and ", _in_digits("1" if said == ["one"] else text))
        if all(numbers := [_NUMBER.fullmatch(part) for part in parts]):
            values = [_number(each[2]) for each in numbers if each]
            return values if slot.many else values[0] if len(values) == 1 else None
    elif slot.kind == "choice":
        for place, (ordinal, choice) in enumerate(zip(ORDINALS, slot.choices, strict=False), 1):
            if said in ([ordinal], [ordinal, "one"], [str(place)]):
                value = choice
    elif slot.kind == "id" and not slot.pattern and 0 < len(said) <= 3:
        # It may be a name, or an id of a shape that no example shows. The expert will say.
        is_name = one_text(text) and not FUNCTION_WORDS & set(said)
        value = re.sub(r"(?i)^the ", "", text) if is_name else None
    value = [value] if slot.many and value is not None else value
    return _by_shape([slot], text, given).get(slot.name, value)


def free_text(slots: list[Slot], clause: str, whole: str) -> dict[str, Any]:
    """The value of an operation's only text, or of several that are listed as in an example."""
    if prose := [slot for slot in slots if slot.kind == "prose"]:
        return {prose[0].name: [whole] if prose[0].many else whole}
    texts = [slot for slot in slots if slot.kind == "text"]
    if listed := in_order(texts, whole):
        return listed
    if len(texts) != 1 or not texts[0].required or labelled(texts, whole)[1]:
        return {}
    [slot] = texts
    values = QUOTED.findall(clause) or [
        name
        for lead, name in _NAME.findall(clause)
        if lead in slot.leads and clause.rstrip(".?!").endswith(name)
    ]
    if slot.many:
        return {slot.name: values} if values else {}
    return {slot.name: values[0]} if len(values) == 1 else {}


def question_for(slots: list[Slot], arguments: dict[str, Any]) -> str | None:
    missing = [slot for slot in slots if slot.required and slot.name not in arguments]
    if not missing:
        return None
    kinds = [slot.kind for slot in missing]
    open_ = [slot for slot in slots if slot.name not in arguments]
    shown = [slot for slot in open_ if slot.required or slot.kind == "text"]
    needs_names = len(set(kinds)) < len(kinds) or ("text" in kinds and len(shown) > 1)
    return question_about(missing, shown if needs_names else [])


def question_about(slots: list[Slot], to_fill_in: list[Slot]) -> str:
    wanted = _listed([f"the {slot.label}{_hint(slot)}" for slot in slots], "and")
    how = f" Fill in this line, leaving empty what does not apply:\n\n{form(to_fill_in)}"
    return f"Please tell me {wanted}.{how if to_fill_in else ''}"


def _hint(slot: Slot) -> str:
    if slot.choices:
        return f" ({_listed([f'“{choice}”' for choice in slot.choices], 'or')})"
    return " (yes or no)" if slot.kind == "boolean" else ""


def _listed(items: list[str], last: str) -> str:
    return f" {last} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _by_shape(slots: list[Slot], text: str, given: set[str]) -> dict[str, Any]:
    ids = find_ids(slots, text)
    found = as_arguments(slots, ids)
    taken = {each.lstrip("#").lower() for own in ids.values() for each in own}
    rest = ID.sub(lambda each: "" if each[0].lstrip("#").lower() in taken else each[0], text)
    found |= _numbers(slots, rest)
    for slot in slots:
        if slot.kind == "choice" and (chosen := _choices(slot, rest, given)):
            is_shared = any(each in o.choices for o in slots if o is not slot for each in chosen)
            if not is_shared and (slot.many or len(chosen) == 1):
                found[slot.name] = chosen if slot.many else chosen[0]
        elif slot.kind == "boolean" and (senses := _senses(topics(slot.name), rest)):
            found[slot.name] = all(senses)
    return found


def _in_digits(text: str) -> str:
    for value, word in enumerate(_NUMBER_WORDS, start=2):
        text = re.sub(rf"\b{word}\b", str(value), text, flags=re.IGNORECASE)
    return text


def _number(text: str) -> int | str:
    """A decimal stays text, which keeps it exact. The expert's argument check converts it."""
    digits = text.replace(",", "")
    return digits if "." in digits else int(digits)


def _numbers(slots: list[Slot], text: str) -> dict[str, Any]:
    """Return each number that the word beside it, or its currency sign, gives to one argument."""
    found: dict[str, list[Any]] = {}
    first, *others = re.split(r"[,;.] | (?=because |since |as |which )", _in_digits(text))
    # A remark such as "it cost $200" does not say what is wanted.
    for part in [first, *(each for each in others if not mood.states(each.removeprefix("for ")))]:
        for each in () if _NO_ONE_NUMBER.search(part.lower()) else _NUMBER.finditer(part):
            kinds = ["number"] if "." in each[2] else ["number", "integer"]
            fitting = [slot for slot in slots if slot.kind in kinds]
            unit = _CURRENCIES.get(each[1]) or " ".join(part[each.end() :].split()[:1])
            takers = (
                [slot for slot in fitting if slot.is_named_by(unit)]
                or [slot for slot in fitting if each[1] and topics(slot.name) & _MONEY]
                or [slot for slot in fitting if slot.is_named_by(part[: each.start()])]
            )
            if len(takers) == 1:
                found.setdefault(takers[0].name, []).append(_number(each[2]))
    many = {slot.name for slot in slots if slot.many}
    return as_arguments(slots, {k: own for k, own in found.items() if k in many or len(own) == 1})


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
