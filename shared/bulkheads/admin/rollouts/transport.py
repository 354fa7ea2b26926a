"""A `Transport` that sends each task to its user's revision, and learns from how it went."""

import asyncio
import itertools
import logging
import time
from collections.abc import Coroutine
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from bulkheads.admin.rollouts.control import Control
from bulkheads.admin.rollouts.differences import difference
from bulkheads.admin.rollouts.record import Rollout, Rollouts
from bulkheads.admin.rollouts.samples import Samples, counts_of_call, counts_of_difference
from bulkheads.contract import FAILURES, Result, Task
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal, Transport
from bulkheads.identity.tokens import Approval
from bulkheads.storage.counters import Counts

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


class RolloutTransport:
    def __init__(
        self, experts: ExpertClient, rollouts: Rollouts, samples: Samples, control: Control
    ) -> None:
        self._experts, self._rollouts = experts, rollouts
        self._samples, self._control = samples, control
        self._background: set[asyncio.Task[Any]] = set()
        self._call_numbers = lru_cache(maxsize=1024)(lambda *_: itertools.count())

    async def send(self, task: Task, who: Principal, approval: Approval | None = None) -> Result:
        is_known = task.expert in self._experts.manifests
        rollout = await self._rollouts.in_effect(task.expert) if is_known else None
        if rollout is None:
            return await self._experts.send(task, who, approval)

        sides: dict[str, Transport] = {
            "stable": self._experts,
            "candidate": self._experts.at(rollout.url),
        }
        operation = (task.operation or "instructions") + (" (approved)" if approval else "")
        # Calls of one request queue behind each other, so only the first one's time is evidence.
        timed = next(self._call_numbers(task.trace_id, task.expert, operation)) == 0

        async def to(side: str, task: Task) -> _Try:
            started = time.perf_counter()
            result = await sides[side].send(task, who, approval)
            return _Try(side, result, (time.perf_counter() - started) * 1000 if timed else None)

        moved = await self._rollouts.is_moved(rollout, who.user)
        side, other = ("candidate", "stable") if moved else ("stable", "candidate")
        if task.operation and task.operation not in rollout.operations:
            return (await to(side, task)).result  # stable has nothing to compare it with

        # At the first and the last stage one revision has no users, so it is measured on copies.
        copy = None
        reads = task.operation is None or rollout.operations[task.operation] == "read"
        if rollout.stage in ("shadow", 100) and reads and approval is None:
            copy = self._in_background(to(other, task.model_copy(update={"shadow": True})))
        first = last = await to(side, task)
        # An approved write may have used up its key, so it is sent again only if it never arrived.
        status = first.result.status
        if (
            moved
            and first.failed
            and (status == "unavailable" if approval else status != "unknown")
        ):
            who = replace(who, on_text=None)  # the candidate may have begun its answer
            last = await to("stable", task.model_copy(update={"deadline": who.waits_until}))
            last.result.usage += first.result.usage
            last.result.retries += first.result.retries + 1
        if last is first or not last.failed:  # failing on both says nothing against the candidate
            self._in_background(self._learn(rollout, who.user, task, operation, first, copy))
        return last.result

    async def poll(
        self, expert: str, ticket: str, who: Principal, *, cancel: bool = False
    ) -> Result | None:
        """Both revisions have the job's record. If it is started anew, that is on its user's."""
        sides = [self._experts]
        if expert in self._experts.manifests and (
            rollout := await self._rollouts.in_effect(expert)
        ):
            moved = await self._rollouts.is_moved(rollout, who.user)
            sides.insert(0 if moved else 1, self._experts.at(rollout.url))
        for side in sides:
            if result := await side.poll(expert, ticket, who, cancel=cancel):
                return result
        return None

    async def aclose(self) -> None:
        """Drop the copies and samples that are still on their way."""
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    async def _learn(
        self,
        rollout: Rollout,
        user: str,
        task: Task,
        operation: str,
        real: _Try,
        copy: asyncio.Task[_Try] | None,
    ) -> None:
        tries = {real.side: real}
        # The copy of a write or of a job is skipped, so there is nothing to compare.
        if copy and real.result.status not in ("needs_approval", "pending"):
            copied = await copy
            tries[copied.side] = copied
        # No user can open a breaker, nor choose on which revision one and the same task breaks.
        link = self._experts.at(rollout.url).link(rollout.expert, shadow=real.side != "candidate")
        is_down = "candidate" in tries and tries["candidate"].failed and link.is_open
        broke = len(tries) == 2 and any(each.result.status == "failed" for each in tries.values())
        try:
            counts = _counts(task, operation, tries, self._experts.manifests[task.expert].sealed)
            evidence = await self._samples.add(rollout, counts, None if is_down or broke else user)
            if "candidate" in tries and evidence.verdict.outcome == "worse":
                await self._control.roll_back(rollout, evidence)
        except Exception:  # the next sample tries again
            logger.exception("The rollout of %s could not be judged.", rollout.expert)

    def _in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task


def _counts(task: Task, operation: str, tries: dict[str, _Try], sealed: bool) -> Counts:
    # A task that was never worked on is no sign of health.
    idle = any(t.result.status in ("denied", "skipped") and not t.failed for t in tries.values())
    counts: Counts = {}
    for each in () if idle else tries.values():
        counts |= counts_of_call(each.side, operation, each.ms, each.failed)
    results = [tries[side].result for side in ("stable", "candidate") if side in tries]
    if len(results) == 2 and (found := difference(task, results[0], results[1], sealed=sealed)):
        counts |= counts_of_difference(operation, found)
    return counts
