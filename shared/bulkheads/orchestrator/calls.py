"""One call to one expert in a turn, and the span that records it."""

import logging
import time
from dataclasses import replace
from functools import partial

from bulkheads.contract import Result, Task
from bulkheads.contract.attachment import size
from bulkheads.contract.caps import OnText, without_unstorable
from bulkheads.fleet.writes import WasOnlyCopy, final_outcome
from bulkheads.identity.tokens import Approval
from bulkheads.orchestrator.admission.pace import BYTE_COST, EXPERT_RUN_COST
from bulkheads.orchestrator.briefing import briefed
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import Span

logger = logging.getLogger(__name__)


async def call_expert(
    run: Run,
    task: Task,
    approval: Approval | None = None,
    was_only_copy: WasOnlyCopy | None = None,
    on_text: OnText | None = None,
) -> tuple[Result, Span]:
    experts = run.parts.experts
    cost = EXPERT_RUN_COST if approval or task.instruction else 1
    await run.pay(cost + size(task.attachments) * BYTE_COST)
    started, deadline = time.time(), run.deadline
    if manifest := experts.manifests.get(task.expert):
        task = await briefed(task, manifest, run.parts.facts, run.user, run.thread)
        task = experts.with_deadline(task.model_copy(update={"deadline": deadline}))

    result = await run.parts.transport.send(task, replace(run.who, on_text=on_text), approval)
    if approval:
        settle = partial(experts.settle, task, run.who, approval)
        result = await final_outcome(result, settle, was_only_copy)
    logger.info(
        "task ended: trace=%s expert=%r status=%s", task.trace_id, task.expert, result.status
    )
    if result.status == "timeout" and task.deadline == deadline and deadline.timestamp() > started:
        most = run.settings.request_deadline_seconds
        result.answer = f"I could wait no longer for {task.expert}: a request may take {most:g} s."

    span = Span.of("write" if approval else "task", task, result, started)
    span.steps = result.steps if manifest and manifest.return_steps else []
    run.parts.on_span(span)
    return without_unstorable(result).model_copy(update={"steps": []}), span
