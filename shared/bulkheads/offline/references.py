"""Making a clause stand alone: one id for each task, and no "it" without its id."""

from collections.abc import Iterator
from dataclasses import replace

from bulkheads.offline import mood
from bulkheads.offline.clauses import Clause
from bulkheads.offline.ids import find_ids
from bulkheads.offline.slots import Slot
from bulkheads.offline.words import ID, shape


def carry_ids(clauses: list[Clause], earlier: str = "") -> Iterator[Clause]:
    """Write into "cancel it" the id that "it" stands for, unless two could be meant."""
    for clause in clauses:
        if ID.search(just_said := f"{clause.before} {clause.refused}"):
            earlier = just_said
        own = {shape(each) for each in ID.findall(f"{clause.text} {clause.after}")}
        named = [each for each in dict.fromkeys(ID.findall(earlier)) if shape(each) not in own]
        is_clear = named and len({shape(each) for each in named}) == len(named)
        is_wider = mood.is_about_rules(clause.text) or mood.is_about_totals(clause.text)
        if is_clear and mood.points_back(clause.text) and not is_wider:
            text = clause.text.rstrip(".?!;")
            yield replace(clause, text=f"{text} ({', '.join(named)}){clause.text[len(text) :]}")
        else:
            yield clause
        if ID.search(said := f"{clause.text} {clause.after}"):
            earlier = said


def one_each(clause: Clause, slots: list[Slot]) -> list[Clause]:
    """Two clauses for "cancel A and B", where the operation takes one id."""
    found = find_ids(slots, clause.text)
    for slot in slots:
        ids = found.get(slot.name, [])
        spans = [each for each in ID.finditer(clause.text) if slot.spell(each[0]) in ids]
        if not slot.many and len(ids) > 1 and spans:
            head, tail = clause.text[: spans[0].start()], clause.text[spans[-1].end() :]
            return [replace(clause, text=head + each + tail) for each in ids]
    return [clause]
