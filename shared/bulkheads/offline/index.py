"""How much a clause is like each operation: TF-IDF over the cards' own words."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from bulkheads.contract import Card, Operation
from bulkheads.offline import mood
from bulkheads.offline.slots import Slot, slots_of
from bulkheads.offline.words import FUNCTION_WORDS, ID, shape, stem, topics

Vector = dict[str, float]

_PARTICULAR = {"0", "i", "me", "my", "mine", "we", "us", "our", "much", "many"}
"""Words that tie a question to one case or to a count. "0" stands for an id."""


@dataclass(frozen=True, eq=False)
class Target:
    """An operation, or with none, an expert as a whole."""

    expert: str
    operation: Operation | None
    slots: list[Slot]
    topics: set[str]
    """The stems and the shapes of id that its texts hold."""

    @property
    def writes(self) -> bool:
        return self.operation is not None and self.operation.kind == "write"


def subjects(text: str) -> set[str]:
    """What a text is about: its topics, and the kinds of id in it."""
    named = {f"id:{shape(each)}" for each in ID.findall(text)}
    return named | {topic for topic in topics(ID.sub(" ", text)) if not topic.isdigit()}


def features(text: str, actions: set[str]) -> Vector:
    """Weigh its subjects, its small words and its kind of question. `actions` are writes' stems."""
    said, about = mood.spaced(text).split(), subjects(text)
    # Small words tell "can I cancel" from "did I cancel".
    vector = {f"~{word}": 0.35 for word in said if word in FUNCTION_WORDS}
    vector |= {each: 1.6 if each.startswith("id:") else 1.0 for each in about}
    if mood.is_about_totals(text):
        vector["?totals"] = 1.2
    # "Who handles a change?" names a write, but is about nobody's change.
    is_nobodys = about & actions and not _PARTICULAR & set(said) and "?totals" not in vector
    if mood.is_about_rules(text) or (is_nobodys and (mood.asks(text) or len(said) <= 4)):
        vector["?rules"] = 1.6
    return vector


class Index:
    def __init__(self, cards: list[Card]) -> None:
        texts = dict(pair for card in cards for pair in _targets(card))
        self.targets = list(texts)
        self.verbs = {
            verb
            for card in cards
            for operation in card.operations
            if operation.kind == "write"
            for verb in operation.verbs
        }
        self._actions = {stem(verb.lower()) for verb in self.verbs}
        self.topics: set[str] = set().union(*(target.topics for target in self.targets))

        vectors = {
            target: [features(text, self._actions) for text in own] for target, own in texts.items()
        }
        holders = Counter(name for own in vectors.values() for name in set().union(*own))
        self._rarity = {name: 1 / (1 + 0.4 * math.log(count)) for name, count in holders.items()}

        # A row is one text of a target, or all of them together.
        self._rows: list[tuple[Target, bool]] = []
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for target, own in vectors.items():
            together: Vector = defaultdict(float)
            for vector in own:
                self._add(target, vector, is_whole=False)
                for name, weight in vector.items():
                    together[name] = math.hypot(together[name], weight)
            self._add(target, together, is_whole=True)

    def scores(self, text: str, context: str = "") -> dict[Target, float]:
        """From 0 to 1: the likeness to a target's nearest text and to all of them, averaged."""
        query = dict.fromkeys(subjects(context), 0.4) | features(text, self._actions)
        cosines: dict[int, float] = defaultdict(float)
        for name, weight in self._unit(query).items():
            for row, other in self._postings.get(name, ()):
                cosines[row] += weight * other
        nearest = dict.fromkeys(self.targets, 0.0)
        whole = nearest.copy()
        for row, cosine in cosines.items():
            target, is_whole = self._rows[row]
            if is_whole:
                whole[target] = cosine
            elif cosine > nearest[target]:
                nearest[target] = cosine
        return {target: (nearest[target] + whole[target]) / 2 for target in self.targets}

    def _add(self, target: Target, vector: Vector, *, is_whole: bool) -> None:
        for name, weight in self._unit(vector).items():
            self._postings[name].append((len(self._rows), weight))
        self._rows.append((target, is_whole))

    def _unit(self, vector: Vector) -> Vector:
        weighted = {name: weight * self._rarity.get(name, 1) for name, weight in vector.items()}
        length = math.hypot(*weighted.values())
        return {name: weight / length for name, weight in weighted.items()}


def index_of(cards: list[Card]) -> Index:
    """Cached by content, since each request brings its own copies of the cards."""
    return _build(tuple(card.model_dump_json() for card in cards))


@lru_cache(maxsize=32)
def _build(cards: tuple[str, ...]) -> Index:
    return Index([Card.model_validate_json(card) for card in cards])


def _targets(card: Card) -> Iterator[tuple[Target, list[str]]]:
    def target(
        operation: Operation | None, slots: list[Slot], texts: list[str]
    ) -> tuple[Target, list[str]]:
        return Target(card.name, operation, slots, set().union(*map(subjects, texts))), texts

    for operation in card.operations:
        slots = slots_of(operation)
        terms = [operation.name, *operation.verbs]
        for slot in slots:
            terms += [*map(str, slot.choices), *slot.examples[:1]]
            terms += [slot.name] if slot.kind == "text" else []
        texts = [" ".join(terms), _purpose(operation.description), *operation.examples]
        yield target(operation, slots, texts)
    yield target(None, [], [f"{card.name} {_purpose(card.description)}", *card.examples])


def _purpose(description: str) -> str:
    """Without "Not for flights", which would attract the very requests that it turns away."""
    return re.sub(r"(?i)\b(?:not|no|never|cannot)\b[^.;]*", "", description)
