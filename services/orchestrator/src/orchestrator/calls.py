"""One call to one expert: what it is told, and the span that records it."""

import logging
import time

from bulkheads.contract import Result, Task
from bulkheads.contract.caps import json_size
from bulkheads.contract.values import unstorable
from bulkheads.identity.tokens import Approval
from orchestrator import metrics
from orchestrator.admission.pace import EXPERT_RUN_COST
from orchestrator.rollouts import traffic
from orchestrator.run import Run
from orchestrator.service import database, experts
from orchestrator.turn import Span

logger = logging.getLogger(__name__)


async def call_expert(
    run: Run, task: Task, approval: Approval | None = None
) -> tuple[Result, Span]:
    await run.pay(EXPERT_RUN_COST if approval or task.instruction else 1)
    started = time.time()
    task = await _as_sent(run, task)
    result = await traffic.send(run, task, approval)
    logger.info(
        "task ended: trace=%s expert=%r status=%s", task.trace_id, task.expert, result.status
    )

    if unstorable(result.data):  # it would end the run with no reply
        result.data = {"cut": True, "bytes": json_size(result.data)}

    manifest = experts.manifests.get(task.expert)
    span = Span(
        kind="write" if approval else "task",
        started_at=started,
        ms=round((time.time() - started) * 1000, 1),
        task=task.model_dump(mode="json", exclude_defaults=True),
        steps=result.steps if manifest and manifest.return_steps else [],
        **result.model_dump(include={"expert", "status", "revision", "retries", "usage"}),
    )
    metrics.observe(span)
    return result.model_copy(update={"steps": []}), span


async def _as_sent(run: Run, task: Task) -> Task:
    manifest = experts.manifests.get(task.expert)
    if manifest is None:
        return task
    known = await database.memory.load(run.who.user) if manifest.facts else {}
    facts = {name: known[name] for name in manifest.facts if name in known}
    return experts.with_deadline(task.model_copy(update={"facts": facts, "deadline": run.deadline}))
