"""The planner's record of a conversation: messages, plans, results and replies.

It only grows, so that a provider can cache it, until it is cut in one large step. It lives in the
thread, where its user can rewrite it, so it grants nothing.
"""

from collections.abc import Collection
from typing import Any, Literal

from langchain_core.messages import AnyMessage
from langgraph.types import Overwrite
from pydantic import BaseModel

from bulkheads.contract import Result
from bulkheads.contract.caps import compact, cut
from bulkheads.models.brief import brief
from bulkheads.orchestrator.messages import files_by_message, with_files, words
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.state import Json, State
from bulkheads.orchestrator.turn import PLANNED_FIELDS, Round, Step, Turn

_RESULT_CHARS = 16_000
_ROUND_CHARS = 32_000
_SHORT_CHARS = 150
_FORGOTTEN = "(These results are no longer kept.)"
_SEALED = "(sealed)"
_WAITING = (
    "(A message never approves. What waits is shown again after your answer, unless you `withdraw` "
    "it and say so. New proposals replace it all, so repeat any still wanted.)"
)
_PENDING = (
    "(Each is told when it ends, so do not ask for it again. If the user wants one stopped, put "
    "its name in the plan's list `cancel`, and they read the outcome.)"
)


class Entry(BaseModel):
    kind: Literal["user", "reply", "plan", "news"]
    text: str
    """For a plan, its results."""
    plan: dict[str, Any] = {}

    @property
    def size(self) -> int:
        return len(self.text) + len(compact(self.plan))


def of_turn(turn: Turn) -> list[Entry]:
    """A turn so far. What happens next only adds to it, or gives a proposal its outcome."""
    said = _SEALED if turn.is_sealed_reply else with_files(turn.request, turn.attached)
    entries = [Entry(kind="user", text=said)] if turn.request else []
    notes = [each for each in turn.notes if each not in turn.sealed_notes]
    stops = [each for each in notes if each in turn.cancel_notes]
    if (notes := [each for each in notes if each not in stops]) and not turn.is_sealed_reply:
        told = "The user is told this above your reply:" if turn.news else "The user is told:"
        entries.append(Entry(kind="news", text="\n".join([told, *notes])))
    if turn.under_way and not turn.is_sealed_reply:
        entries.append(Entry(kind="news", text=_under_way(turn)))
    for number in sorted({*turn.plans, *(step.round for step in turn.steps)}):
        steps = [step for step in turn.steps if step.round == number]
        planned = [step for step in steps if number and not step.is_carried]
        if number:
            entries += _of_round(turn.plans.get(number, Round()), planned, stops)
        others = [s for s in steps if s.finished and (s.is_carried or not number)]
        if results := _results(others):
            entries.append(Entry(kind="news", text=results))
        if objection := turn.objections.get(number):
            entries.append(Entry(kind="user", text=objection))
    waiting = [step for step in turn.steps if step.awaits_approval and not step.round]
    if results := _results([step for step in waiting if not step.is_carried]):
        entries.append(Entry(kind="news", text=results))
    return entries + ([Entry(kind="reply", text=turn.stopped)] if turn.stopped else [])


def _under_way(turn: Turn) -> str:
    lines = [
        f"{each.name} ({each.expert}): "
        + (_SEALED if each.expert in turn.sealed else f"{each.what} {each.progress}".strip())
        for each in turn.under_way
    ]
    return "\n".join(["Still pending:", *lines, _PENDING])


def _of_round(said: Round, steps: list[Step], stops: list[str]) -> list[Entry]:
    plan = said.model_dump(exclude_defaults=True)
    if not steps and plan.keys() <= {"reply", "then", "language"}:
        return [Entry(kind="reply", text=said.reply)] if said.reply else []
    if own := [step.task for step in steps if not step.route]:
        tasks = [task.model_dump(include=PLANNED_FIELDS, exclude_defaults=True) for task in own]
        plan = {"tasks": tasks} | plan | {"then": said.then or "show"}
    stopped = [f"shown: {each}" for each in stops if said.cancel]
    text = "\n".join(filter(None, [*stopped, _results(steps)])) or "ok"
    is_refused = any(s.is_for_planner and s.result and s.result.status != "ok" for s in steps)
    is_lookup = said.then == "plan" and not any(step.writes for step in steps)
    if said.reply and steps and (is_refused or is_lookup):
        text += "\nYour reply was not shown."
    return [Entry(kind="plan", plan=plan, text=text)]


def _results(steps: list[Step]) -> str:
    lines = [_result(step) for step in steps]
    room = _ROUND_CHARS
    for done, n in enumerate(sorted(range(len(lines)), key=lambda n: len(lines[n]))):
        lines[n] = cut(lines[n], max(50, min(_RESULT_CHARS, room // (len(lines) - done))))
        room -= len(lines[n])
    return "\n".join([*lines, _WAITING] if any(step.awaits_approval for step in steps) else lines)


def _result(step: Step) -> str:
    task, result = step.task, step.result
    name = f"{task.id} ({task.expert})" if step.route or not step.round else task.id
    if result is None:
        return f"{name} has not run yet."
    if step.is_sealed:
        result = Result.of(task, result.status, _SEALED)
    if step.awaits_approval:
        return f"{name} waits for approval: {result.answer}"
    data = "" if result.data is None else brief(result.data)
    # A long answer to a typed read only puts its data into words.
    is_needless = task.operation and _SHORT_CHARS < len(result.answer) <= 2 * len(data)
    answer = "" if is_needless and not step.is_write else result.answer
    seen = "" if step.is_for_planner or result.status == "handoff" else ", shown"
    return f"{name} {result.status}{seen}: " + "\n".join(filter(None, [answer, data]))


def unaccounted(messages: list[AnyMessage], earlier: Turn | None, turn: Turn) -> list[AnyMessage]:
    """The messages that belong to neither turn, such as a history that a client has sent."""
    ids = [message.id for message in messages]
    if earlier and earlier.last_message in ids:
        messages = messages[ids.index(earlier.last_message) + 1 :]
    return [each for each in messages if each.id != turn.message_id]


def catch_up(
    state: State,
    earlier: Turn | None,
    turn: Turn,
    withheld: Collection[str | None],
    settings: OrchestratorSettings,
) -> list[Json] | Overwrite:
    """The update that adds the earlier turn, and any other messages before this turn's own."""
    messages, stored = state.get("messages") or [], read(state.get("transcript") or [])
    known = []  # where the thread is older than transcripts, or its messages were replaced
    if earlier and any(message.id == earlier.last_message for message in messages):
        if earlier.id == turn.id:  # it was sent twice
            return []
        known = stored + (of_turn(earlier) if earlier.request else [])
    known += _spoken(unaccounted(messages, earlier, turn), messages, withheld, settings)
    if earlier and earlier.pending_writes() and not earlier.request:
        known.append(Entry(kind="news", text=_results([s for s in earlier.steps if s.writes])))

    kept = within_budget(known, settings)
    dumped = [entry.model_dump(exclude_defaults=True) for entry in kept]
    return dumped[len(stored) :] if kept[: len(stored)] == stored else Overwrite(dumped)


def read(stored: list[Json]) -> list[Entry]:
    return [Entry.model_validate(each) for each in stored]


def _spoken(
    messages: list[AnyMessage],
    thread: list[AnyMessage],
    withheld: Collection[str | None],
    settings: OrchestratorSettings,
) -> list[Entry]:
    """Messages as bare text. A caller's system messages are left out."""
    most = max(settings.history_chars // 3, 50)
    entries, files = [], files_by_message(thread if messages else [])
    for each in messages:
        if each.id in withheld:
            entries.append(Entry(kind="user" if each.type == "human" else "reply", text=_SEALED))
        elif each.type == "human":
            types = {name: file.mime_type for name, file in files[each.id].by_name.items()}
            entries.append(Entry(kind="user", text=with_files(cut(words(each), most), types)))
        elif each.type == "ai":
            entries.append(Entry(kind="reply", text=cut(each.text, most)))
    return [entry for entry in entries if entry.text]


def within_budget(entries: list[Entry], settings: OrchestratorSettings) -> list[Entry]:
    """Past its budget it is cut to half: old results first, then the oldest entries.

    The last turn may take the whole budget, since the next message is likely to be about it.
    """

    def fits(share: float) -> bool:
        is_few = len(entries) <= settings.history_messages * share
        return is_few and sum(each.size for each in entries) <= settings.history_chars * share

    if fits(1):
        return entries
    entries = entries[max(0, len(entries) - settings.history_messages) :]
    last_turn = next((n for n, each in enumerate(entries[::-1], 1) if each.kind == "user"), 0)
    for share, spared in ((0.5, last_turn), (1, 0)):
        for n, entry in enumerate(entries[: len(entries) - spared]):
            is_long = sum(each.size for each in entries) > settings.history_chars * share
            if is_long and entry.kind == "plan" and len(entry.text) > _SHORT_CHARS:
                entries[n] = entry.model_copy(update={"text": _FORGOTTEN})
        while len(entries) > spared and not (fits(share) and entries[0].kind == "user"):
            del entries[0]
    return entries
