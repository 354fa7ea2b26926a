"""An expert's request that another take its task over."""

from bulkheads.contract import Result
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.conversation.events import Assigned
from bulkheads.orchestrator.conversation.fold import Step
from bulkheads.orchestrator.conversation.views.experts import audience_of, may_be_steered, may_read
from bulkheads.orchestrator.planning.tasks import counted, name_tasks
from bulkheads.orchestrator.run import Run


def follow_handoff(run: Run, step: Step, result: Result) -> Result:
    """Add the task that is handed on. Returns the result, which is `denied` if it may not be."""
    source, passed, manifests = step.task.expert, result.handoff, run.parts.experts.manifests
    if passed is None or all(each.key != step.key for each in run.turn.steps):
        return result
    is_allowed = source in manifests and passed.expert in manifests[source].handoffs
    if not (is_allowed and may_read(passed.expert, audience_of(source, manifests))):
        answer = f"{source} may not hand over to {passed.expert}."
        return result.model_copy(update={"status": "denied", "answer": answer})
    attach = [name for name in passed.attach if name in step.task.attach]
    task = passed.model_copy(update={"id": None, "after": [], "attach": attach})
    name_tasks([task], [each.task.id for each in run.turn.steps])
    if fault := guards.before_handoff(run.turn, step, task, run.settings):
        run.add(fault)
    else:
        tasks, is_steered = counted(run.turn, [task]), may_be_steered(run.turn, step, manifests)
        run.add(
            Assigned(source="handoff", tasks=tasks, replaces=step.key, is_steered=is_steered),
            source,
        )
    return result
