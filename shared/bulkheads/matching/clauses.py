"""Cutting a request into the things that it asks for."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from bulkheads.matching import mood
from bulkheads.matching.ids import find_ids
from bulkheads.matching.slots import Slot
from bulkheads.matching.words import ID, shape, words

_SENTENCE = re.compile(r"(?<=[.?!;])\s+|(?<=[。？！；])|\n")
_JOINT = re.compile(
    r"((?:[,:，]|\s[-–—]+\s|—|\s(?=(?:and|but|plus|then|so|also|as well as|along with)\s))"
    r"\s*(?:(?:and|but|plus|then|so(?! far)|also|as well as|along with),?\s+)*)",
    re.IGNORECASE,
)
_NOUN_PHRASE = re.compile(r"(?:my|our|the|your|an?)\s", re.IGNORECASE)


@dataclass
class Clause:
    text: str
    before: str = ""
    after: str = ""
    """Statements around it, which ask for nothing but may hold its arguments."""
    may_write: bool = True
    asks: bool = True

    def whole(self) -> str:
        parts = [part for part in (self.before, self.text, self.after) if part]
        ended = [part if part[-1] in ".?!;" else f"{part}." for part in parts[:-1]]
        return " ".join([*ended, parts[-1]])


def split(request: str, verbs: Collection[str]) -> list[Clause]:
    """Each question or command, with the statements beside it. `verbs` can start a command."""
    clauses: list[Clause] = []
    waiting: list[str] = []
    for text, asks, may_write in _pieces(request, verbs):
        if mood.withdraws(text):
            for clause in clauses[-1:]:
                clause.may_write = False
        if mood.refuses(text):
            continue
        if asks:
            clauses.append(Clause(text, before=" ".join(waiting), may_write=may_write))
            waiting = []
        elif clauses:
            clauses[-1].after = f"{clauses[-1].after} {text}".strip()
        else:
            waiting.append(text)
    return clauses or [Clause(text, may_write=False, asks=False) for text in waiting]


def rough_split(request: str) -> list[str]:
    """The pieces between punctuation and conjunctions: quick, and enough for a shortlist."""
    pieces = [text for each in _SENTENCE.split(request) for text in _JOINT.split(each)[::2]]
    return [text for text in pieces if " " in text.strip()]


def carry_ids(clauses: list[Clause], earlier: str = "") -> Iterator[Clause]:
    """Write into "cancel it" the id that "it" stands for, unless two could be meant."""
    for clause in clauses:
        earlier = clause.before if ID.search(clause.before) else earlier
        own = {shape(each) for each in ID.findall(clause.text)}
        named = [each for each in dict.fromkeys(ID.findall(earlier)) if shape(each) not in own]
        is_clear = named and len({shape(each) for each in named}) == len(named)
        if is_clear and mood.points_back(clause.text) and not mood.is_about_rules(clause.text):
            text = clause.text.rstrip(".?!;")
            yield replace(clause, text=f"{text} ({', '.join(named)}){clause.text[len(text) :]}")
        else:
            yield clause
        said = f"{clause.text} {clause.after}"
        earlier = said if ID.search(said) else earlier


def one_each(clause: Clause, slots: list[Slot]) -> list[Clause]:
    """ "Cancel A and B" as two clauses, where the operation takes one id."""
    found = find_ids(slots, clause.text)
    for slot in slots:
        if not slot.many and len(found.get(slot.name, ())) > 1:
            ids = found[slot.name]
            spans = [each for each in ID.finditer(clause.text) if slot.spell(each[0]) in ids]
            if spans:
                head, tail = clause.text[: spans[0].start()], clause.text[spans[-1].end() :]
                return [replace(clause, text=head + each + tail) for each in ids]
    return [clause]


def _pieces(request: str, verbs: Collection[str]) -> Iterator[tuple[str, bool, bool]]:
    """Each piece, whether it asks for something, and whether that may be a write."""

    def commands(text: str) -> bool:
        return any(mood.object_of(verb, text) is not None for verb in verbs)

    for sentence in filter(words, _SENTENCE.split(request)):
        first, *rest = _JOINT.split(sentence.strip())
        texts = [first]
        for joint, text in zip(rest[::2], rest[1::2], strict=True):
            listed = _NOUN_PHRASE.match(text) and re.search("and|plus|as|with", joint)
            starts_anew = mood.asks(text) or commands(text) or mood.refuses(text)
            if starts_anew or (listed and not commands(texts[-1])):
                texts.append(text)
            else:
                texts[-1] += joint + text

        unreal = asked = False
        for text in filter(words, texts):
            is_quoted = text.lstrip()[0] in "\"“'‘>"
            may_write = not is_quoted and (not unreal or mood.insists(text))
            asked = asked or mood.asks(text) or commands(text) or text.endswith(("?", "？"))
            yield text.strip(), asked or _is_heading(text), may_write
            unreal = unreal or mood.is_unreal(text)


def _is_heading(text: str) -> bool:
    """ "Sales by month, please" asks, though it has no verb."""
    said = words(text)
    return said[-1] == "please" or (said[0] in ("also", "and", "plus") and not ID.search(text))
