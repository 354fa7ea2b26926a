"""What each task is sent with: its inputs, and its share of the request's model calls."""

from bulkheads.contract import Result
from bulkheads.orchestrator.rules import guards, schedule
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.state import Dispatch
from bulkheads.orchestrator.turn import Turn


def dispatches(turn: Turn, settings: OrchestratorSettings) -> list[Dispatch]:
    """The input of one `run_task` node for each task that is ready."""
    if not (steps := schedule.ready(turn)):
        return []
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
