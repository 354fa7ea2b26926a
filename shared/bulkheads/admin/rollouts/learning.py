"""What a rollout learns from one user's call, after that user has had their answer."""

import asyncio
import itertools
from collections.abc import Awaitable
from dataclasses import dataclass
from functools import lru_cache

from bulkheads.admin.background import Background
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.pairs import Pair, is_comparable
from bulkheads.admin.rollouts.record import Rollout, Rollouts
from bulkheads.admin.rollouts.revisions import Revisions, Try
from bulkheads.admin.rollouts.samples import Samples
from bulkheads.admin.rollouts.tally import (
    JUDGED,
    Tally,
    has_failed,
    shortfall,
    tally_of,
    was_passed_over,
)
from bulkheads.contract import Result, Task

TAIL = 4
"""A call is very slow at this many times `max_slowdown` times the stable revision's usual time."""
PLENTY = 20
"""Past this many times `min_samples`, no more is spent on copies that only compare, or a judge."""


@dataclass
class ShadowSample:
    """One user's call, and its copy to the other revision."""

    rollout: Rollout
    revisions: Revisions
    task: Task
    side: str
    operation: str
    is_approved: bool
    is_timed: bool
    copy: asyncio.Task[Try] | None = None

    @property
    def copy_is_counted(self) -> bool:
        """At the first and the last stage one revision has no users, and is measured on copies."""
        return self.rollout.stage in ("shadow", 100)


class Learner:
    def __init__(
        self,
        rollouts: Rollouts,
        samples: Samples,
        findings: Findings,
        judge: Judge | None,
        background: Background,
    ) -> None:
        self._rollouts, self._samples, self._findings = rollouts, samples, findings
        self._judge, self._background = judge, background
        self._call_numbers = lru_cache(maxsize=1024)(lambda *_: itertools.count())

    def begin(
        self, rollout: Rollout, revisions: Revisions, task: Task, side: str, *, is_approved: bool
    ) -> ShadowSample:
        """The copy starts with the call, since a write that follows would change its answer."""
        operation = _operation(task) + (" (approved)" if is_approved else "")
        # Calls of one request queue behind each other, so only the first one's time is evidence.
        is_timed = next(self._call_numbers(revisions.who.trace_id, task.expert, operation)) == 0
        sample = ShadowSample(rollout, revisions, task, side, operation, is_approved, is_timed)
        wants_pairs = side == "candidate" and not self._has_plenty(rollout, side, operation)
        if not is_approved and (sample.copy_is_counted or wants_pairs):
            other = "stable" if side == "candidate" else "candidate"
            sample.copy = self._background.start(revisions.copy(other, task))
        return sample

    async def learn(self, sample: ShadowSample, real: Try) -> None:
        """A doubt is on record before its sample, so no stage passes while it is looked into."""
        tries = await self._both(sample, real)
        if (pair := self._pair(sample, tries)) is None:
            await self._count(sample, tries)
            return
        suspects = await pair.suspects()
        if judge := self._judge_for(pair):
            await self._add(sample, {JUDGED: Tally(calls=1, unlike=int(not pair.is_alike))})
            if not (pair.is_alike or judge.is_busy):
                self._background.start(self._have_judged(sample, pair, judge))
        # The copy may have come after the write that was proposed, and been refused for that.
        if real.result.proposals and "status" in suspects and not has_failed(pair.candidate):
            if "status" in await pair.settle(suspects):
                await self._count(sample, tries)
        else:
            await self._count(sample, tries)
            await pair.settle(suspects)

    async def learn_abandonment(self, sample: ShadowSample, waited_ms: float) -> None:
        """The copy counts as abandoned too, if it took as long as its user would wait."""
        tallies = {sample.side: Tally(calls=1, abandoned=1)}
        if sample.copy and sample.copy_is_counted and not _is_idle(copied := await sample.copy):
            is_late = copied.ms >= waited_ms
            tallies[copied.side] = tallies[sample.side] if is_late else self._tally(sample, copied)
        await self._add(sample, tallies)

    async def learn_rejection(self, rollout: Rollout, user: str, task: Task, revision: str) -> None:
        """It counts only while both revisions have users, since nobody rejects a copy."""
        is_moved = await self._rollouts.is_moved(rollout, user)
        is_its_own = revision == (rollout.revision if is_moved else rollout.stable_revision)
        if is_its_own and rollout.stage not in ("shadow", 100):
            tally = {"candidate" if is_moved else "stable": Tally(rejected=1)}
            number = await self._rollouts.number(rollout, user)
            await self._samples.add(rollout, number, _operation(task), tally)

    async def _both(self, sample: ShadowSample, real: Try) -> dict[str, Try]:
        copy: Awaitable[Try] | None = sample.copy
        falls_short = real.side == "candidate" and shortfall(real.result) not in (None, "errors")
        if copy is None and falls_short and not sample.is_approved:  # stable may excuse it
            copy = sample.revisions.copy("stable", sample.task)
        # Nothing copies a job or a wrapped graph.
        if copy is None or was_passed_over((copied := await copy).result):
            return {real.side: real}
        return {real.side: real, copied.side: copied}

    async def _count(self, sample: ShadowSample, tries: dict[str, Try]) -> None:
        counted = [*tries.values()] if sample.copy_is_counted else [tries[sample.side]]
        # Stable alone has those at first, and they would thin out its shares.
        if sample.is_approved and sample.rollout.stage == "shadow":
            return
        is_excusable = len(counted) < len(tries)
        stables = tries["stable"].result if is_excusable else None
        if not any(map(_is_idle, counted)):
            await self._add(sample, {t.side: self._tally(sample, t, stables) for t in counted})

    def _pair(self, sample: ShadowSample, tries: dict[str, Try]) -> Pair | None:
        if len(tries) < 2 or not all(is_comparable(t.side, t.result) for t in tries.values()):
            return None
        rollout, revisions = sample.rollout, sample.revisions
        is_sealed = revisions.clients["stable"].manifests[rollout.expert].sealed
        results = tries["stable"].result, tries["candidate"].result
        return Pair(rollout, revisions, self._findings, sample.task, *results, is_sealed)

    def _judge_for(self, pair: Pair) -> Judge | None:
        if not pair.task.instruction or pair.is_sealed or has_failed(pair.candidate):
            return None
        return None if self._has_plenty(pair.rollout, JUDGED, "instructions") else self._judge

    async def _have_judged(self, sample: ShadowSample, pair: Pair, judge: Judge) -> None:
        await self._add(sample, {JUDGED: await pair.judged(judge)})

    def _tally(self, sample: ShadowSample, tried: Try, stables: Result | None = None) -> Tally:
        rollout = sample.rollout
        usual = self._samples.so_far(rollout, "stable", sample.operation).typical("ms")
        slow_ms = usual and usual * TAIL * rollout.plan.max_slowdown
        return tally_of(tried.result, tried.ms if sample.is_timed else None, slow_ms, stables)

    def _has_plenty(self, rollout: Rollout, side: str, operation: str) -> bool:
        tally = self._samples.so_far(rollout, side, operation)
        return tally["read" if side == JUDGED else "calls"] >= PLENTY * rollout.plan.min_samples

    async def _add(self, sample: ShadowSample, by_side: dict[str, Tally]) -> None:
        number = await self._rollouts.number(sample.rollout, sample.revisions.who.user)
        await self._samples.add(sample.rollout, number, sample.operation, by_side)


def _operation(task: Task) -> str:
    return task.operation or "instructions"


def _is_idle(tried: Try) -> bool:
    """A task that was never worked on is no sign of health."""
    is_denied = tried.result.status == "denied" and not has_failed(tried.result)
    return is_denied or was_passed_over(tried.result)
