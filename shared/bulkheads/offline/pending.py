"""Messages about work that is under way: how it is doing, and stopping it."""

import re
from collections import Counter

from bulkheads.contract import Card
from bulkheads.offline import commands
from bulkheads.offline.words import FUNCTION_WORDS, ID, plain, stem
from bulkheads.orchestrator.conversation.events import Listed, Noted
from bulkheads.orchestrator.planning.schema import Plan
from bulkheads.orchestrator.run import Run

_STOP = ("cancel", "stop", "withdraw", "abort")
_KINDS = "job request"
_STATES = "coming along news update progress status ready finished approved running pending"
_ASKS = re.compile(
    r"\bhow (?:is|are|far)\b|\bany (?:news|updates?)\b|\b(?:progress|status)\b"
    r"|^\W*(?:is|are|has|have|was|what is)\b.*\b(?:done|ready|finished|approved|running|pending)\b"
)


def about_pending(run: Run, cards: list[Card]) -> Plan | None:
    """The plan for a message that is only about such work. What it says goes into the notes."""
    turn = run.turn
    text, under_way = turn.asked.text, turn.all(Listed)
    news = [note for note in turn.all(Noted) if note.topic == "news"]
    if ID.search(text) or not (under_way or news):
        return None
    # "My order" is for an expert, even while a request about an order waits.
    named_by = Counter(word for card in cards for op in card.operations for word in _stems(op.name))
    common = {word for word, operations in named_by.items() if operations > 1}
    objects = (commands.object_of(verb, text) for verb in _STOP)
    if (named := next((each for each in objects if each is not None), None)) is not None:
        words = _stems(" ".join(named))
        meant = [
            work
            for work in ([] if turn.standing else under_way)
            if (_names(words, work.what, common) if words else work.is_here)
        ]
        if len(meant) > 1:
            _list(run, meant)
            return Plan(reply="I cannot tell which to stop. Name it, or use your list of them.")
        return Plan(cancel=[meant[0].name]) if meant else None
    words = _stems(text)
    known = [*(work.what for work in under_way), *(note.text for note in news)]
    if _ASKS.search(plain(text)) and (not words or any(_names(words, k, common) for k in known)):
        _list(run, under_way)
        return Plan()
    return None


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"[a-z]+", plain(text))) - FUNCTION_WORDS
    return set(map(stem, words)) - set(map(stem, _STATES.split()))


def _names(words: set[str], what: str, common: set[str]) -> bool:
    return words <= _stems(f"{what} {_KINDS}") and not words <= common - _stems(_KINDS)


def _list(run: Run, works: list[Listed]) -> None:
    for each in works:
        text = f"This is still pending: {each.what} {each.progress}".strip()
        run.add(Noted(text=text, expert=each.expert), each.expert)
