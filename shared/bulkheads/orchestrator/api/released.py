"""Reading a thread that format version 1 or 2 stored into events. Nothing else knows those formats.

Its user could rewrite such a thread, so it gives no trace and no cost, and a write that it shows
is carried out only from its row.
"""

import uuid
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.types import Overwrite
from pydantic import BaseModel, ValidationError

from bulkheads.contract import Proposal, Question, Result, Task
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api.state import State
from bulkheads.orchestrator.conversation import events, files
from bulkheads.orchestrator.conversation.events import Audience, Entry, Message, OpenQuestion
from bulkheads.orchestrator.conversation.views import experts, user
from bulkheads.orchestrator.run import Run


class _Step(BaseModel):
    task: Task
    round: int = 1
    is_lookup: bool = False
    is_carried: bool = False
    is_sealed: bool = False
    route: list[str] = []
    result: Result | None = None
    writes: dict[str, Result | None] = {}


class _Active(BaseModel):
    expert: str
    question: Question


class _Turn(BaseModel):
    request_key: str
    message_id: str | None = None
    from_message: bool = False
    conversation: str | None = None
    sealed: dict[str, list[str]] = {}
    steps: list[_Step] = []
    rounds: int = 0
    plans: dict[int, dict[str, Any]] = {}
    objections: dict[int, str] = {}
    language: str | None = None
    then: str | None = None
    planner: str | None = None
    reply: str | None = None
    notes: list[str] = []
    sealed_notes: list[str] = []
    stopped: str | None = None
    told: list[str] = []
    answered: bool = False
    active: _Active | None = None


def cleared(state: State) -> State:
    """The update that takes the old keys out of a thread."""
    update: Any = {"turn": None, "transcript": Overwrite([])}
    return update if state.get("turn") else {}


async def read(run: Run, state: State) -> list[AnyMessage]:
    """Record a thread as it stood before this run. Returns the messages that held files."""
    new = {each.id for each in run.given}
    held = [m for m in state.get("messages") or [] if m.type in ("human", "ai") and m.id not in new]
    try:
        turn = _Turn.model_validate(state.get("turn"))
        entries = [Entry.model_validate(each) for each in state.get("transcript") or []]
        plans = {number: _plan(turn, number) for number in range(1, min(turn.rounds, 100) + 1)}
    except ValidationError:  # it has had no turn, or its user has rewritten it
        return []
    tasks = [step.task for step in turn.steps]
    if guards.too_many(len(tasks), run.settings) or guards.too_large(tasks, run.settings):
        return []

    stored = [await files.with_references(run.log, each) for each in held]
    said = list(map(files.as_recorded, stored))
    ids = [each.id for each in said]
    start = ids.index(turn.message_id) if turn.message_id in ids else len(said)
    message = said[start] if start < len(said) else None
    replies = [each for each in said[start + 1 :] if each.role == "assistant"]
    brought = events.Brought(messages=tuple(said[:start]))
    run.log.add(brought, experts.audience_of_brought(run.parts.experts.manifests))
    _ask(run, turn, message)
    if entries:
        quoting = (
            e if e.kind == "user" else e.model_copy(update={"quotes": ("",)}) for e in entries
        )
        run.add(events.Cut(entries=tuple(quoting), since=run.turn.asked.id))
    _add_steps(run, turn, plans)
    await _reply(run, turn, replies)

    row, last = run.log.row, [*said[: start + 1], *replies]
    row.history_key = (turn.conversation or row.history_key)[:32].replace("\0", "")
    row.title = next((e.text[:80].replace("\0", " ") for e in said if e.role == "user"), None)
    run.last_message = last[-1].id if last else None
    return [after for before, after in zip(held, stored, strict=True) if after is not before]


def _audience(run: Run, turn: _Turn, expert: str, was_sealed: bool = False) -> Audience:
    """What was sealed then, or is now, stays so."""
    if was_sealed or expert in turn.sealed:
        return (expert, *turn.sealed.get(expert, ()))
    return experts.audience_of(expert, run.parts.experts.manifests)


def _question(run: Run, turn: _Turn, expert: str, question: Question) -> OpenQuestion:
    return OpenQuestion(expert=expert, question=question, audience=_audience(run, turn, expert))


def _ask(run: Run, turn: _Turn, message: Message | None) -> None:
    first = next((step.task for step in turn.steps if not step.is_carried), None)
    answers = (
        _question(run, turn, first.expert, first.reply_to) if first and first.reply_to else None
    )
    # A refused message was shown to no planner, and may have been meant for a sealed expert.
    is_taken = message and (turn.steps or turn.planner)
    text = (message.text or "(files only)") if message and is_taken else ""
    asked = events.Asked(
        source="message" if turn.from_message else "tasks",
        key=turn.request_key,
        trace_id=uuid.uuid4().hex,
        received_at=run.caller.received_at,
        message=message,
        text=text[: run.settings.max_message_chars],
        files=message.files if message else (),
        question=answers,
        answers=answers,
    )
    run.log.add(asked, answers.audience if answers else None)
    for note in turn.notes:
        run.log.add(events.Noted(text=note, expert=" "), () if note in turn.sealed_notes else None)


def _is_planned(turn: _Turn, step: _Step) -> bool:
    is_own = not (step.route or step.is_carried or step.task.reply_to)
    return is_own and turn.planner is not None and 0 < step.round <= turn.rounds


def _plan(turn: _Turn, number: int) -> events.Planned:
    """Version 1 kept only what the last plan said. Either may say "combine", which is "show"."""
    last = {"then": turn.then, "reply": turn.reply} if number == turn.rounds else {"then": "plan"}
    said = turn.plans.get(number, last)
    own = {
        "planner": turn.planner or "offline",
        "tasks": [s.task for s in turn.steps if s.round == number and _is_planned(turn, s)],
        "then": "plan" if said.get("then") == "plan" else None,
        "reply": said.get("reply"),
        "language": turn.language,
        **dict.fromkeys(["reads_results", "has_read_untrusted"], turn.planner == "model"),
    }
    return events.Planned.model_validate(own)


def _add_steps(run: Run, turn: _Turn, plans: dict[int, events.Planned]) -> None:
    unplanned = [step for step in turn.steps if not _is_planned(turn, step)]
    run.log.add(events.Assigned(source="caller", tasks=tuple(s.task for s in unplanned)), ())
    for number, plan in plans.items():
        run.add(plan)
        if objection := turn.objections.get(number):
            run.add(events.Decided(write="", type="reject", objection=objection))
    if turn.planner and not plans:
        run.add(_plan(turn, 0))
    keys = {step.task.id: step.key for step in run.turn.steps}
    for step in (step for step in turn.steps if step.result and step.task.id in keys):
        assert step.result
        key, audience = keys[step.task.id], _audience(run, turn, step.task.expert, step.is_sealed)
        ended = events.TaskEnded(step=key, result=step.result, occurrence=step.task.occurrence)
        run.log.add(ended, audience)
        waiting = iter(step.result.proposals)
        for id, outcome in step.writes.items():
            made = Proposal(operation="", arguments={}, effect="", digest="", key="")
            proposal = made if outcome else next(waiting, made)
            run.log.add(events.Proposed(step=key, write=id, proposal=proposal), audience)
            if outcome:
                run.log.add(events.WriteEnded(write=id, result=outcome), audience)
    if turn.stopped:
        run.add(events.Stopped(reason=turn.stopped))


async def _reply(run: Run, turn: _Turn, replies: list[Message]) -> None:
    """Version 1 sent no message before an approval, so what had finished is still untold."""
    if not (turn.answered or run.turn.waiting):
        return  # its run died
    told = user.reply(run.turn).told
    if not turn.answered:
        steps = [step for step in run.turn.steps if f"task {step.task.id}" not in turn.told]
        untold = {e.id for s in steps for e in (s.ended, *(w.ended for w in s.writes)) if e}
        told = [id for id in told if id not in untold]
    rows = await run.parts.writes.find(run.user, [write.id for write in run.turn.waiting])
    shown_at = min((row.raised_at or 0 for row in rows.values()), default=0)
    question = turn.active and _question(run, turn, turn.active.expert, turn.active.question)
    for each in replies or [Message(id=str(uuid.uuid4()))]:
        parts = (events.Part(kind="note", text=each.text),) if each.text else ()
        own = {"message_id": each.id, "parts": parts, "told": told, "question": question}
        run.log.add(events.Replied.model_validate(own | {"at": shown_at}), ())
