"""Start a turn: read the input, and close what earlier turns left open."""

import time
import uuid
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage
from langgraph.config import get_config
from pydantic import ValidationError

from bulkheads.contract import Result, Task, fingerprint
from bulkheads.contract.attachment import accepts, size
from bulkheads.errors import explain
from bulkheads.orchestrator.approvals import standing
from bulkheads.orchestrator.approvals.recovery import close_earlier_turns
from bulkheads.orchestrator.messages import Files, accepted, new_files, words
from bulkheads.orchestrator.output import publish
from bulkheads.orchestrator.pending.news import gather_news, list_under_way
from bulkheads.orchestrator.planning import transcript
from bulkheads.orchestrator.rules import guards, schedule
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.state import State, new_message
from bulkheads.orchestrator.turn import Active, Asked, Step, Turn, undecided
from bulkheads.settings import ORCHESTRATOR
from bulkheads.storage.owners import begin_thread, beginning_of

_NOTHING = "There is nothing to do: send a message, or a list of tasks."
_TOO_LATE = (
    "That question is not open here: it has been answered, or is from another conversation. "
    "I did nothing with this message."
)


async def begin(state: State, run: Run) -> State:
    previous, messages = state.get("turn") or {}, state.get("messages") or []
    earlier, tasks = _readable(previous), state.get("tasks")
    for_news = tasks is None and bool(state.get("news"))
    update: Any = dict.fromkeys(["tasks", "idempotency_key", "news", "returned"])
    update["transcript"] = []
    if for_news and earlier and earlier.pending_writes() and not schedule.ready(earlier):
        await gather_news(run, earlier, None)  # it tells that, and asks for its approval again
        return publish(earlier) | update  # type: ignore[no-any-return]

    message = None if tasks is not None or for_news else new_message(messages)
    turn = await _new_turn(run, state, previous, message, for_news)
    waiting = await standing.take_over(run, earlier) if earlier and earlier.id != turn.id else None
    if earlier and message and earlier.id != turn.id:
        turn.standing = waiting
        if turn.standing or earlier.active:  # a plan that names the language may not come
            turn.language = earlier.language
    kept = undecided(turn.standing.steps) if turn.standing else []
    await close_earlier_turns(run, turn, kept)
    if _is_empty_thread():  # what was left open belongs to a deleted thread
        turn.notes, turn.sealed_notes = [], []
    if waiting and not message:
        await standing.close_origin(run, turn, waiting, is_kept=False)
    await gather_news(run, turn, earlier)
    if message:
        await list_under_way(run, turn)

    asker = earlier.active if earlier and earlier.id != turn.id else None
    is_too_late = False
    if message and turn.sealed:
        last_reply = earlier.last_message if earlier else None
        is_too_late = not asker and await run.replies.is_answer(message, messages, last_reply)
        if is_too_late or (asker and asker.expert in turn.sealed):
            await run.replies.record(words(message), "sealed")

    if run.over_share:
        turn.stopped = run.over_share
    elif tasks is not None:
        _take_tasks(turn, tasks, run.settings)
    elif for_news:
        turn.active = asker
    elif message is None:
        turn.stopped = _NOTHING
    elif is_too_late:
        turn.stopped = _TOO_LATE
    else:
        _take_files(turn, new_files(messages, message), run)
        _take_message(turn, words(message), asker, run)
    if asker and asker.expert in turn.sealed and not turn.request:
        turn.active = asker  # or its answer, which is still to come, would go to the planner

    turn.last_message = messages[-1].id if messages else None
    if message and turn.id != previous.get("id") and _is_answered(message, messages):
        turn.last_message = str(uuid.uuid4())  # its id was used before, so it is shown again here
        update["messages"] = [HumanMessage(message.content, id=turn.last_message)]
    if run.parts.planner.name == "model":
        turn.shortlist = earlier.shortlist if earlier else []
        others = transcript.unaccounted(messages, earlier, turn)
        withheld = await run.replies.withheld(others, messages) if turn.sealed else set()
        update["transcript"] = transcript.catch_up(state, earlier, turn, withheld, run.settings)
    return publish(turn) | update  # type: ignore[no-any-return]


def _is_answered(message: HumanMessage, messages: list[AnyMessage]) -> bool:
    return any(each.type == "ai" for each in messages[messages.index(message) :])


def _readable(previous: dict[str, Any]) -> Turn | None:
    try:
        return Turn.model_validate(previous)
    except ValidationError:  # there is none, or its user has rewritten it
        return None


async def _new_turn(
    run: Run, state: State, previous: dict[str, Any], message: HumanMessage | None, for_news: bool
) -> Turn:
    # Each id hashes the one before it and the input. So a replay or a regeneration gets the id
    # of the turn that it repeats, and the same words said again get a new one.
    last = _last_request(previous)
    before = last.id or await _beginning(run)
    turn_id = fingerprint(before, message.text if message else state.get("tasks"))
    if for_news:
        turn_id = fingerprint(previous.get("id"), "news", None)
    elif message and last.id and _is_sent_twice(message, last):
        turn_id = last.id
    own_key = state.get("idempotency_key")
    request = ("key", own_key) if own_key else (run.thread, turn_id)
    manifests = run.parts.experts.manifests
    return Turn(
        id=turn_id,
        message_id=message.id if message else None,
        request_key=fingerprint(run.user, *request),
        trace_id=uuid.uuid4().hex,
        received_at=run.received_at,
        started_at=time.time(),
        from_message=message is not None,
        follows=last if for_news else None,
        conversation=str(previous.get("conversation") or uuid.uuid4().hex)[:32],
        sealed={name: each.shares_with for name, each in manifests.items() if each.sealed},
    )


def _is_empty_thread() -> bool:
    """Whether no checkpoint is older than this run."""
    return bool(get_config()["metadata"]["langgraph_step"] == 1)


async def _beginning(run: Run) -> float | None:
    """The same for a replay of a thread's first request, and new once the thread is deleted."""
    if _is_empty_thread():
        return await begin_thread(run.parts.database, run.thread, run.user, run.received_at)
    return await beginning_of(run.parts.database, run.thread)


def _last_request(previous: dict[str, Any]) -> Asked:
    try:
        follows = previous.get("follows")
        return Asked.model_validate(previous if follows is None else follows)
    except ValidationError:  # its user has rewritten it
        return Asked()


def _is_sent_twice(message: HumanMessage, last: Asked) -> bool:
    text = words(message)
    # A thread of format version 1 holds no request, and a message may be files alone.
    is_same = not text.strip() or last.request in (None, text)
    return is_same and message.id == last.message_id


def _take_message(turn: Turn, text: str, asker: Active | None, run: Run) -> None:
    settings = run.settings
    if len(text) > settings.max_message_chars:
        turn.stopped = (
            f"That message is too long: {len(text):,} characters, and the limit is "
            f"{settings.max_message_chars:,}."
        )
        return
    if not (text.strip() or turn.attached):
        turn.stopped = _NOTHING
        return
    turn.request = text if text.strip() else "(files only)"
    if asker:
        # The reply goes straight to the expert that asked.
        step = turn.add(Task(id="reply", expert=asker.expert, instruction=turn.request))
        step.task.reply_to = asker.question
        manifest = run.parts.experts.manifests.get(asker.expert)
        if manifest and not asker.question.thread_id:  # `interrupt()` returns only text
            step.task.attach = accepted(turn.attached, manifest.attachments)
    else:
        turn.then = "plan"


def _take_files(turn: Turn, files: Files, run: Run) -> None:
    own = [
        each for each in run.parts.experts.manifests.values() if each.grant(ORCHESTRATOR, run.role)
    ]
    taken, most = (
        [kind for each in own for kind in each.attachments],
        run.settings.max_attachment_bytes,
    )
    turn.notes += files.faults
    for name, file in files.by_name.items():
        if not accepts(taken, file.mime_type):
            able = f" I can take: {', '.join(dict.fromkeys(taken))}." if taken else ""
            turn.notes.append(f"I cannot read {name}: no expert takes {file.mime_type}.{able}")
        elif size([file]) > most:
            turn.notes.append(f"I cannot read {name}: it is over the limit of {most:,} bytes.")
        else:
            turn.attached[name] = file.mime_type


def _take_tasks(turn: Turn, given: Any, settings: OrchestratorSettings) -> None:
    if not isinstance(given, list) or not given:
        turn.stopped = "`tasks` must be a list of at least one task."
        return
    if fault := guards.too_many(len(given), settings):
        turn.stopped = fault
        return

    tasks: list[Task] = []
    for number, each in enumerate(given, 1):
        try:
            tasks.append(Task.model_validate(each))
        except ValidationError as error:
            turn.stopped = f"Nothing was run, because task {number} is wrong. {explain(error)}."
            return
    schedule.name_tasks(tasks, taken=[])
    if fault := guards.too_large(tasks, settings) or schedule.order_fault(tasks, [], settings):
        turn.stopped = f"Nothing was run. {fault}"
        for task in tasks:
            bare = Task(id=task.id, expert=task.expert, instruction="not run")
            turn.steps.append(Step(task=bare, result=Result.of(task, "refused", turn.stopped)))
        return
    for task in tasks:
        turn.add(task)
