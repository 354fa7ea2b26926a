"""What the user is told: before each approval, and at the end of a turn. Nothing is said twice."""

from bulkheads.contract import FAILURES, fingerprint
from bulkheads.orchestrator.turn import Active, Step, Turn

WAITING = "Waiting for your approval: "
_MORE = "I will go on with the rest once you have decided."
_UNCLEAR = "I could not work out the details of that. Please put it another way."


def news(turn: Turn) -> list[str]:
    """The paragraphs that are due, but for the proposals. They are marked as told."""
    is_waiting = bool(turn.pending_writes())
    steps = [step for step in turn.steps if step.finished]
    # A question that is still open after an approval is asked again.
    due = [s for s in steps if mark(s) not in turn.told or (_asks(s) and not is_waiting)]
    shown = sorted((step for step in due if _is_shown(turn, step)), key=_place)
    answers = [_words(turn, step) for step in shown]
    # The planner's words come after what it had read by then, and before what it asked for.
    place = next((n for n, s in enumerate(shown) if s.round == turn.rounds or _asks(s)), len(shown))
    answers.insert(place, turn.reply or "")
    turn.told += [mark(step) for step in due]
    parts = [*_once(turn, turn.notes), *answers, *_once(turn, [turn.stopped or "", *_unsent(turn)])]
    return list(dict.fromkeys(filter(None, parts)))


def approvals(turn: Turn) -> list[str]:
    """A paragraph for each proposal that is new or has changed. They are marked as told."""
    marks = {fingerprint(id, each.effect): each.effect for id, each in turn.shown().items()}
    new = [effect for mark, effect in marks.items() if mark not in turn.told]
    turn.told += [mark for mark in marks if mark not in turn.told]
    has_more = turn.then == "plan" or any(step.result is None for step in turn.steps)
    more = [_MORE] if new and has_more and not turn.stopped else []
    return [*more, *(WAITING + effect for effect in new)]


def sealed(turn: Turn) -> set[str]:
    """The paragraphs that no model may read."""
    steps = [(step, step.result) for step in turn.steps if step.is_sealed and step.result]
    effects = [WAITING + each.effect for _, result in steps for each in result.proposals]
    return {*turn.sealed_notes, *effects, *(_words(turn, step) for step, _ in steps)}


def lead(turn: Turn) -> str:
    """What is known to come before the words that are written next."""
    notes = [note for note in turn.notes if fingerprint(note) not in turn.told]
    return "\n\n".join(filter(None, [*notes, turn.reply]))


def rest_of(text: str, sent: str) -> str:
    """What must follow the streamed words of a message, so that all of `text` has been sent.

    It goes on from where the stream stopped, and leaves out the paragraphs that came earlier.
    """
    if text.startswith(sent):
        return text[len(sent) :]
    paragraphs = sent.rstrip().split("\n\n")
    for n in range(len(paragraphs)):
        before, found, after = f"\n\n{text}".partition("\n\n".join(["", *paragraphs[n:]]))
        if found:
            rest, *later = after.removeprefix(sent[len(sent.rstrip()) :]).split("\n\n")
            earlier = filter(None, before.split("\n\n"))
            return rest + _unsent_paragraphs([*later, *earlier], paragraphs[:n])
    return _unsent_paragraphs(text.split("\n\n") if text else [], paragraphs)


def with_streamed(text: str, sent: str) -> str:
    """The message, with any streamed words that it lacks, such as those before a tool call."""
    is_complete = all(each.strip() in text for each in sent.split("\n\n"))
    return text if is_complete else sent + rest_of(text, sent)


def _unsent_paragraphs(paragraphs: list[str], sent: list[str]) -> str:
    known = {each.strip() for each in sent}
    return "".join(f"\n\n{each}" for each in paragraphs if each.strip() not in known)


def mark(step: Step) -> str:
    return f"task {step.task.id}"


def _once(turn: Turn, texts: list[str]) -> list[str]:
    new = [text for text in texts if text and fingerprint(text) not in turn.told]
    turn.told += map(fingerprint, new)
    return new


def _unsent(turn: Turn) -> list[str]:
    """No file vanishes without a word."""
    sent = {name for step in turn.steps for name in step.task.attach}
    left = [name for name in turn.attached if name not in sent]
    notes = [f"{s.task.expert} cannot read {name}." for s in turn.steps for name in s.left_out]
    return [*notes, f"No expert has seen {', '.join(left)} yet."] if left else notes


def _is_shown(turn: Turn, step: Step) -> bool:
    assert step.result
    status, is_read = step.result.status, step.round < turn.rounds
    if status == "handoff":
        return False
    if status == "rejected":  # with an objection, what the planner made of it is the answer
        return not (is_read and step.round in turn.objections)
    if status == "ok":
        return not step.is_for_planner
    if step.is_for_planner or (status == "skipped" and is_read):
        is_explained = is_read and (turn.reply or (step.is_lookup and not step.is_write))
        return not (is_explained or _was_tried_again(turn, step))
    could_be_retried = status in {*FAILURES, "denied", "needs_input"} and not step.writes
    return not (could_be_retried and _was_tried_again(turn, step))


def _was_tried_again(turn: Turn, step: Step) -> bool:
    """Whether later plans hold as many tasks of its kind as went wrong in its own."""
    kind = step.task.expert, step.task.operation
    alike = [each for each in turn.steps if (each.task.expert, each.task.operation) == kind]
    own = [each.result for each in alike if each.round == step.round and each.result]
    wrong = sum(result.status not in ("ok", "needs_approval") for result in own)
    return sum(each.round > step.round and not each.is_carried for each in alike) >= max(wrong, 1)


def _words(turn: Turn, step: Step) -> str:
    assert step.result
    is_refused = step.result.status == "refused" and step.round > 0 and not step.writes
    is_models_slip = turn.planner == "model" and is_refused
    is_unclear = is_models_slip and step.result.code == "wrong_arguments"
    return _UNCLEAR if is_unclear else step.result.answer


def _asks(step: Step) -> bool:
    return step.result is not None and step.result.status == "needs_input"


def _place(step: Step) -> tuple[bool, bool]:
    """Questions come last, and a sealed one last of all: a reply to two must go to that expert."""
    return _asks(step), _asks(step) and step.is_sealed


def unknown_for_good(turn: Turn) -> list[str]:
    """The writes whose outcome even their expert cannot tell."""
    outcomes = [each for step in turn.steps for each in step.writes.items()]
    return [id for id, result in outcomes if result and result.code == "cannot_tell"]


def who_asked(turn: Turn) -> Active | None:
    """The expert that gets the user's next message: the one whose question comes last."""
    for step in sorted(turn.steps, key=_place)[::-1]:
        if _asks(step) and step.result and step.result.question and _is_shown(turn, step):
            return Active(expert=step.task.expert, question=step.result.question)
    return None
