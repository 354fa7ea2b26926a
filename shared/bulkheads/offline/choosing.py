"""Which operation a clause asks for, if any."""

from bulkheads.offline import commands
from bulkheads.offline.clauses import Clause
from bulkheads.offline.ids import find_ids
from bulkheads.offline.index import Index, Target, subjects
from bulkheads.offline.words import stem, topics, words

_KNOWN_ENOUGH = 1 / 2
"""The share of a clause's subjects that some card must mention."""
_LIKE_ENOUGH = 0.08
_PLAINLY_LIKE = 0.14
_NEARLY_THE_SAME = 0.6


def pick(clause: Clause, index: Index, *, is_ours: bool = False) -> Target | None:
    """`is_ours` says that a planner has chosen the expert already, so any likeness will do."""
    context = f"{clause.before} {clause.after}"
    scores = index.scores(clause.text, context)
    if write := _write(clause, scores):
        return write

    # A write's examples show whose business the clause is, though they cannot choose the write.
    scores |= {target: 0.6 * score for target, score in scores.items() if target.writes}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None:
        return None
    about = subjects(clause.text) or subjects(context)
    known = len(about & index.topics) / max(len(about), 1)
    enough = _LIKE_ENOUGH if known >= _KNOWN_ENOUGH else _PLAINLY_LIKE if known else 1
    if is_ours or scores[best] >= (enough if about else _NEARLY_THE_SAME):
        return _read(clause, best, scores)
    return None


def look_up(clause: Clause, target: Target, index: Index) -> Target | None:
    """Another expert's read for an id that `target` has no use for: "can I still cancel B12?"."""
    named = {each for each in subjects(clause.whole()) if each.startswith("id:")} - target.topics
    # A bare number is too often a year or an amount.
    named = {each for each in named if not each.endswith("9")}
    if not named or target.writes:
        return None
    scores = index.scores(clause.whole())
    reads = [
        each
        for each in scores
        if each.expert != target.expert and not each.writes and named & each.topics
        if find_ids(each.slots, clause.whole())
    ]
    return max(reads, key=scores.__getitem__, default=None)


def owner(text: str, index: Index) -> str | None:
    """The expert that a few words plainly ask to read from."""
    scores = index.scores(text)
    about = subjects(text)
    reads = [target for target in scores if not target.writes and about & target.topics]
    best = max(reads, key=scores.__getitem__, default=None)
    return best.expert if best and scores[best] >= _PLAINLY_LIKE else None


def _write(clause: Clause, scores: dict[Target, float]) -> Target | None:
    """Of the writes whose own verb is asked for, the one that its object fits best."""
    fits: dict[Target, tuple[bool, float]] = {}
    for target, score in scores.items():
        if not (target.operation and target.writes):
            continue
        for verb in target.operation.verbs:
            said = commands.object_of(verb, clause.text)
            if said is None:
                continue
            near = topics(" ".join(said[:5])) - topics(verb) - {"0"}
            has_id = bool(find_ids([s for s in target.slots if s.examples], clause.whole()))
            is_sure = bool(near & target.topics) or (has_id and ("0" in said[:6] or not near))
            # "Cancel my trip" names nothing on the card. That is safe while there is more to ask.
            will_ask = not has_id and any(s.required and s.kind == "id" for s in target.slots)
            is_mine = not near or said[0] in ("my", "the", "these", "this", "it", "them", "what")
            # "Change my password" is not, where "change" could mean several things.
            is_shared = sum(verb in t.operation.verbs for t in scores if t.operation) > 1
            if is_sure or (will_ask and is_mine and not is_shared):
                fits[target] = (is_sure, score + 0.2 * _named(target, verb, said))
    return max(fits, key=fits.__getitem__, default=None)


def _named(target: Target, verb: str, said: list[str]) -> float:
    """The share of the operation's name that was said."""
    assert target.operation is not None
    name = topics(target.operation.name)
    return len(name & {stem(word) for word in [*words(verb), *said]}) / max(len(name), 1)


def _read(clause: Clause, best: Target, scores: dict[Target, float]) -> Target:
    """The expert's likeliest read, or the expert as a whole if none stands out."""
    own = [target for target in scores if target.expert == best.expert]
    reads = [target for target in own if target.operation and not target.writes]

    def fit(target: Target) -> float:
        found = find_ids(target.slots, clause.whole())
        needed = [slot for slot in target.slots if slot.required and slot.kind in ("id", "text")]
        if any(slot.name not in found for slot in needed):
            return 0.7 * scores[target]
        return scores[target] + (0.25 if found else 0)

    read = max(reads, key=fit, default=None)
    is_about_it = read and (subjects(clause.whole()) & read.topics or fit(read) >= 0.25)
    if read and is_about_it and fit(read) >= 0.5 * scores[best]:
        return read
    searches = [each for each in reads if any(slot.kind == "prose" for slot in each.slots)]
    return max(searches, key=fit) if searches else next(t for t in own if t.operation is None)
