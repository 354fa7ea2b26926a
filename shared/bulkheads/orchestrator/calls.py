"""One call to one expert in a turn, and the span that records it."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial

from bulkheads.contract import Result, Task
from bulkheads.contract.attachment import size
from bulkheads.contract.caps import OnText, without_unstorable
from bulkheads.fleet.experts import unreported_usage
from bulkheads.fleet.writes import WasOnlyCopy, final_outcome
from bulkheads.identity.tokens import Approval
from bulkheads.orchestrator.admission.pace import BYTE_COST, EXPERT_RUN_COST
from bulkheads.orchestrator.briefing import briefed
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import ABANDONED, Span, SpanKind

logger = logging.getLogger(__name__)


async def call_expert(
    run: Run,
    task: Task,
    trace_id: str,
    approval: Approval | None = None,
    was_only_copy: WasOnlyCopy | None = None,
    on_text: OnText | None = None,
    max_model_calls: int | None = None,
) -> tuple[Result, Span]:
    experts = run.parts.experts
    cost = EXPERT_RUN_COST if approval or task.instruction else 1
    await run.pay(cost + size(task.attachments) * BYTE_COST)
    started = time.time()
    who = replace(run.who, trace_id=trace_id, max_model_calls=max_model_calls, on_text=on_text)
    if manifest := experts.manifests.get(task.expert):
        task = await briefed(task, manifest, run.parts.facts, run.user, run.thread)

    kind: SpanKind = "write" if approval else "task"
    try:
        result = await run.parts.transport.send(task, who, approval)
        if approval:
            settle = partial(experts.settle, task, run.who, approval)
            result = await final_outcome(result, settle, was_only_copy)
    except asyncio.CancelledError:
        lost = Result.of(task, "timeout", usage=unreported_usage(task))
        unanswered = Span.of(kind, task, lost, started)
        _report(run, trace_id, task, unanswered.model_copy(update={"status": ABANDONED}))
        raise
    left = run.deadline.timestamp() - started
    if result.status == "timeout" and manifest and 0 < left <= manifest.limits.deadline_seconds:
        most = run.settings.request_deadline_seconds
        result.answer = f"I could wait no longer for {task.expert}: a request may take {most:g} s."

    span = Span.of(kind, task, result, started)
    span.steps = result.steps if manifest and manifest.return_steps else []
    _report(run, trace_id, task, span)
    return without_unstorable(result).model_copy(update={"steps": [], "error": None}), span


def _report(run: Run, trace_id: str, task: Task, span: Span) -> None:
    ending = f"{span.status} error={span.error!r}" if span.error else span.status
    logger.info("task ended: trace=%s expert=%r status=%s", trace_id, task.expert, ending)
    run.report(trace_id, span)
