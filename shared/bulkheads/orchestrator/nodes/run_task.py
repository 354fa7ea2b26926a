"""Send one task to its expert, and record any write or job that comes of it."""

from bulkheads.contract import FAILURES, Result, Task
from bulkheads.contract.attachment import accepts
from bulkheads.contract.caps import OnText
from bulkheads.orchestrator.approvals.recovery import as_a_repeat
from bulkheads.orchestrator.calls import call_expert
from bulkheads.orchestrator.draft import Draft
from bulkheads.orchestrator.pending import states, views, words
from bulkheads.orchestrator.rules import guards
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import Dispatch, State
from bulkheads.orchestrator.turn import Step


async def run_task(state: Dispatch, run: Run) -> State:
    step = Step.model_validate(state["step"])
    if fault := guards.too_large([step.task], run.settings):  # a rewritten thread skips `begin`
        step.result = Result.of(step.task, "refused", fault)
    if step.route and (manifest := run.parts.experts.manifests.get(step.task.expert)):
        _leave_files_behind(step, manifest.attachments)
    if step.result is None:
        draft = await _draft(state, run)
        before = draft and draft.sent
        step.result = await _send(run, step, state, draft.on_text if draft else None)
        if draft and step.result.status == "ok":
            draft.retract_unless_in(step.result.answer)
        step.streamed = draft.streamed if draft and draft.sent != before else {}
    # `gather` tells whether it has found another task's write, and applies one that asks nobody.
    if not step.is_found_done and all(each.required for each in step.result.proposals):
        run.stream(step)
    return {"returned": [step.model_dump(mode="json")]}


def _leave_files_behind(step: Step, taken: list[str]) -> None:
    """A planner would correct a refusal, but an expert that hands over cannot."""
    task = step.task
    step.left_out += [each.name for each in task.attachments if not accepts(taken, each.mime_type)]
    task.attachments = [each for each in task.attachments if each.name not in step.left_out]
    task.attach = [name for name in task.attach if name not in step.left_out]


async def _draft(state: Dispatch, run: Run) -> Draft | None:
    """An answer that is to be translated is not streamed. Its translation is."""
    if not (given := state.get("draft")):
        return None
    draft = Draft(run, given["replies"], given["streamed"], given["lead"])
    is_wanted = draft.on_text and not await run.parts.planner.translates(run, given["language"])
    return draft if is_wanted else None


async def _send(run: Run, step: Step, state: Dispatch, on_text: OnText | None) -> Result:
    task, turn_id = step.task, state["turn_id"]
    result, span = await call_expert(
        run, task, state["trace_id"], on_text=on_text, max_model_calls=state["max_model_calls"]
    )
    task.inputs, task.attachments = {}, []  # the span has the one, and `messages` the other
    step.spans.append(span)
    step.write_id = result.write_id if task.operation else None
    if result.status in FAILURES:
        return await as_a_repeat(run, task, result)
    if result.status == "pending":
        return await _follow(run, task, result, turn_id)
    result.ticket = None  # only ours mean something to our users
    if result.status == "needs_approval":
        if not 0 < len(result.proposals) <= run.settings.max_tasks:
            return Result.of(task, "failed", f"{task.expert} gave no usable reply.")
        shown = await run.writes.propose(turn_id, task, result.proposals)
        step.writes, result.proposals = dict.fromkeys(shown), list(shown.values())
    return result


async def _follow(run: Run, task: Task, started: Result, turn_id: str) -> Result:
    running = states.running(started, run.parts.experts.manifests[task.expert].limits)
    row = await run.writes.follow_job(turn_id, task, started, running | {"asker": run.asker})
    if (ended := views.outcome(row)) and not ended.proposals:  # this request is a repeat
        await run.writes.mark_told(row)
        return ended.model_copy(update={"task_id": task.id})
    answer = f"{started.answer} {words.will_tell(row, run.thread)}"
    return started.model_copy(update={"answer": answer, "ticket": row.id, "proposals": []})
