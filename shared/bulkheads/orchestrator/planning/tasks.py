"""The ids and the order of new tasks."""

from collections import Counter
from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import count

from bulkheads.contract import Task, fingerprint
from bulkheads.orchestrator.conversation.events import Stopped
from bulkheads.orchestrator.conversation.fold import Turn
from bulkheads.orchestrator.conversation.views.planner import PLANNED_FIELDS
from bulkheads.orchestrator.settings import OrchestratorSettings


def name_tasks(tasks: list[Task], taken: Collection[str | None]) -> None:
    """Give each task that has no id the next free one: t1, t2, ..."""
    used = {*taken, *(task.id for task in tasks)}
    free = (f"t{number}" for number in count(1) if f"t{number}" not in used)
    for task in tasks:
        task.id = task.id or next(free)


def rename_reused(tasks: list[Task], earlier: Collection[str | None]) -> None:
    """Keep the ids of tasks that were planned together apart from those of earlier ones."""
    renamed = {task.id: f"{task.id}.{len(earlier)}" for task in tasks if task.id in earlier}
    for task in tasks:
        task.after = [name if name == task.id else renamed.get(name, name) for name in task.after]
        task.id = renamed.get(task.id, task.id)


def order_fault(
    tasks: list[Task], earlier: Collection[str | None], settings: OrchestratorSettings
) -> Stopped | None:
    """What is wrong with the ids and `after` of new tasks, if anything."""
    ids = Counter([*earlier, *(task.id for task in tasks)])
    for task in tasks:
        if ids[task.id] > 1:
            why = f"There is a duplicate id: more than one task is called {task.id!r}."
            return Stopped(reason=why, cause="bad_request")
        if missing := [name for name in task.after if name not in ids]:
            why = f"Task {task.id!r} comes after {missing[0]!r}, but no task has that id."
            return Stopped(reason=why, cause="bad_request")
    if (links := sum(len(task.after) for task in tasks)) > (most := 5 * settings.max_tasks):
        why = f"The tasks' `after` lists name {links:,} results, and the limit is {most:,}."
        return Stopped(reason=why, cause="too_many_tasks")
    needs = {str(task.id): task.after for task in tasks}
    depth: dict[str, int] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            depth[name] = 1 + max((depth[other] for other in needs.get(name, [])), default=0)
    except CycleError as cycle:
        why = f"There is a cycle in `after`: {' → '.join(cycle.args[1])}."
        return Stopped(reason=why, cause="bad_request")
    if max(depth.values(), default=0) > settings.max_nesting:
        why = f"`after` chains more than {settings.max_nesting} tasks, which is the limit."
        return Stopped(reason=why, cause="nested_too_deep")
    return None


def counted(turn: Turn, tasks: Iterable[Task]) -> tuple[Task, ...]:
    """Keep the fields that a caller or a model may set, and number the tasks that are equal."""
    seen = Counter(_kind(step.task) for step in turn.steps if not step.is_carried)
    own = tuple(Task(**task.model_dump(include=PLANNED_FIELDS)) for task in tasks)
    for task in own:
        task.occurrence = seen[_kind(task)]
        seen[_kind(task)] += 1
    return own


def _kind(task: Task) -> str:
    # An instruction's wording is the model's invention, so it must not decide a write's key.
    return fingerprint(task.expert, task.operation, task.arguments)
