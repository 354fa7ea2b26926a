"""The limits of one request. Each check returns why it stops, or None."""

import json
from itertools import pairwise
from typing import Any

from bulkheads.contract import Task, fingerprint
from orchestrator.settings import OrchestratorSettings
from orchestrator.turn import Step, Turn


def too_many(tasks: int, settings: OrchestratorSettings) -> str | None:
    if tasks > settings.max_tasks:
        return f"That is too many tasks: {tasks}, and the limit is {settings.max_tasks} a request."
    return None


def too_large(tasks: list[Task], settings: OrchestratorSettings) -> str | None:
    for task in tasks:
        if _depth(task.arguments) > settings.max_nesting:
            return f"The arguments of {task.id!r} are nested more than {settings.max_nesting} deep."
        size = len(task.instruction or json.dumps(task.arguments, ensure_ascii=False))
        if size > settings.max_message_chars:
            return (
                f"Task {task.id!r} is over the limit of {settings.max_message_chars:,} characters."
            )
    return None


def before_planning(turn: Turn, settings: OrchestratorSettings) -> str | None:
    if turn.rounds >= settings.max_rounds:
        cycle = _cycle([step.task.expert for step in turn.steps if step.round == turn.rounds])
        return f"I stopped after {turn.rounds} rounds of planning, which kept going: {cycle}."
    if turn.model_calls >= settings.max_model_calls:
        return (
            f"I stopped because this request used all its {settings.max_model_calls} model calls."
        )
    return None


def before_tasks(turn: Turn, tasks: list[Task], settings: OrchestratorSettings) -> str | None:
    """A plan that asks only for what was already done, with no write since, is a loop."""
    done: set[str] = set()
    for step in turn.steps:
        done = {_same(step.task)} if step.writes else done | {_same(step.task)}
    if all(_same(task) in done for task in tasks):
        cycle = _cycle([f"{task.expert}.{task.operation or 'instruction'}" for task in tasks])
        return f"I stopped because the plan was repeating itself: {cycle}."
    return too_many(len(turn.steps) + len(tasks), settings) or too_large(tasks, settings)


def before_handoff(
    turn: Turn, step: Step, task: Task, settings: OrchestratorSettings
) -> str | None:
    route = [*step.route, step.task.expert, task.expert]
    hops = list(pairwise(route))
    if hops[-1] in hops[:-1] or len(hops) >= settings.max_rounds:
        return f"I stopped because the task kept being handed on: {' → '.join(route)}."
    return too_many(len(turn.steps) + 1, settings) or too_large([task], settings)


def _cycle(names: list[str]) -> str:
    return f"plan → {', '.join(dict.fromkeys(names))} → plan"


def _same(task: Task) -> str:
    return fingerprint(task.expert, task.operation, task.arguments, task.instruction)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [v for each in level for v in (each.values() if isinstance(each, dict) else each)]
    return depth
