"""The figures in a text, and whether a rewording has moved them."""

import re
from collections import Counter, defaultdict

TOKEN = re.compile(r"[-$€£¥]*\w+(?:[-+.,:/]\w+)*%?|\S")
"""A word, a sign, or one whole amount, time or id."""
_CLAUSE_END = re.compile(r"[\n;]|[.,!?]\s|\band\b")
_LONG_WORD = 5


def is_figure(token: str) -> bool:
    return re.search(r"\d", token) is not None


def figures_in(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if is_figure(token)]


def are_reordered(old: str, new: str) -> bool:
    """Whether the figures that both texts hold come in another order."""
    before, after = figures_in(old), figures_in(new)
    had, has = Counter(before), Counter(after)
    return [f for f in before if had[f] == has[f]] != [f for f in after if had[f] == has[f]]


def are_relabelled(old: str, new: str) -> bool:
    """Whether words that stood beside some figures now stand beside others.

    One short word is not enough, since a harmless rewording moves words such as "you" and "on".
    """
    shared = set(figures_in(old)) & set(figures_in(new))
    before, after = _labels(old, shared), _labels(new, shared)
    moved = [word for word in before.keys() & after.keys() if not before[word] & after[word]]
    origins = {frozenset(before[word]) for word in moved}
    return len(origins) > 1 or any(len(word) >= _LONG_WORD for word in moved)


def _labels(text: str, wanted: set[str]) -> dict[str, set[str]]:
    """For each word, the wanted figures that share a clause with it."""
    labels: dict[str, set[str]] = defaultdict(set)
    for clause in _CLAUSE_END.split(text):
        tokens = set(TOKEN.findall(clause))
        figures = wanted & tokens
        for word in filter(str.isalpha, tokens) if figures else ():
            labels[word.lower()] |= figures
    return labels
