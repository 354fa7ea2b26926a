"""The limits of one request. Each check returns the event that stops it, or None."""

import json
from collections.abc import Mapping
from itertools import pairwise

from bulkheads.contract import Task, fingerprint
from bulkheads.contract.caps import json_size
from bulkheads.contract.values import depth, unstorable
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import Stopped
from bulkheads.orchestrator.conversation.fold import Step, Turn
from bulkheads.orchestrator.conversation.store import ConversationRow
from bulkheads.orchestrator.settings import OrchestratorSettings


def too_long(conversation: ConversationRow, settings: OrchestratorSettings) -> Stopped | None:
    cause: Cause
    if conversation.turns >= settings.max_conversation_turns:
        cause, limit = "conversation_too_long", f"{settings.max_conversation_turns:,} requests"
    elif conversation.size >= settings.max_conversation_bytes:
        cause, limit = "conversation_too_large", f"{settings.max_conversation_bytes:,} bytes"
    else:
        return None
    why = f"This conversation has reached its limit of {limit}. Please start a new one."
    return Stopped(reason=why, cause=cause)


def too_many(tasks: int, settings: OrchestratorSettings) -> Stopped | None:
    if tasks > settings.max_tasks:
        why = f"That is too many tasks: {tasks}, and the limit is {settings.max_tasks} a request."
        return Stopped(reason=why, cause="too_many_tasks")
    return None


def too_large(tasks: list[Task], settings: OrchestratorSettings) -> Stopped | None:
    for task in tasks:
        if fault := unstorable([task.arguments, task.instruction, task.attach, task.account]):
            return Stopped(reason=f"Task {task.id!r} holds {fault}.", cause="bad_request")
        if depth(task.arguments) > settings.max_nesting:
            why = f"The arguments of {task.id!r} are nested more than {settings.max_nesting} deep."
            return Stopped(reason=why, cause="nested_too_deep")
        size = len(task.instruction or json.dumps(task.arguments, ensure_ascii=False))
        if size > settings.max_message_chars:
            why = (
                f"Task {task.id!r} is over the limit of {settings.max_message_chars:,} characters."
            )
            return Stopped(reason=why, cause="message_too_long")
    return None


def too_much_input(turn: Turn, settings: OrchestratorSettings) -> dict[str, str]:
    """By key, the steps that may not run because `after` would copy too much to them.

    Once all the copies together are over the limit, each task may have an equal share of it.
    """
    named = {key for step in turn.steps for key in step.needs}
    sizes = {
        step.key: json_size(step.result.model_dump(include={"status", "answer", "data"}))
        for step in turn.steps
        if step.result and step.key in named
    }
    given = {s.key: sum(sizes.get(key, 0) for key in set(s.needs)) for s in turn.steps if s.needs}
    most = settings.max_input_bytes
    if sum(given.values()) <= most:
        return {}
    why = f"The results that `after` names are over the limit of {most:,} bytes for a request."
    return {key: why for key, size in given.items() if size > most / len(given)}


def room_for_data(
    turn: Turn, manifests: Mapping[str, Manifest], settings: OrchestratorSettings
) -> int:
    """How many more bytes the data of a turn's results may have. One alone always has room."""
    most = max([settings.max_result_bytes, *(m.limits.data_bytes for m in manifests.values())])
    return most - sum(json_size(step.result.data) for step in turn.steps if step.result)


def before_planning(turn: Turn, settings: OrchestratorSettings) -> Stopped | None:
    if turn.rounds >= settings.max_rounds:
        cycle = _cycle([step.task.expert for step in turn.steps if step.round == turn.rounds])
        why = f"I stopped after {turn.rounds} rounds of planning, which kept going: {cycle}."
        return Stopped(reason=why, cause="too_many_rounds")
    if turn.model_calls >= settings.max_model_calls:
        why = f"I stopped because this request used all its {settings.max_model_calls} model calls."
        return Stopped(reason=why, cause="too_many_model_calls")
    return None


def repeated(turn: Turn, tasks: list[Task]) -> list[Step]:
    """The steps that these tasks repeat, if all have been done with no write since."""
    done: dict[str, Step] = {}
    for step in turn.steps:
        done = ({} if step.writes else done) | {identity(step.task): step}
    asked = [identity(task) for task in tasks]
    return [done[each] for each in asked] if done.keys() >= set(asked) else []


def before_tasks(turn: Turn, tasks: list[Task], settings: OrchestratorSettings) -> Stopped | None:
    """A plan that asks only for what was already done, with no write since, is a loop."""
    if repeated(turn, tasks):
        cycle = _cycle([f"{task.expert}.{task.operation or 'instruction'}" for task in tasks])
        why = f"I stopped because the plan was repeating itself: {cycle}."
        return Stopped(reason=why, cause="loop")
    return too_many(len(turn.steps) + len(tasks), settings) or too_large(tasks, settings)


def before_handoff(
    turn: Turn, step: Step, task: Task, settings: OrchestratorSettings
) -> Stopped | None:
    route = [*step.route, step.task.expert, task.expert]
    hops = list(pairwise(route))
    if hops[-1] in hops[:-1] or len(hops) >= settings.max_rounds:
        why = f"I stopped because the task kept being handed on: {' → '.join(route)}."
        return Stopped(reason=why, cause="loop" if hops[-1] in hops[:-1] else "too_many_rounds")
    return too_many(len(turn.steps) + 1, settings) or too_large([task], settings)


def _cycle(names: list[str]) -> str:
    return f"plan → {', '.join(dict.fromkeys(names))} → plan"


def identity(task: Task) -> str:
    return fingerprint(task.expert, task.operation, task.arguments, task.instruction, task.attach)
