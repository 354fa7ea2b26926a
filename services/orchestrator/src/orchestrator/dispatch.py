"""Sending the ready tasks, taking in their results, and choosing what comes next."""

from typing import Any

from langgraph.runtime import Runtime
from langgraph.types import Send

from bulkheads.contract import FAILURES, Result, Task
from orchestrator import guards, ledger, schedule
from orchestrator.admission.pace import BYTE_COST
from orchestrator.approvals import book
from orchestrator.calls import call_expert
from orchestrator.output import publish
from orchestrator.run import Run
from orchestrator.service import experts, settings
from orchestrator.state import Dispatch, State
from orchestrator.turn import Step, Turn


def next_step(state: State) -> str | list[Send]:
    turn = Turn.model_validate(state["turn"])
    if guards.too_many(len(turn.steps), settings):  # a rewritten thread skips `begin`
        return "answer"
    if steps := schedule.ready(turn):
        return [Send("run_task", each) for each in _dispatches(turn, steps)]
    if turn.pending_writes():
        return "approve"
    return "plan" if turn.then == "plan" and not turn.stopped else "answer"


def _dispatches(turn: Turn, steps: list[Step]) -> list[Dispatch]:
    # Tasks in words share what is left of the budget, less one call for the answer.
    in_words = [step.task.id for step in steps if step.task.instruction]
    left = max(0, settings.max_model_calls - turn.model_calls - 1)
    oversized = guards.too_much_input(turn, settings)
    for step in steps:
        task = step.task
        task.request_key, task.trace_id = turn.request_key, turn.trace_id
        if task.instruction:
            share, spare = divmod(left, len(in_words))
            task.max_model_calls = share + (in_words.index(task.id) < spare)
        if task.id in oversized:
            step.result = Result.of(task, "refused", oversized[task.id])
        else:
            task.inputs = turn.inputs(task.after)
    return [{"step": step.model_dump(mode="json"), "turn_id": turn.id} for step in steps]


async def run_task(state: Dispatch, runtime: Runtime[Any]) -> State:
    run, step = Run.of(runtime), Step.model_validate(state["step"])
    if fault := guards.too_large([step.task], settings):  # a rewritten thread skips `begin`
        step.result = Result.of(step.task, "refused", fault)
    if step.result:
        run.stream(step.result)
        return {"returned": [step.model_dump(mode="json")]}
    step.result, span = await call_expert(run, step.task)
    step.task.inputs = {}  # the span has them
    step.spans.append(span)
    step.write_id = step.result.write_id if step.task.operation else None
    if step.result.status == "needs_approval":
        task, proposals = step.task, step.result.proposals
        if 0 < len(proposals) <= settings.max_tasks:
            shown = await book.propose(run, state["turn_id"], task, proposals)
            step.writes, step.result.proposals = dict.fromkeys(shown), list(shown.values())
        else:
            step.result = Result.of(task, "failed", f"{task.expert} gave no usable reply.")
    elif step.result.status in FAILURES:
        step.result = await _as_a_repeat(run, step.task, step.result)
    if not _is_found_done(step):
        run.stream(step.result)
    return {"returned": [step.model_dump(mode="json")]}


def _is_found_done(step: Step) -> bool:
    """A write that is found done may be another task's. `gather` finds that out, and tells it."""
    return step.write_id is not None and not step.writes


async def _as_a_repeat(run: Run, task: Task, failure: Result) -> Result:
    """A failure promises that nothing changed, which is untrue if an earlier try wrote."""
    rows = await book.may_have_landed(run, task)
    if not rows:
        return failure
    if task.operation and rows[0].state == "closed":
        return Result.model_validate(rows[0].result).model_copy(update={"task_id": task.id})
    answer = f"This was sent to {task.expert} before, and I cannot tell yet how it ended."
    return Result.of(task, "unknown", answer, usage=failure.usage)


async def gather(state: State, runtime: Runtime[Any]) -> State:
    run, turn = Run.of(runtime), Turn.model_validate(state["turn"])
    returned = {
        step.task.id: step for step in map(Step.model_validate, state.get("returned") or [])
    }
    turn.steps = [returned.get(step.task.id, step) for step in turn.steps]
    schedule.separate_twins(turn, returned)
    guards.cut_results(turn, returned, experts.manifests, settings)
    for step in returned.values():
        if step.result and _is_found_done(step):
            run.stream(step.result)
        if (result := step.result) and result.status == "handoff":
            step.result = schedule.follow_handoff(turn, step, result, experts.manifests, settings)
    if run.seconds_left() <= 0 and (schedule.ready(turn) or turn.then):
        turn.stopped = "I stopped because the request ran out of time."
    for result in schedule.skip_blocked(turn):
        run.stream(result)
    await run.pay(len(turn.model_dump_json()) * BYTE_COST)  # each step stores and streams it all

    if not schedule.ready(turn) and (pending := turn.pending_writes()):
        await ledger.record(run, turn)  # an approval may never come
        await book.mark_raised(run, pending)
    return {**publish(turn), "returned": None}
