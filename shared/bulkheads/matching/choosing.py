"""Which operation a clause asks for, if any."""

from bulkheads.matching import mood
from bulkheads.matching.clauses import Clause
from bulkheads.matching.ids import find_ids
from bulkheads.matching.index import Index, Target, subjects
from bulkheads.matching.words import ID, stem, topics, words

_LIKE_ENOUGH = 0.16
_KNOWN_ENOUGH = 0.34
"""The share of a clause's subjects that an expert's card must mention, unless it is very like."""
_VERY_LIKE = 0.3


def pick(clause: Clause, index: Index, *, is_ours: bool = False) -> Target | None:
    """`is_ours` says that a planner has chosen the expert already, so any likeness will do."""
    context = f"{clause.before} {clause.after}"
    scores = index.scores(clause.text, context)
    if clause.may_write and (write := _write(clause, scores)):
        return write

    # A write's examples show whose business the clause is, though they cannot choose the write.
    about_rules = mood.is_about_rules(clause.text)
    for target in scores:
        if target.writes:
            scores[target] *= 0.5 if about_rules else 0.8
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None:
        return None
    about = subjects(clause.text) or subjects(context)
    known = len(about & index.topics[best.expert]) / max(len(about), 1)
    covered = scores[best] >= _LIKE_ENOUGH and known >= _KNOWN_ENOUGH
    if not (is_ours or covered or (known and scores[best] >= _VERY_LIKE)):
        return None
    return _read(clause, best, scores)


def _write(clause: Clause, scores: dict[Target, float]) -> Target | None:
    """Of the writes whose own verb is asked for, the one that its object fits best."""
    fits: dict[Target, tuple[bool, float]] = {}
    for target, score in scores.items():
        if not (target.operation and target.writes):
            continue
        for verb in target.operation.verbs:
            said = mood.object_of(verb, clause.text)
            if said is None:
                continue
            near = topics(" ".join(said[:5])) - topics(verb)
            has_id = bool(find_ids([s for s in target.slots if s.examples], clause.whole()))
            # "Return my lamp" names nothing on the card. That is safe while there is more to ask.
            will_ask = any(slot.required and slot.kind == "id" for slot in target.slots)
            is_vague = not near or (said[0] in ("my", "the", "these", "this") and will_ask)
            is_own = stem(words(verb)[0]) in topics(target.operation.name) or " " in verb
            is_named = bool(near & target.topics)
            if is_named or (has_id and "0" in said[:6]) or (is_vague and (is_own or has_id)):
                fits[target] = (is_named or has_id, score + 0.2 * _named(target, said))
    if len(fits) > 1 and not any(sure for sure, _ in fits.values()):
        return None  # "Change my password", where several things can be changed
    return max(fits, key=fits.__getitem__, default=None)


def _named(target: Target, said: list[str]) -> float:
    """The share of the nouns in an operation's name that were said."""
    assert target.operation is not None
    nouns = topics(target.operation.name.partition("_")[2])
    return len(nouns & topics(" ".join(said))) / max(len(nouns), 1)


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
    about = subjects(clause.whole())
    if read and about & read.topics and fit(read) >= 0.5 * scores[best]:
        return read
    if read and ID.search(clause.text) and find_ids(read.slots, clause.text):
        return read
    searches = [each for each in reads if any(slot.kind == "prose" for slot in each.slots)]
    return max(searches, key=fit) if searches else own[-1]
