"""Take in the results of the tasks that ran side by side, and work out what they lead to."""

from bulkheads.orchestrator.admission.pace import BYTE_COST
from bulkheads.orchestrator.approvals.unasked import apply_unasked
from bulkheads.orchestrator.output import publish
from bulkheads.orchestrator.rules import guards, schedule
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import State
from bulkheads.orchestrator.turn import Step, Turn


async def gather(state: State, run: Run) -> State:
    turn, manifests = Turn.model_validate(state["turn"]), run.parts.experts.manifests
    steps = map(Step.model_validate, state.get("returned") or [])
    returned = {step.task.id: step for step in steps}
    turn.steps = [returned.get(step.task.id, step) for step in turn.steps]
    schedule.separate_twins(turn, returned)
    guards.cut_results(turn, returned, manifests, run.settings)
    for step in returned.values():
        turn.streamed, step.streamed = step.streamed or turn.streamed, {}
        if step.result and step.is_found_done:
            run.stream(step)
        if (result := step.result) and result.status == "handoff":
            step.result = schedule.follow_handoff(turn, step, result, manifests, run.settings)
    if proposing := [step for step in returned.values() if step.awaits_approval]:
        await apply_unasked(run, turn, proposing, state.get("messages") or [])
    if run.seconds_left() <= 0 and (schedule.ready(turn) or turn.then):
        turn.stopped = "I stopped because the request ran out of time."
    for step in schedule.skip_blocked(turn):
        run.stream(step)
    await run.pay(len(turn.model_dump_json()) * BYTE_COST)  # each step stores and streams it all
    return {**publish(turn), "returned": None}
