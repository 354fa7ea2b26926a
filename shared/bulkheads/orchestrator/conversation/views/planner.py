"""The planner's view of a conversation: messages, plans, results and replies.

It only grows, so that a provider can cache it, until it is cut in one large step.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from bulkheads.contract import Result
from bulkheads.contract.caps import compact, cut
from bulkheads.models.brief import brief
from bulkheads.orchestrator.conversation.events import (
    Brought,
    Decided,
    Entry,
    Event,
    File,
    Listed,
    Noted,
    OpenQuestion,
    Part,
    Planned,
    Replied,
    Stopped,
    TaskEnded,
    WriteEnded,
)
from bulkheads.orchestrator.conversation.fold import Step, Turn, View, changes, is_handed_back
from bulkheads.orchestrator.settings import OrchestratorSettings

PLANNED_FIELDS = {
    *("id", "expert", "operation", "arguments", "instruction"),
    *("after", "attach", "account"),
}
"""The fields of a task that a model may set. A caller may set all but `account`."""

_SAID = {"then", "rest", "reply", "language", "remember", "withdraw", "cancel", "describe"}
_RESULT_CHARS = 16_000
_ROUND_CHARS = 32_000
_SHORT_CHARS = 150
_FORGOTTEN = "(These results are no longer kept.)"
_SEALED = "(sealed)"
_UNWORDED = "done (the user has not seen this result, so tell them briefly what matters of it)"
_WAITING = (
    "(A message never approves. What waits is shown again, unless you `withdraw` it. "
    "New proposals replace it all, so repeat any still wanted.)"
)
_PENDING = (
    "(Each is told when it ends, so do not ask for it again. If the user wants one stopped, put "
    "its name in the plan's list `cancel`, and they read the outcome.)"
)


def is_open(said: Event | Part | OpenQuestion) -> bool:
    """Whether a model of the orchestrator may read it."""
    return said.audience is None


def may_read_request(turn: Turn) -> bool:
    """An answer to a sealed question is the planner's only once its expert has handed it back."""
    result = turn.answer.result if turn.answer else None
    return is_open(turn.asked) or bool(result and is_handed_back(result))


def is_for_planner(step: Step) -> bool:
    """Whether its result is the planner's to read: a lookup, or a refusal to correct."""
    if not (step.ended and is_open(step.ended)) or step.writes:
        return False
    is_lookup = step.status == "ok" and step.is_lookup and not step.is_write
    return is_lookup or (step.status == "refused" and step.plan is not None)


def needs_words(step: Step, ending: TaskEnded | WriteEnded) -> bool:
    """Whether it is a write's outcome that has only data, which the planner is to put in words."""
    return step.is_write and ending.result.laid_out and is_open(ending)


def earlier_turns(view: View, settings: OrchestratorSettings) -> list[Entry]:
    entries, past = list(view.entries), view.past
    for each, following in zip(past, [*past[1:], view.turn], strict=False):
        if isinstance(each, Brought):
            entries = [*([] if each.starts_over else entries), *_brought(each, settings)]
        elif not _is_tried_again(each, following):
            entries += of_turn(each)
    return entries


def _is_tried_again(turn: Turn, following: Turn | Brought | None) -> bool:
    """A retry takes the place of its first try, unless the user decided something in that."""
    is_same = isinstance(following, Turn) and following.asked.key == turn.asked.key
    return is_same and not turn.last(Decided)


def _brought(brought: Brought, settings: OrchestratorSettings) -> list[Entry]:
    most = max(settings.history_chars // 3, 50)
    entries = [
        Entry(kind="user", text=_with_files(cut(each.text, most), each.files))
        if each.role == "user"
        else Entry(kind="reply", text=cut(each.text, most), quotes=("",))
        for each in (brought.messages if is_open(brought) else ())
    ]
    return [entry for entry in entries if entry.text]


def _with_files(text: str, files: Iterable[File]) -> str:
    return text + "".join(f"\n(Attached: {file.name}, {file.mime_type})" for file in files)


def of_turn(turn: Turn) -> list[Entry]:
    """A turn so far. What happens next only adds to it, or gives a proposal its outcome."""
    said = _with_files(turn.asked.text, turn.asked.files) if may_read_request(turn) else _SEALED
    entries = [Entry(kind="user", text=said)] if turn.asked.text else []
    if may_read_request(turn):
        entries += [*_news(turn), *_under_way(turn.all(Listed))]
    plan = turn.all(Planned)[:1]
    late = [s for s in turn.earlier if any(not plan or e.id < plan[0].id for e in changes(s))]
    entries += _as_news([step for step in late if step.is_finished and not _is_old(turn, step)])

    unplanned = [s for s in turn.steps if (s.is_carried or not s.plan) and not _is_old(turn, s)]
    entries += _as_news([step for step in unplanned if step.is_finished and not step.round])
    number = 0
    for event in turn.events:
        if isinstance(event, Planned) and not event.is_empty:
            number += 1
            own = [step for step in turn.steps if step.plan is event and not step.is_carried]
            entries += _of_plan(event, own, turn)
            entries += _as_news([s for s in unplanned if s.is_finished and s.round == number])
        elif isinstance(event, Decided) and event.objection:
            objection = Entry(kind="user", text=event.objection)
            entries += [] if entries[-1:] == [objection] else [objection]
    entries += _as_news([step for step in unplanned if step.waiting and not step.is_carried])
    stopped = turn.last(Stopped)
    return entries + ([Entry(kind="reply", text=stopped.reason)] if stopped and entries else [])


def _is_old(turn: Turn, step: Step) -> bool:
    """Whether an earlier turn has told it, and it is carried only as another step's input."""
    told = turn.told.difference(*(each.told for each in turn.all(Replied)))
    endings: Sequence[TaskEnded | WriteEnded | None] = changes(step) or [step.ended]
    return step.is_finished and all(each and each.id in told for each in endings)


def _news(turn: Turn) -> list[Entry]:
    notes = [note for note in turn.all(Noted) if is_open(note) and note.topic != "cancel"]
    text = "\n".join(["The user is told this above your reply:", *(note.text for note in notes)])
    return [Entry(kind="news", text=text, quotes=_quoted(notes))] if notes else []


def _under_way(works: list[Listed]) -> list[Entry]:
    lines = [
        f"{each.name} ({each.expert}): "
        + (f"{each.what} {each.progress}".strip() if is_open(each) else _SEALED)
        for each in works
    ]
    text = "\n".join(["Still pending:", *lines, _PENDING])
    return [Entry(kind="news", text=text, quotes=_quoted(works))] if works else []


def _quoted(events: Iterable[Noted | Listed]) -> tuple[str, ...]:
    return tuple({each.expert: None for each in events if each.expert and is_open(each)})


def _sources(steps: Iterable[Step]) -> tuple[str, ...]:
    """The experts whose own words these results are."""
    read = (step for step in steps if step.ended and is_open(step.ended))
    return tuple({s.task.expert: None for s in read if s.ended and _is_experts(s.ended.result)})


def _is_experts(result: Result) -> bool:
    return result.answered_by == "expert" or bool(result.proposals)


def _as_news(steps: list[Step]) -> list[Entry]:
    return [Entry(kind="news", text=_results(steps), quotes=_sources(steps))] if steps else []


def _of_plan(said: Planned, steps: list[Step], turn: Turn) -> list[Entry]:
    plan = said.model_dump(mode="json", include=_SAID, exclude_defaults=True)
    if not steps and plan.keys() <= {"reply", "then", "language"}:
        return [Entry(kind="reply", text=said.reply)] if said.reply else []
    if said.tasks:
        tasks = [t.model_dump(include=PLANNED_FIELDS, exclude_defaults=True) for t in said.tasks]
        plan = {"tasks": tasks} | plan | {"then": said.then or "show"}
    stops = [n for n in turn.all(Noted) if said.cancel and n.topic == "cancel" and is_open(n)]
    text = "\n".join(filter(None, [*(f"shown: {n.text}" for n in stops), _results(steps)])) or "ok"
    is_refused = any(is_for_planner(step) and step.status != "ok" for step in steps)
    is_lookup = said.then == "plan" and not any(step.writes for step in steps)
    if said.reply and steps and (is_refused or is_lookup):
        text += "\nYour reply was not shown."
    return [Entry(kind="plan", plan=plan, text=text, quotes=(*_sources(steps), *_quoted(stops)))]


class _Line(NamedTuple):
    name: str
    state: str
    words: str = ""
    data: Any = None

    @property
    def text(self) -> str:
        data = "" if self.data is None else brief(self.data)
        said = "\n".join(filter(None, [self.words, data]))
        return f"{self.name} {self.state}" + (f": {said}" if said else ".")


def _lines(steps: Sequence[Step]) -> Iterator[str]:
    """The records that one operation gave for several tasks in a row are one table."""
    for _, group in groupby(steps, lambda step: (step.task.expert, step.task.operation)):
        first, *others = lines = [_result(step) for step in group]
        is_table = others and all(
            isinstance(each.data, dict) and not each.words and each.state == first.state
            for each in lines
        )
        rows = [{"(task)": each.name} | each.data for each in lines] if is_table else []
        table = _Line("each", first.state, data=rows).text
        yield from [table] if rows and len(table) <= _RESULT_CHARS else (e.text for e in lines)


def _results(steps: Sequence[Step]) -> str:
    lines = list(_lines(steps))
    room = _ROUND_CHARS
    for done, n in enumerate(sorted(range(len(lines)), key=lambda n: len(lines[n]))):
        lines[n] = cut(lines[n], max(50, min(_RESULT_CHARS, room // (len(lines) - done))))
        room -= len(lines[n])
    return "\n".join([*lines, _WAITING] if any(step.waiting for step in steps) else lines)


def _result(step: Step) -> _Line:
    task, result = step.task, step.result
    name = f"{task.id} ({task.expert})" if step.route or not step.plan else str(task.id)
    if not (step.ended and result):
        return _Line(name, "has not run yet")
    if not is_open(step.ended):
        result = Result.of(task, result.status, _SEALED)
    if step.waiting:
        return _Line(name, "waits for approval", result.answer)
    if any(needs_words(step, ending) for ending in changes(step)):
        state, (first, *more) = f"{result.status}, {_UNWORDED}", changes(step)
        if _is_only_data(first.result) and not more:
            return _Line(name, state, data=first.result.data)
        return _Line(name, state, "\n".join(map(_outcome, changes(step))))
    data_chars = 0 if result.data is None else len(brief(result.data))
    # A long answer to a typed read only puts its data into words.
    is_needless = task.operation and _SHORT_CHARS < len(result.answer) <= 2 * data_chars
    answer = "" if (is_needless or _is_only_data(result)) and not step.is_write else result.answer
    is_unseen = is_for_planner(step) or result.status == "handoff" or step.ended.repeats
    return _Line(name, f"{result.status}{'' if is_unseen else ', shown'}", answer, result.data)


def _outcome(ending: TaskEnded | WriteEnded) -> str:
    result = ending.result
    return brief(result.data) if _is_only_data(result) else result.answer


def _is_only_data(result: Result) -> bool:
    """Data that was too large has been cut, and then the answer is all that there is."""
    is_cut = isinstance(result.data, dict) and result.data.keys() == {"cut", "bytes"}
    return result.laid_out and result.data is not None and not is_cut


def size(entries: Iterable[Entry]) -> int:
    return sum(len(entry.text) + len(compact(entry.plan)) for entry in entries)


def within_budget(entries: list[Entry], settings: OrchestratorSettings) -> list[Entry]:
    """Past its budget it is cut to half: old results first, then the oldest entries.

    The last turn may take the whole budget, since the next message is likely to be about it.
    """

    def fits(share: float) -> bool:
        is_few = len(entries) <= settings.history_messages * share
        return is_few and size(entries) <= settings.history_chars * share

    if fits(1):
        return entries
    entries = entries[max(0, len(entries) - settings.history_messages) :]
    last_turn = next((n for n, each in enumerate(entries[::-1], 1) if each.kind == "user"), 0)
    for share, spared in ((0.5, last_turn), (1, 0)):
        for n, entry in enumerate(entries[: len(entries) - spared]):
            is_long = size(entries) > settings.history_chars * share
            if is_long and entry.kind == "plan" and len(entry.text) > _SHORT_CHARS:
                entries[n] = entry.model_copy(update={"text": _FORGOTTEN})
        while len(entries) > spared and not (fits(share) and entries[0].kind == "user"):
            del entries[0]
    return entries
