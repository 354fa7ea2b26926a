"""Which tasks may run, and in what order. Pure functions over a turn."""

from collections import Counter
from collections.abc import Collection, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import count

from bulkheads.contract import Result, Task
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.rules import guards
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.turn import Step, Turn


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
) -> str | None:
    """What is wrong with the ids and `after` of new tasks, if anything."""
    ids = Counter([*earlier, *(task.id for task in tasks)])
    for task in tasks:
        if ids[task.id] > 1:
            return f"There is a duplicate id: more than one task is called {task.id!r}."
        if missing := [name for name in task.after if name not in ids]:
            return f"Task {task.id!r} comes after {missing[0]!r}, but no task has that id."
    if (links := sum(len(task.after) for task in tasks)) > (most := 5 * settings.max_tasks):
        return f"The tasks' `after` lists name {links:,} results, and the limit is {most:,}."
    needs = {str(task.id): task.after for task in tasks}
    depth: dict[str, int] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            depth[name] = 1 + max((depth[other] for other in needs.get(name, [])), default=0)
    except CycleError as cycle:
        return f"There is a cycle in `after`: {' → '.join(cycle.args[1])}."
    if max(depth.values(), default=0) > settings.max_nesting:
        return f"`after` chains more than {settings.max_nesting} tasks, which is the limit."
    return None


def ready(turn: Turn) -> list[Step]:
    """The steps that have not run, and whose inputs are all there."""
    done = {step.task.id for step in turn.steps if step.finished}
    return [s for s in turn.steps if s.result is None and done.issuperset(s.task.after)]


def needs_planner(turn: Turn) -> bool:
    """Whether to plan on, once nothing can run. A refusal is corrected before any approval."""
    goes_on = turn.then == "plan" and not turn.pending_writes()
    unread = [step for step in turn.steps if step.round > turn.reviewed and step.is_for_planner]
    is_refused = any(step.result and step.result.status == "refused" for step in unread)
    return not turn.stopped and (goes_on or (is_refused and turn.planner == "model"))


def skip_blocked(turn: Turn) -> list[Step]:
    """End the steps that can no longer run, and return them."""
    skipped = []
    while blocked := [(step, why) for step in ready(turn) if (why := _blocker(turn, step))]:
        for step, why in blocked:
            step.result = Result.of(step.task, "skipped", why)
            skipped.append(step)
    return skipped


def _blocker(turn: Turn, step: Step) -> str | None:
    what = f"{step.task.operation or 'the task'} at {step.task.expert}"
    if turn.stopped:
        return f"I did not run {what}, because the request was stopped."
    for other in turn.steps:
        if other.task.id in step.task.after and other.result and other.result.status != "ok":
            if other.result.status == "pending":
                return (
                    f"I did not run {what}, because it needs {other.task.id!r}, which is still "
                    "pending. Ask for it again when that has ended."
                )
            return f"I did not run {what}, because it needed {other.task.id!r} to succeed."
    return None


def follow_handoff(
    turn: Turn,
    step: Step,
    result: Result,
    manifests: Mapping[str, Manifest],
    settings: OrchestratorSettings,
) -> Result:
    """Turn an expert's handoff into one more task, if its manifest and the guards allow.

    Returns the result, which is `denied` if the manifest does not.
    """
    source, passed = step.task.expert, result.handoff
    if passed is None:
        if step.task.reply_to and turn.rounds == 0:
            turn.then = "plan"  # the reply was a new request
        return result
    if passed.expert not in manifests[source].handoffs or not turn.may_read(passed.expert, step):
        answer = f"{source} may not hand over to {passed.expert}."
        return result.model_copy(update={"status": "denied", "answer": answer})
    task = passed.model_copy(update={"id": None, "after": [], "attach": step.task.attach})
    name_tasks([task], [each.task.id for each in turn.steps])
    if fault := guards.before_handoff(turn, step, task, settings):
        turn.stopped = fault
        return result
    for waiting in turn.steps:
        after = waiting.task.after
        waiting.task.after = [str(task.id) if name == step.task.id else name for name in after]
    turn.add(task, [*step.route, source]).is_lookup = step.is_lookup
    return result


def separate_twins(turn: Turn, returned: Collection[str | None]) -> None:
    """Two tasks that spell one write differently have one key, yet both count.

    Only the expert can tell that they are equal. So the one that came back later is sent again,
    as that write's next occurrence.
    """
    writes = [step for step in turn.steps if step.write_id]
    taken: set[tuple[str, str | None, int]] = set()
    for step in sorted(writes, key=lambda step: step.task.id in returned):
        while (place := (step.task.expert, step.write_id, step.task.occurrence)) in taken:
            step.task.occurrence += 1
            step.result, step.writes = None, {}
        taken.add(place)
