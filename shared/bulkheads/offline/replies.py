"""Reading the user's reply to a question about an operation's arguments."""

from typing import Any

from bulkheads.contract import Question
from bulkheads.offline.arguments import recognise, value_of
from bulkheads.offline.labels import in_order, labelled
from bulkheads.offline.picking import Offer
from bulkheads.offline.slots import Slot
from bulkheads.offline.words import topics


def asked_about(slots: list[Slot], question: Question) -> list[Slot]:
    """With nothing required missing, the operation itself asked, about any of the others."""
    open_ = [slot for slot in slots if slot.name not in question.arguments]
    named = [slot for slot in open_ if topics(slot.name) & topics(question.text)]
    return [slot for slot in open_ if slot.required] or named or open_


def own_offer(slots: list[Slot], question: Question) -> Offer | None:
    """The choices of an operation's own question, for the argument that they fit best."""
    if not (question.choices and slots):
        return None
    text = question.text.rpartition("\n\n")[0]  # less its list of the choices

    def fit(slot: Slot) -> tuple[bool, bool, bool]:
        allows = set(question.choices) <= set(map(str, slot.choices))
        return allows, slot.name not in question.arguments, bool(topics(slot.name) & topics(text))

    slot = max(slots, key=fit)
    values = {str(each): each for each in slot.choices}
    return Offer(slot, text, [(values.get(each, each), each) for each in question.choices])


def answers(slots: list[Slot], reply: str, question: Question, given: set[str]) -> dict[str, Any]:
    """The arguments that the reply adds or corrects."""
    if labelled(slots, reply)[1]:
        return recognise(slots, reply, given)
    if listed := in_order(slots, reply):
        return listed
    open_ = [slot for slot in slots if slot.name not in question.arguments]
    asked = asked_about(slots, question)
    found = recognise(open_, reply, given) or recognise(slots, reply, given)
    # Any words can be a text or an id, so those need a question that was about nothing else.
    takers = [s for s in asked if len(asked) == 1 or s.kind not in ("text", "prose", "id")]
    bare = {s.name: value for s in takers if (value := value_of(s, reply, given)) is not None}
    if bare and asked[0].kind == "text" and len(asked) == 1:
        is_value = topics(reply) or (reply.isupper() and reply != "OK") or '"' in reply
        return bare if is_value and not found else {}
    return found or (bare if len(bare) == 1 else {})
