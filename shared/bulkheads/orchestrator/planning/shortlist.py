"""Which operations a request is likely to need, judged by the words that they share.

The planner is shown the signatures of the likeliest operations only. A miss is not fatal, since
the planner can ask for the rest of an expert's signatures.
"""

import math
import re
from collections import Counter
from functools import lru_cache

from bulkheads.contract import Card, Operation

_MAX_CHARS = 20_000
_MAX_CLAUSES = 16
_CLAUSE_END = re.compile(r"[.?!;,]\s|[。？！；，\n]|\s(?:and|but|then|also)\s", re.IGNORECASE)
# Chinese and Japanese have no spaces, so each pair of their characters counts as a word.
_WORD = re.compile(r"(?=([\u3040-\u9fff]{2}))|([^\W_\u3040-\u9fff]+)")


def rank(request: str, cards: list[Card]) -> list[tuple[str, str]]:
    """Return every (expert, operation), the likeliest first.

    Each clause's best operation comes before any clause's second best. Where the words decide
    nothing, as when the request is in another language than the cards, the experts take turns.
    """
    return list(_scores(request, cards))


def choose(
    request: str, cards: list[Card], most: int, before: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Return the operations to show, the likeliest first.

    A conversation keeps its list while that has what the request needs, so its prompt stays cached.
    """
    scores = _scores(request, cards)
    before = [key for key in before if key in scores][:most]
    needed = [key for key in list(scores)[: 2 * len(_clauses(request))] if scores[key]]
    if len(before) == most and set(needed) <= set(before):
        return before
    return list(dict.fromkeys([*needed, *before[: most // 2], *scores]))[:most]


def _scores(request: str, cards: list[Card]) -> dict[tuple[str, str], float]:
    listed = [(place, card, each) for card in cards for place, each in enumerate(card.operations)]
    listed.sort(key=lambda entry: entry[0])
    own = {(card.name, each.name): _card_terms(_text_of(each)) for _, card, each in listed}
    experts = {
        card.name: _card_terms(" ".join([card.name, card.description, *card.examples]))
        for card in cards
    }
    holders = Counter(term for terms in own.values() for term in terms)

    def overlap(asked: frozenset[str], terms: frozenset[str]) -> float:
        """A term that few operations have counts for more, and a long text for a little less."""
        rarity = math.fsum(math.log(1 + len(own) / (holders[term] or 1)) for term in asked & terms)
        return rarity / math.log(10 + len(terms))

    best = dict.fromkeys(own, (0.0, 0.0))
    for asked in map(_terms, _clauses(request)):
        of_expert = {name: overlap(asked, terms) for name, terms in experts.items()}
        scores = {key: overlap(asked, own[key]) + 0.3 * of_expert[key[0]] for key in own}
        top = max(scores.values(), default=0) or 1
        best = {key: max(best[key], (score / top, score)) for key, score in scores.items()}
    return {key: best[key][1] for key in sorted(best, key=best.__getitem__, reverse=True)}


def _clauses(request: str) -> list[str]:
    """Split at punctuation and conjunctions. A single word, such as "Hello", is no clause."""
    request = request[:_MAX_CHARS]
    pieces = _CLAUSE_END.split(request, maxsplit=_MAX_CLAUSES - 1)
    return [piece for piece in pieces if len(_WORD.findall(piece)) > 1] or [request]


def _text_of(operation: Operation) -> str:
    return " ".join([operation.name, operation.description, *operation.verbs, *operation.examples])


def _terms(text: str) -> frozenset[str]:
    """Each word and its first five letters, a crude stem. Ids of one form share a term."""
    words = {pair or word for pair, word in _WORD.findall(re.sub(r"\d+", "0", text.lower()))}
    return frozenset(words | {f"{word.removesuffix('s')[:5]}-" for word in words})


_card_terms = lru_cache(maxsize=4096)(_terms)
