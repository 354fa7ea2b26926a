"""Cutting a request into the things that it asks for."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from bulkheads.offline import commands, mood
from bulkheads.offline.words import ID, topics, words

_SENTENCE = re.compile(r"(?<=[.?!;])\s+|(?<=[。？！；])|(?<!:)\n")
_AND = r"(?:and|but|plus|then|so(?! far)|also|as well as|along with|together with)"
_JOINT = re.compile(rf"((?:[,:，—]|\s[-–&+]+\s|\s(?={_AND}\s))\s*(?:{_AND},?\s+)*)", re.IGNORECASE)
_MOST_JOINTS = 16


@dataclass
class Clause:
    text: str
    before: str = ""
    after: str = ""
    """Statements around it, which ask for nothing but may hold its arguments."""
    refused: str = ""
    """What the user has just said not to do: a pronoun may point into it."""
    asks: bool = True
    """False for a statement, and for a heading such as "weather in Oslo"."""

    def whole(self) -> str:
        return as_sentences(self.before, self.text, self.after)


@dataclass(frozen=True)
class Splitter:
    verbs: Collection[str]
    """Those that can start a command."""
    owner: Callable[[str], str | None]
    """The expert that a few words plainly ask to read from, if any."""

    def split(self, request: str) -> list[Clause]:
        """Each question or command, with the statements beside it."""
        clauses: list[Clause] = []
        waiting: list[str] = []
        refused = ""
        for text, asks in self._pieces(request):
            last = clauses[-1].text if clauses else ""
            if self._commands(last) and commands.takes_back(last, text, self.verbs):
                clauses.pop()
            elif commands.refuses(text, self.verbs):
                refused = text
            elif asks or self._is_heading(text, last):
                clauses.append(Clause(text, " ".join(waiting), refused=refused, asks=asks))
                waiting, refused = [], ""
            elif clauses:
                clauses[-1].after = as_sentences(clauses[-1].after, text)
            else:
                waiting.append(text)
        return clauses or [Clause(text, asks=False) for text in waiting]

    def _pieces(self, request: str) -> Iterator[tuple[str, bool]]:
        """Each piece, and whether it asks for something."""
        for sentence in _sentences(request):
            first, *rest = _JOINT.split(sentence, maxsplit=_MOST_JOINTS)
            texts = [first]
            for joint, text in zip(rest[::2], rest[1::2], strict=True):
                if self._starts_anew(texts, joint, text):
                    texts.append(text)
                else:
                    texts[-1] += joint + text
            asked = False
            for text in filter(words, texts):
                asked = asked or mood.asks(text) or self._commands(text) or text[-1] in "?？"
                yield text.strip(), asked

    def _starts_anew(self, earlier: list[str], joint: str, text: str) -> bool:
        last = earlier[-1]
        if _is_in_quotes(last) or (joint.strip() == ":" and self._commands(last)):
            return False
        if self._commands(text):
            # "Can I move A and cancel B?" is one question.
            carried = any(mood.is_unreal(e) or commands.refuses(e, self.verbs) for e in earlier)
            return commands.insists(text) or not carried
        if mood.asks(text) or commands.refuses(text, self.verbs):
            return True
        if self._commands(last):
            is_listed = bool(re.search("and|plus|as|with|&|[+]", joint))
            return commands.withdraws(text) or (is_listed and self._is_heading(text, last))
        if joint.strip() == "," and "or" in words(text):
            return False  # "Is it open on Friday, Saturday or Sunday?"
        return bool(self.owner(last)) and self._is_heading(text, last)

    def _is_heading(self, text: str, last: str) -> bool:
        """Whether it asks another expert for something with no verb, like "weather in Oslo"."""
        if mood.states(text) or len(words(text)) < 2 or not topics(text):
            return False
        if self._commands(last) and not topics(ID.sub("", text)) - topics(last):
            return False  # "Cancel my booking. Booking B12."
        return self.owner(text) not in (None, self.owner(last))

    def _commands(self, text: str) -> bool:
        return any(commands.object_of(verb, text) is not None for verb in self.verbs)


def as_sentences(*texts: str) -> str:
    parts = [text for text in texts if text]
    ended = [part if part[-1] in ".?!;" else f"{part}." for part in parts[:-1]]
    return " ".join([*ended, parts[-1]])


def _sentences(request: str) -> list[str]:
    found: list[str] = []
    for text in filter(None, map(str.strip, _SENTENCE.split(request))):
        if found and _is_in_quotes(found[-1]):
            found[-1] += f" {text}"
        else:
            found.append(text)
    return found


def _is_in_quotes(text: str) -> bool:
    return len(re.findall(r'(?<!\w)["“]', text)) > len(re.findall(r'(?<=\S)["”](?!\w)', text))
