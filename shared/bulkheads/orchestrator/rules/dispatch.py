"""What each task is sent with: its inputs, its files, and its share of the model calls."""

from langchain_core.messages import AnyMessage

from bulkheads.contract import Result
from bulkheads.contract.attachment import size
from bulkheads.orchestrator.messages import named_files
from bulkheads.orchestrator.rules import guards, reply, schedule
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.state import Dispatch
from bulkheads.orchestrator.turn import Turn

_COPIES = 4
"""How many tasks that run side by side may each carry the most that one may."""


def dispatches(
    turn: Turn, messages: list[AnyMessage], settings: OrchestratorSettings
) -> list[Dispatch]:
    """The input of one `run_task` node for each task that is ready."""
    if not (steps := schedule.ready(turn)):
        return []
    # Tasks in words share what is left of the budget, less one call for the answer.
    in_words = [step.task.id for step in steps if step.task.instruction]
    left = max(0, settings.max_model_calls - turn.model_calls - 1)
    oversized = guards.too_much_input(turn, settings)
    files = named_files(messages, {name for step in steps for name in step.task.attach})
    room = _COPIES * settings.max_attachment_bytes
    budgets: dict[str | None, int] = {}
    for step in steps:
        task = step.task
        task.request_key = turn.request_key
        if task.instruction:
            share, spare = divmod(left, len(in_words))
            budgets[task.id] = share + (in_words.index(task.id) < spare)
        task.conversation, task.attachments = turn.conversation, []
        own = [files[name] for name in dict.fromkeys(task.attach) if name in files]
        most = min(room, settings.max_attachment_bytes)
        if missing := [name for name in task.attach if name not in files]:
            step.result = Result.of(
                task, "refused", f"There is no attachment {missing[0][:200]!r}."
            )
        elif size(own) > most:
            why = f"Its attachments are over the limit of {most:,} bytes."
            step.result = Result.of(task, "refused", why)
        elif task.id in oversized:
            step.result = Result.of(task, "refused", oversized[task.id])
        else:
            task.inputs, task.attachments = turn.inputs(task), own
            room -= size(own)
    sent = [
        Dispatch(
            step=step.model_dump(mode="json"),
            turn_id=turn.id,
            trace_id=turn.trace_id,
            max_model_calls=budgets.get(step.task.id),
        )
        for step in steps
    ]
    # Only the first answer in words is streamed, so that no two interleave.
    shown = [n for n, s in enumerate(steps) if s.task.instruction and not (s.is_lookup or s.result)]
    if shown:
        draft = {"replies": turn.replies, "streamed": turn.streamed, "lead": reply.lead(turn)}
        sent[shown[0]]["draft"] = draft | {"language": turn.language}
    return sent
