"""The figures in a text, and whether a rewording has moved them."""

import re
from collections import Counter, defaultdict

TOKEN = re.compile(r"[-$€£¥]*\w+(?:[-+.,:/]\w+)*%?|\S")
"""A word, a sign, or one whole amount, time or id."""
_CLAUSE_END = re.compile(r"[\n;]|[.,!?]\s|\band\b")
_LINE_END = re.compile(r"\n")
_LONG_WORD = 5


def is_figure(token: str) -> bool:
    return re.search(r"\d", token) is not None


def figures_in(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text) if is_figure(token)]


def are_reordered(old: str, new: str) -> bool:
    """Whether figures of one form, such as two amounts, come in another order."""
    before, after = figures_in(old), figures_in(new)
    had, has = Counter(before), Counter(after)
    orders = [sorted((f for f in each if had[f] == has[f]), key=_form) for each in (before, after)]
    return orders[0] != orders[1]


def are_relabelled(old: str, new: str) -> bool:
    """Whether a word has left its figures, and stands beside another figure of their form."""
    had, has = Counter(figures_in(old)), Counter(figures_in(new))
    unique = {figure for figure in had if had[figure] == has[figure] == 1}
    for ends in (_LINE_END, _CLAUSE_END):
        before, after = (_labels(ends.split(text), unique) for text in (old, new))
        moved = [
            word
            for word in before.keys() & after.keys()
            if not before[word] & after[word]
            and set(map(_form, before[word])) & set(map(_form, after[word]))
        ]
        # A harmless rewording may move one short word, such as "you" or "on".
        origins = {frozenset(before[word]) for word in moved}
        if len(origins) > 1 or any(len(word) >= _LONG_WORD for word in moved):
            return True
    return False


def _form(figure: str) -> str:
    """It is the same for figures that a reader could take for each other."""
    return re.sub(r"[\w,.]+", lambda run: "a" if re.search(r"[^\d,.]", run[0]) else "0", figure)


def _labels(passages: list[str], wanted: set[str]) -> dict[str, set[str]]:
    """For each word, the wanted figures that share a passage with it."""
    labels: dict[str, set[str]] = defaultdict(set)
    for passage in passages:
        tokens = set(TOKEN.findall(passage))
        figures = wanted & tokens
        for word in filter(str.isalpha, tokens) if figures else ():
            labels[word.lower()] |= figures
    return labels
