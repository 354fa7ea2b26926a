"""An operation's arguments, read from its JSON schema as things to listen for."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from bulkheads.contract import Operation
from bulkheads.contract.schema import Schema
from bulkheads.offline.words import ID, listed_parts, look, plain, shape, stem, topics, words

Kind = Literal["choice", "id", "number", "integer", "boolean", "prose", "text", "other"]

_ID_NAME = re.compile(r"(?:^|_)(?:id|number|code|ref|reference|email)s?$")
_PROSE_NAME = re.compile(r"(?:^|_)(?:q|query|question|text|message|search|topic|prompt|request)$")


@dataclass
class Slot:
    name: str
    kind: Kind
    """`prose` takes a whole clause, `text` a few words of it."""
    required: bool
    many: bool = False
    choices: list[Any] = field(default_factory=list)
    phrases: dict[str, Any] = field(default_factory=dict)
    """The ways to say each choice: its own words, and those that the examples teach."""
    examples: list[str] = field(default_factory=list)
    pattern: str | None = None
    nouns: set[str] = field(default_factory=set)
    """What comes before it in the examples: "room", for a `booking_id`."""
    leads: set[str] = field(default_factory=set)
    """Words that its examples let come before its value: "in", for "weather in Oslo"."""
    looks: str | None = None
    """How its part is written, where an example lists all of the operation's texts."""

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")

    def is_named_by(self, text: str) -> bool:
        """Whether the text ends in a word of its name, as "for booking" does for `booking_id`."""
        said = [word for word in words(text[-40:]) if word not in ("id", "number", "no", "is")]
        return bool(said) and stem(said[-1]) in topics(self.name) | self.nouns

    def spell(self, identifier: str) -> str | None:
        """The id as the operation writes it, or None if it is of another shape."""
        bare = identifier.lstrip("#")
        spellings = [identifier, bare, f"#{bare}", bare.upper(), f"#{bare.upper()}"]
        for example in self.examples:
            if shape(example) == shape(identifier):
                cased = bare.upper() if example.isupper() else bare
                spellings.insert(0, f"#{cased}" if example.startswith("#") else cased)
                break
        else:
            if not self.pattern:
                return None
        return next((each for each in spellings if self._allows(each)), None)

    def _allows(self, value: str) -> bool:
        try:
            return bool(re.search(self.pattern or "", value))
        except re.error:  # pydantic's dialect is not Python's; the expert checks it anyway
            return True


def slots_of(operation: Operation) -> list[Slot]:
    schema = Schema(operation.parameters)
    slots = [_slot(name, own, name in schema.required) for name, own in schema.fields().items()]
    is_search = operation.kind == "read" and sum(slot.kind == "prose" for slot in slots) == 1
    for slot in slots:
        if operation.kind == "read":
            slot.leads = set(re.findall(r"\b([a-z]+) [A-Z][a-z]", "\n".join(operation.examples)))
        if slot.kind == "prose" and not is_search:  # "Post a notice" is not the notice's text
            slot.kind = "text"
    _learn_ids(slots, operation.examples)
    examples = {f"new_{slot.name}": slot.examples for slot in slots}
    for slot in slots:
        slot.examples = slot.examples or examples.get(slot.name, [])
    _learn_phrases(slots, operation.examples)
    texts = [slot for slot in slots if slot.kind == "text" and slot.required and not slot.many]
    for parts in map(listed_parts, operation.examples):
        if len(set(map(look, parts))) == len(parts) == len(texts) > 1:  # no two look alike
            for slot, part in zip(texts, parts, strict=True):
                slot.looks = look(part)
                slot.leads |= {*operation.verbs, *words(" ".join(operation.examples))}
    return slots


def _slot(name: str, own: Schema, required: bool) -> Slot:
    """Read an optional argument as its type, and a list as its items."""
    outer = next((each for each in own.options() if each.get("type") != "null"), own)
    many = outer.get("type") == "array"
    inner = outer.item().options()[0] if many else outer
    schema, choices = own | outer | inner, inner.choices
    given = [each if isinstance(each, list) else [each] for each in schema.get("examples", ())]
    examples = [str(each) for group in given for each in group if ID.fullmatch(str(each))]
    if schema.get("format") == "date":
        examples.append("2030-01-31")
    pattern = schema.get("pattern")

    kind: Kind = "other"
    if choices:
        kind = "choice"
    elif schema.get("type") in ("number", "integer", "boolean"):
        kind, examples = schema["type"], []
    elif schema.get("type") == "string":
        is_id = examples or _ID_NAME.search(name) or (pattern and re.search(r"\\d|0-9", pattern))
        kind = "id" if is_id else "prose" if _PROSE_NAME.search(name) else "text"
    return Slot(name, kind, required, many, choices, examples=examples, pattern=pattern)


def _learn_phrases(slots: list[Slot], examples: list[str]) -> None:
    """The example "Cancel it, I am sick (illness)" teaches that "sick" means that choice."""
    taught = re.findall(r"((?:not )?\w+) \(([^()]+)\)", plain("\n".join(examples)))
    for slot in slots:
        own = {plain(str(choice)): choice for choice in slot.choices}
        slot.phrases = own | {phrase: own[meant] for phrase, meant in taught if meant in own}


def _learn_ids(slots: list[Slot], examples: list[str]) -> None:
    """Give the ids in an operation's examples to the arguments whose schema shows none."""
    for example in examples:
        for found in ID.finditer(example):
            blank = [slot for slot in slots if slot.kind in ("id", "text") and not slot.examples]
            named = [slot for slot in slots if slot.is_named_by(example[: found.start()])]
            takers = [slot for slot in named if slot in blank]
            if not any(slot.spell(found[0]) for slot in slots):
                takers += [
                    slot
                    for slot in named + slots
                    if slot.kind == "id" and not slot.pattern and (slot in named or slot in blank)
                ]
                if len(slots) == 1 and not found[0].isdigit():
                    takers += blank
            if takers:
                takers[0].kind = "id"
                takers[0].examples.append(found[0])
                takers[0].nouns |= topics(" ".join(example[: found.start()].split()[1:][-1:]))
