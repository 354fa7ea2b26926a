"""Matching a request to experts' cards with no model.

A request is cut into clauses (`clauses`), each clause is compared with the cards' own words
(`index`), an operation is chosen (`choosing`), and its arguments are filled in (`arguments`).
The matcher knows a little English and no domain: every subject word comes from the cards.
"""

from dataclasses import dataclass, replace
from typing import Any

from bulkheads.contract import Card, Question
from bulkheads.offline import commands, mood
from bulkheads.offline.arguments import free_text, question_about, question_for, recognise
from bulkheads.offline.choosing import look_up, owner, pick
from bulkheads.offline.clauses import Clause, Splitter, as_sentences
from bulkheads.offline.index import Index, Target, index_of
from bulkheads.offline.labels import labelled
from bulkheads.offline.picking import Offer, picked
from bulkheads.offline.references import carry_ids, one_each
from bulkheads.offline.replies import answers, asked_about, own_offer
from bulkheads.offline.words import ID, topics, words

_LONGEST = 4000
"""Characters of a request that are read, which bounds the work on the event loop."""


@dataclass(frozen=True)
class Match:
    expert: str
    clause: str
    """The words that asked for it, complete without the rest of the request."""
    operation: str | None
    """None when the expert is clear, but which of its operations is not."""
    arguments: dict[str, Any]
    question: str | None
    """What to ask the user, when a required argument was not recognised."""


def match(request: str, cards: list[Card]) -> list[Match]:
    """What each clause of a request asks for; nothing for small talk or what no card covers."""
    return _matches(request, index_of(cards))


def leaves_out(request: str, cards: list[Card]) -> bool:
    """Whether the request asks for something that no card covers."""
    index = index_of(cards)
    clauses = _clauses(request[:_LONGEST], index)
    return any(clause.asks and pick(clause, index) is None for clause in clauses)


def choose(instruction: str, card: Card) -> Match:
    """The operation for an instruction that is known to be for this expert."""
    index = index_of([card])
    found = _matches(instruction, index) or _matches(instruction, index, is_ours=True)
    unclear = Match(card.name, instruction, None, {}, None)
    return next((each for each in found if each.operation), unclear)


def carry_on(
    reply: str, question: Question, card: Card, offer: Offer | None = None
) -> Match | None:
    """The operation that was asked about, with the reply filled in; None if it is no answer.

    A reply that picks none of the choices on offer adds nothing, so the question comes again.
    """
    index = index_of([card])
    reply = reply[:_LONGEST]
    operation = card.operation(question.operation)
    if operation is None:
        named = " ".join(dict.fromkeys(ID.findall(question.request)))
        found = _matches(reply, index, earlier=named)
        return found[0] if len(found) == 1 and found[0].operation else None

    target = next(
        each for each in index.targets if each.operation and each.operation.name == operation.name
    )
    offer = offer or own_offer(target.slots, question)
    given = topics(operation.name)
    value = picked(offer, reply, given | topics(" ".join(operation.verbs))) if offer else None
    chosen = {offer.slot.name: value} if offer and value is not None else {}
    if chosen and not mood.enquires(reply):
        return _answered(target, reply, question.arguments | chosen)

    asked = asked_about(target.slots, question)
    wanted = {slot.kind for slot in asked}
    remarks = labelled(target.slots, reply)[0]  # a value may hold any words
    if "boolean" not in wanted and (
        commands.withdraws(remarks) or commands.refuses(remarks, index.verbs)
    ):
        return None
    if "prose" not in wanted and _asks_for_more(remarks, target, index):
        return None
    if "other" in words(remarks) and (anew := _matches(reply, index)):  # "Cancel my other one"
        return anew[0] if anew[0].operation == operation.name else None
    added = answers(target.slots, reply, question, given)
    if offer and not offer.holds(added.get(offer.slot.name)):
        added = chosen
    if added or (offer and not mood.thanks(reply)):
        return _answered(target, reply, question.arguments | added)
    is_an_attempt = "text" in wanted or remarks != reply or any(map(str.isdigit, reply))
    is_a_reason = "choice" in wanted and mood.states(reply)
    if not asked or mood.thanks(reply) or not (is_an_attempt or is_a_reason):
        return None
    # The line to fill in takes any value, so the user can always get past this question.
    shown = [s for s in target.slots if s in asked or s.kind == "text"]
    shown = [s for s in shown if s.name not in question.arguments]
    again = question_about(asked, [] if len(shown) == 1 and shown[0].choices else shown)
    return Match(target.expert, reply, operation.name, question.arguments, again)


def _answered(target: Target, reply: str, arguments: dict[str, Any]) -> Match:
    assert target.operation is not None
    question = question_for(target.slots, arguments)
    return Match(target.expert, reply, target.operation.name, arguments, question)


def _matches(
    request: str, index: Index, *, is_ours: bool = False, earlier: str = ""
) -> list[Match]:
    found: list[Match] = []
    for clause in carry_ids(_clauses(request[:_LONGEST], index), earlier):
        target = pick(clause, index, is_ours=is_ours)
        if target is None:
            continue
        for taker in filter(None, (look_up(clause, target, index), target)):
            for each in (_fill(taker, one) for one in one_each(clause, taker.slots)):
                if found and _continues(each, found[-1]):
                    found[-1] = _joined(found[-1], each, taker)
                elif not any(_repeats(each, other) for other in found):
                    found.append(each)
    return found


def _clauses(request: str, index: Index) -> list[Clause]:
    return Splitter(index.verbs, lambda text: owner(text, index)).split(request)


def _fill(target: Target, clause: Clause) -> Match:
    whole = clause.whole()
    if target.operation is None:
        return Match(target.expert, whole, None, {}, None)
    given = topics(target.operation.name)
    # A full stop in a value, as in "city: St. Louis", ends the clause but not the value.
    is_labelled = bool(labelled(target.slots, clause.text)[1])
    text = as_sentences(clause.text, clause.after) if is_labelled else clause.text
    arguments = recognise(target.slots, text, given)
    for context in ("" if is_labelled else clause.after, clause.before):
        slots = [slot for slot in target.slots if slot.kind not in ("number", "integer")]
        if context is clause.before and target.writes:  # only by a pronoun, so carried in
            slots = [slot for slot in slots if slot.kind != "id"]
        arguments = recognise(slots, context, given) | arguments
    arguments = free_text(target.slots, clause.text, whole) | arguments
    question = question_for(target.slots, arguments)
    return Match(target.expert, whole, target.operation.name, arguments, question)


def _continues(one: Match, earlier: Match) -> bool:
    """Whether both are halves of one request, as in "Book a room and book it for two nights"."""
    same = (one.expert, one.operation) == (earlier.expert, earlier.operation)
    agree = one.arguments | earlier.arguments == earlier.arguments | one.arguments
    return same and agree and bool(one.question and earlier.question)


def _joined(earlier: Match, one: Match, target: Target) -> Match:
    arguments = earlier.arguments | one.arguments
    clause, question = f"{earlier.clause} {one.clause}", question_for(target.slots, arguments)
    return replace(earlier, clause=clause, arguments=arguments, question=question)


def _repeats(one: Match, other: Match) -> bool:
    """Whether it adds nothing to an earlier match, as in "Where is X? Has it left?"."""
    if one.expert != other.expert:
        return False
    if one.operation is None:  # an expert that shows no operations must get each of its clauses
        return other.operation is not None
    return replace(one, clause="") == replace(other, clause="")


def _asks_for_more(reply: str, target: Target, index: Index) -> bool:
    """Whether the reply holds a request other than the one that is waiting for it."""
    return any(
        clause.asks and pick(clause, index) is not target for clause in _clauses(reply, index)
    )
