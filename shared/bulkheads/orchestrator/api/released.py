"""Reading a thread that format version 1 or 2 stored into events. Nothing else knows those formats.

Its user could rewrite such a thread, so it gives no trace and no cost, and a write that it shows
is carried out only from its row.
"""

import uuid
from itertools import takewhile
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.types import Overwrite
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from bulkheads.contract import Proposal, Question, Result, Task, fingerprint
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api.state import State
from bulkheads.orchestrator.conversation import events, files, tags
from bulkheads.orchestrator.conversation.events import Audience, Entry, Message, OpenQuestion
from bulkheads.orchestrator.conversation.store import parse
from bulkheads.orchestrator.conversation.views import experts, messages, user
from bulkheads.orchestrator.run import Run

_TOO_LATE = "That question is not open here"
"""How version 2 began to refuse an answer to a sealed question that was no longer open."""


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


class _Standing(BaseModel):
    steps: list[_Step]


class _News(BaseModel):
    ticket: str
    text: str


class _Request(BaseModel):
    id: str | None = None


class _Turn(_Request):
    request_key: str
    request: str | None = None
    """The words that it acted on. Version 1 did not keep them."""
    last_message: str | None = None
    follows: _Request | None = None
    news: list[_News] = []
    standing: _Standing | None = None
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


async def place(run: Run, state: State) -> tuple[int, str | None] | None:
    """The last event and message that this state was read into, if it has been read."""
    store, id = run.log.store, run.log.row.id
    if not (marks := await store.tagged(_tag(run, state), 1)):
        return None
    path = [parse(each) async for each in store.walk(id, marks[0].id)]
    said = messages.of_events(path[::-1])
    return marks[0].id, said[-1].id if said else None


async def read(run: Run, state: State) -> list[AnyMessage]:
    """Record a thread as it stood before this run. Returns the messages that held files."""
    turn, plans, entries = _parsed(run, state)
    held = [each for each in state.get("messages") or [] if each.type in ("human", "ai")]
    new, own_id = {each.id for each in run.given}, turn.message_id if turn else None
    unanswered: list[AnyMessage] = []  # these are the next turn's
    while held and held[-1].id != own_id and (held[-1].type == "human" or held[-1].id in new):
        unanswered.append(held.pop())
    stored = [await files.with_references(run.log, each) for each in held]
    said = list(map(files.as_recorded, stored))
    await _add_earlier_tries(run, turn, said, unanswered[0] if unanswered else None)

    ids, row = [each.id for each in said], run.log.row
    start = ids.index(own_id) if own_id in ids else len(said)
    replies = list(takewhile(lambda each: each.role == "assistant", said[start + 1 :]))
    audience = experts.audience_of_brought(run.parts.experts.manifests)
    audience = () if turn and turn.sealed else audience
    run.log.add(events.Brought(messages=tuple(said[:start])), audience)
    if turn:
        _ask(run, turn, said[start] if start < len(said) else None)
        if entries:
            run.add(events.Cut(entries=tuple(entries), since=run.turn.asked.id))
        _add_steps(run, turn, plans)
        await _reply(run, turn, replies)
        row.history_key = (turn.conversation or row.history_key)[:32].replace("\0", "")
    later = tuple(said[start + 1 + len(replies) :])
    run.log.add(events.Brought(messages=later), audience, tag=_tag(run, state))

    row.title = next((e.text[:80].replace("\0", " ") for e in said if e.role == "user"), None)
    run.last_message = ids[-1] if ids else None
    await run.log.save()  # only a stored event is found by its tag
    return [after for before, after in zip(held, stored, strict=True) if after is not before]


def _tag(run: Run, state: State) -> str:
    """It marks the last event of a reading. Each checkpoint of a thread has another `turn`."""
    return fingerprint(run.log.row.id, "read", to_jsonable_python(state.get("turn"), fallback=str))


def _parsed(run: Run, state: State) -> tuple[_Turn | None, dict[int, events.Planned], list[Entry]]:
    """The thread's last turn, the plans of that turn, and the planner's view of earlier ones."""
    try:
        turn = _Turn.model_validate(state.get("turn"))
        entries = [Entry.model_validate(each) for each in state.get("transcript") or []]
        turn.message_id = _shown_as(turn, state.get("messages") or [])
        if turn.standing:  # its run died before it could ask for these approvals again
            turn.steps += turn.standing.steps
        tasks = [step.task for step in turn.steps]
        if guards.too_many(len(tasks), run.settings) or guards.too_large(tasks, run.settings):
            turn.steps, turn.request, turn.rounds = [], "", 0
        plans = {number: _plan(turn, number) for number in range(1, min(turn.rounds, 100) + 1)}
    except ValidationError:  # it has had no turn, or its user has rewritten it
        return None, {}, []
    quoting = [e if e.kind == "user" else e.model_copy(update={"quotes": ("",)}) for e in entries]
    return turn, plans, quoting


def _shown_as(turn: _Turn, held: list[AnyMessage]) -> str | None:
    """The id of its message. One that reused an id was shown again at the end, under a new one."""
    ids = [each.id for each in held]
    end = ids.index(turn.last_message) + 1 if turn.message_id and turn.last_message in ids else 0
    return next((each.id for each in held[:end][::-1] if each.type == "human"), turn.message_id)


async def _add_earlier_tries(
    run: Run, turn: _Turn | None, said: list[Message], request: AnyMessage | None
) -> None:
    """Record, on a branch that nobody reads, what a message needs if it is sent again.

    An answer to a sealed question stays sealed. A request that is regenerated keeps the key that
    its release gave it, so its writes are not made twice.
    """
    log, last = run.log, (turn.follows or turn) if turn else _Request()

    def add(message: Message, key: str, audience: Audience) -> None:
        tag = tags.of_request(log.row.id, message.id)
        asked = events.Asked(source="message", key=key, trace_id="", received_at=0, message=message)
        log.add(asked, audience, tag=tag)

    is_late = False  # whether a message would now follow a sealed question
    for each in said if turn is None or turn.sealed else ():
        if each.role == "assistant":
            is_late = await tags.is_private_question(log, each.text)
        elif is_late and not (turn and each.id == turn.message_id):
            add(each, uuid.uuid4().hex, ())
    is_late = is_late and not (turn and turn.active)
    if request and (is_late or run.is_from_checkpoint):
        key = fingerprint(run.user, run.thread, fingerprint(last.id, request.text))
        message = files.as_recorded(await files.with_references(log, request))
        add(message, key, () if is_late else None)
    await log.branch(0)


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
    is_taken = bool(turn.steps or turn.planner if turn.request is None else turn.request)
    question = answers
    if turn.active and not is_taken:
        question = _question(run, turn, turn.active.expert, turn.active.question)
    audience = question.audience if question and message else None
    text = (message.text or "(files only)") if message and is_taken else ""
    asked = events.Asked(
        source="message" if turn.from_message else "tasks",
        key=turn.request_key,
        trace_id=uuid.uuid4().hex,
        received_at=run.caller.received_at,
        message=message,
        text=text[: run.settings.max_message_chars],
        files=message.files if message else (),
        question=question,
        answers=answers,
    )
    is_too_late = (turn.stopped or "").startswith(_TOO_LATE)
    tag = tags.of_request(run.log.row.id, message.id) if message else None
    run.log.add(asked, () if is_too_late else audience, tag=tag)
    tickets = {each.text: each.ticket for each in turn.news}
    for note in turn.notes:
        noted = events.Noted(text=note, expert=" ", write=tickets.get(note))
        run.log.add(noted, () if note in turn.sealed_notes else None)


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
    if turn.then == "plan" and any(step.is_carried for step in turn.steps):
        # An earlier plan is to go on after the decision. An empty objection says only that.
        run.add(events.Decided(write="", type="reject", objection=""))
    planned = [s for n in plans for s in turn.steps if s.round == n and _is_planned(turn, s)]
    for step, added in zip([*unplanned, *planned], run.turn.steps, strict=True):
        if step.result is None:
            continue
        key, audience = added.key, _audience(run, turn, step.task.expert, step.is_sealed)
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
    if not (turn.answered or run.turn.waiting or replies):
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
