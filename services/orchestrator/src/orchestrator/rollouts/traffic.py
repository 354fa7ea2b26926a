"""Sending a task to its user's revision, and learning from how it went."""

import asyncio
import itertools
import logging
import time
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bulkheads.admin.rollouts.differences import difference
from bulkheads.contract import FAILURES, Result, Task
from bulkheads.identity.tokens import Approval
from orchestrator.rollouts import control, record, samples, users
from orchestrator.rollouts.record import Rollout
from orchestrator.run import Run
from orchestrator.service import background, experts

logger = logging.getLogger(__name__)


@dataclass
class _Try:
    side: str
    result: Result
    ms: float | None

    @property
    def failed(self) -> bool:
        # A denial without a revision is the server turning away our key, not the expert's word.
        shut_out = self.result.status == "denied" and not self.result.revision
        return shut_out or self.result.status in FAILURES | {"unknown"}


async def send(run: Run, task: Task, approval: Approval | None) -> Result:
    rollout = await record.in_effect(task.expert) if task.expert in experts.manifests else None
    if rollout is None:
        return await experts.send(task, run.who, approval)

    operation = (task.operation or "instructions") + (" (approved)" if approval else "")
    # Calls of one request queue behind each other, so only the first one's time is evidence.
    timed = next(_calls(task.trace_id, task.expert, operation)) == 0

    async def to(side: str, task: Task) -> _Try:
        started, url = time.perf_counter(), rollout.url if side == "candidate" else None
        result = await experts.send(task, run.who, approval, url)
        return _Try(side, result, (time.perf_counter() - started) * 1000 if timed else None)

    moved = await users.is_moved(rollout, run.who.user)
    side, other = ("candidate", "stable") if moved else ("stable", "candidate")
    if task.operation and task.operation not in rollout.operations:
        return (await to(side, task)).result  # stable has nothing to compare it with

    # At the first and the last stage one revision has no users, so it is measured on copies.
    copy = None
    reads = task.operation is None or rollout.operations[task.operation] == "read"
    if rollout.stage in ("shadow", 100) and reads and approval is None:
        copy = _in_background(to(other, task.model_copy(update={"shadow": True})))
    first = last = await to(side, task)
    # An approved write is tried again only if it never arrived: else its key is spent.
    status = first.result.status
    if moved and first.failed and (status == "unavailable" if approval else status != "unknown"):
        last = await to("stable", task.model_copy(update={"deadline": run.deadline}))
        last.result.usage += first.result.usage
        last.result.retries += first.result.retries + 1
    if last is first or not last.failed:  # what fails on both says nothing against the candidate
        _in_background(_learn(rollout, run.who.user, task, operation, first, copy))
    return last.result


async def _learn(
    rollout: Rollout,
    user: str,
    task: Task,
    operation: str,
    real: _Try,
    copy: asyncio.Task[_Try] | None,
) -> None:
    tries = {real.side: real}
    if copy and real.result.status != "needs_approval":  # else the words asked for a write
        copied = await copy
        tries[copied.side] = copied
    # A task that was never worked on is no sign of health.
    idle = any(t.result.status in ("denied", "skipped") and not t.failed for t in tries.values())
    counts: samples.Counts = {}
    for each in () if idle else tries.values():
        counts |= samples.of_call(each.side, operation, each.ms, each.failed)
    both = len(tries) == 2
    if both and (found := difference(task, tries["stable"].result, tries["candidate"].result)):
        counts |= samples.of_difference(operation, found)
    # No user can open a breaker, nor choose on which revision one and the same task breaks.
    link = experts.link(rollout.expert, rollout.url, shadow=real.side != "candidate")
    is_down = "candidate" in tries and tries["candidate"].failed and link.is_open
    is_impartial = is_down or (both and any(t.result.status == "failed" for t in tries.values()))
    try:
        evidence = await samples.add(rollout, counts, None if is_impartial else user)
        if "candidate" in tries and evidence.verdict.outcome == "worse":
            await control.roll_back(rollout, evidence)
    except Exception:  # the next sample tries again
        logger.exception("The rollout of %s could not be judged.", rollout.expert)


@lru_cache(maxsize=1024)
def _calls(trace_id: str | None, expert: str, operation: str) -> Iterator[int]:
    return itertools.count()


def _in_background(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    task = asyncio.create_task(work)
    background.add(task)
    task.add_done_callback(background.discard)
    return task
