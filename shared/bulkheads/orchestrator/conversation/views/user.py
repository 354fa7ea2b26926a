"""What the user is told: before each approval, and at the end of a turn.

A reply tells the events that no reply has told, by their ids. So nothing is told twice, and nothing
is left out because its words recur or its run was stopped.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from bulkheads.contract import FAILURES
from bulkheads.contract.caps import compact, cut
from bulkheads.contract.effects import headline
from bulkheads.contract.task import origin_of
from bulkheads.orchestrator.conversation.events import (
    WAITING,
    Decided,
    Event,
    Noted,
    OpenQuestion,
    Part,
    Planned,
    Replied,
    Stopped,
    TaskEnded,
    WriteEnded,
)
from bulkheads.orchestrator.conversation.fold import MISSED, Step, Turn, changes, with_standing
from bulkheads.orchestrator.conversation.views.planner import is_for_planner, needs_words
from bulkheads.orchestrator.writes import wording

_UNCLEAR = "I could not work out the details of that. Please put it another way."
_STILL_OPEN = "Please send your answer again in a while. The question was:"


@dataclass(frozen=True)
class Reply:
    news: list[Part]
    """All that comes before the proposals."""
    proposals: list[Part]
    told: list[int]
    """The events that it deals with, some of them by leaving them out."""
    question: OpenQuestion | None


def reply(turn: Turn) -> Reply:
    turn = with_standing(turn)
    notes = [note for note in (*turn.earlier_news, *turn.all(Noted)) if note.id not in turn.told]
    late = [(s, e) for s in turn.earlier for e in changes(s) if e.id not in turn.told]
    due = [(step, ending) for step in sorted(turn.steps, key=_place) for ending in _due(turn, step)]
    shown = [(step, ending) for step, ending in due if _is_shown(turn, step, ending)]
    plan = _unsaid(turn)
    answers = [_answer(step, ending, _is_worded(turn, step, ending)) for step, ending in shown]
    if plan:
        # The planner's words come after what it had read by then, and before what it asked for.
        asked = (n for n, (s, _) in enumerate(shown) if s.round == turn.rounds or _asks(s))
        answers.insert(next(asked, len(shown)), Part(kind="note", text=plan.reply, event=plan.id))
    stops = [stop for stop in turn.all(Stopped) if stop.id not in turn.told]
    unsent = {
        e.id for _, e in shown if isinstance(e, TaskEnded) and e.result.answered_by == "caller"
    }
    news = [
        *(_note(note) for note in notes if not _is_retold(turn, note, note.write, note.origin)),
        *(_late(s, e) for s, e in late if not _is_retold(turn, e, _write_of(e), origin(s))),
        *_without_equal_failures(answers, unsent),
        *(Part(kind="note", text=stop.reason, event=stop.id) for stop in stops),
        *_unsent(turn),
        *_asked_again(turn),
    ]
    proposals = list(_proposals(turn))
    told = [*notes, *(ending for _, ending in (*late, *due)), *stops, *filter(None, [plan])]
    ids = [*(event.id for event in told), *(part.event for part in proposals if part.event)]
    return Reply([part for part in news if part.text], proposals, ids, _question(turn))


def lead(turn: Turn) -> str:
    """What is known to come before the words that are written next."""
    plan, notes = _unsaid(turn), [note for note in turn.all(Noted) if note.id not in turn.told]
    return "\n\n".join(filter(None, [*(note.text for note in notes), plan.reply if plan else None]))


def open_question(turn: Turn | None) -> OpenQuestion | None:
    """The question that the user's next message answers."""
    replied = turn.last(Replied) if turn else None
    return replied.question if replied else _unanswered(turn) if turn else None


def origin(step: Step) -> str:
    return origin_of(step.task.model_copy(update={"request_key": step.asked.key}))


def _unsaid(turn: Turn) -> Planned | None:
    """The planner's latest words, unless the user has read them."""
    plan = turn.last(Planned)
    return plan if plan and plan.reply and plan.id not in turn.told else None


def _due(turn: Turn, step: Step) -> list[TaskEnded | WriteEnded]:
    """Its endings that no reply has told. A question is asked again once no approval waits."""
    endings = changes(step) if step.writes or not step.ended else [step.ended]
    is_open = _asks(step) and not turn.waiting
    return [each for each in endings if each.id not in turn.told or is_open]


def _is_shown(turn: Turn, step: Step, ending: TaskEnded | WriteEnded) -> bool:
    status, is_read = ending.result.status, step.round < turn.rounds
    if status == "handoff" or (isinstance(ending, TaskEnded) and ending.repeats):
        return False
    if isinstance(ending, WriteEnded):  # with an objection, what the planner made of it is enough
        objections = (each.write for each in turn.all(Decided) if each.objection)
        return not (status == "rejected" and is_read and ending.write in objections)
    if status == "ok":
        return not is_for_planner(step)
    if is_for_planner(step) or (status == "skipped" and is_read):
        is_explained = is_read and (_unsaid(turn) or (step.is_lookup and not step.is_write))
        return not (is_explained or _was_tried_again(turn, step))
    return not (status in {*FAILURES, "denied", "needs_input"} and _was_tried_again(turn, step))


def _was_tried_again(turn: Turn, step: Step) -> bool:
    """Whether later plans hold as many tasks of its kind as went wrong in its own."""
    kind = step.task.expert, step.task.operation
    alike = [each for each in turn.steps if (each.task.expert, each.task.operation) == kind]
    own = [each.status for each in alike if each.round == step.round and each.ended]
    wrong = sum(status not in ("ok", "needs_approval") for status in own)
    return sum(each.round > step.round and not each.is_carried for each in alike) >= max(wrong, 1)


def _is_retold(turn: Turn, event: Event, write: str | None, task: str | None) -> bool:
    """Whether a task has since found that same change made, and so tells it."""
    for step in (*turn.steps, *turn.earlier):
        if any(
            each.id == write and each.ended and each.ended.id > event.id for each in step.writes
        ):
            return True
        is_later = any(each.id > event.id for each in changes(step))
        if is_later and not step.writes and step.task.operation and origin(step) == task:
            return True
    return False


def _write_of(ending: TaskEnded | WriteEnded) -> str | None:
    return ending.write if isinstance(ending, WriteEnded) else None


def _note(note: Noted) -> Part:
    return Part(kind="note", text=note.text, event=note.id, audience=note.audience)


def _is_worded(turn: Turn, step: Step, ending: TaskEnded | WriteEnded) -> bool:
    """Whether the planner tells a write's data: in this reply, or once no approval waits."""
    said, plan = _unsaid(turn), turn.last(Planned)
    is_to_come = plan and plan.reads_results and turn.waiting and not turn.is_stopped
    return needs_words(step, ending) and bool(is_to_come or (said and said.id > ending.id))


def _answer(step: Step, ending: TaskEnded | WriteEnded, is_worded: bool = False) -> Part:
    result, text = ending.result, ending.result.answer
    if step.is_models and not step.writes and result.code == "wrong_arguments":
        text = _UNCLEAR
    elif is_worded:
        text = headline(text)  # this says that it is done, whatever the planner says
    return Part(
        kind="answer",
        text=text,
        event=ending.id,
        expert=step.task.expert,
        status=result.status,
        audience=ending.audience,
    )


def _late(step: Step, ending: TaskEnded | WriteEnded) -> Part:
    """The outcome of an earlier turn's write, which must not pass for the answer to this one."""
    part = _answer(step, ending)
    text = part.text if part.status == "rejected" else f"From your earlier request: {part.text}"
    return part.model_copy(update={"kind": "note", "text": text})


def _without_equal_failures(parts: list[Part], unsent: set[int]) -> Iterator[Part]:
    """What kept several tasks from their experts is said once."""
    seen = set()
    for part in parts:
        if (failure := (part.status, part.text)) not in seen:
            yield part
        if part.event in unsent and part.status in (*FAILURES, "denied", "refused"):
            seen.add(failure)


def _unsent(turn: Turn) -> list[Part]:
    """No file vanishes without a word."""
    sent = {name for step in turn.steps for name in step.task.attach}
    left = [file.name for file in turn.asked.files if file.name not in sent]
    text = f"No expert has seen {', '.join(left)} yet."
    is_due = left and not turn.last(Replied)
    return [Part(kind="note", text=text, audience=turn.asked.audience)] if is_due else []


def _asked_again(turn: Turn) -> list[Part]:
    question = _question(turn)
    if not (question and turn.answer and turn.answer.status in MISSED) or turn.rounds:
        return []
    text = f"{_STILL_OPEN} {question.question.text}"
    return [Part(kind="note", text=text, audience=question.audience)]


def _proposals(turn: Turn) -> Iterator[Part]:
    """Each proposal that is new or has changed, and then what is to follow the decision."""
    new = [(s, w.proposed) for s in turn.steps for w in s.waiting if w.proposed.id not in turn.told]
    for step, each in new:
        if not each.refused_edit:
            own = {"event": each.id, "expert": step.task.expert, "audience": each.audience}
            yield Part(kind="proposal", text=WAITING + each.proposal.effect, **own)
    if any(not each.refused_edit for _, each in new) and (rest := _rest(turn)):
        text = f"Once you have decided, I will go on with the rest: {'; '.join(rest)}"
        yield Part(kind="note", text=wording.sentence(text))


def _rest(turn: Turn) -> list[str]:
    left = (step.task for step in turn.steps if not step.ended)
    rest = [name for name, _ in {(wording.of_task(t), compact(t.arguments)): None for t in left}]
    if turn.goes_on:
        step = next((s for s in turn.steps[::-1] if s.waiting and s.is_lookup), turn.steps[-1])
        said = step.asked.text if step.asked.audience is None else ""
        request = (
            f"what is left of “{cut(' '.join(said.split()), 200)}”" if said else "your request"
        )
        rest.append((step.plan and step.plan.rest) or request)
    return [] if turn.is_stopped else rest


def _asks(step: Step) -> bool:
    return step.status == "needs_input"


def _place(step: Step) -> tuple[bool, bool]:
    """Questions come last, and a sealed one last of all: a reply to two must go to that expert."""
    return _asks(step), _asks(step) and step.ended is not None and step.ended.audience is not None


def _question(turn: Turn) -> OpenQuestion | None:
    for step in sorted(turn.steps, key=_place)[::-1]:
        question = step.result.question if step.result and _asks(step) else None
        if question and step.ended and (step.writes or _is_shown(turn, step, step.ended)):
            return OpenQuestion(
                expert=step.task.expert,
                question=question,
                audience=step.ended.audience,
                is_steered=step.ended.is_steered,
            )
    return _unanswered(turn)


def _unanswered(turn: Turn) -> OpenQuestion | None:
    """The question that was open when a turn began, if it still is."""
    asked, status = turn.asked, turn.answer.status if turn.answer else None
    if asked.answers and status in MISSED:
        return asked.answers.model_copy(update={"was_missed": asked.answers.audience is None})
    if asked.question is None or (asked.answers == asked.question and status):
        return None
    # The answer to a sealed question must never go to the planner.
    stays = asked.answers or asked.question.audience is not None or asked.source == "news"
    return asked.question if stays else None
