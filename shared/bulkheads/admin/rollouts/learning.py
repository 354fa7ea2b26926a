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
class Lesson:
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
    def copy_is_sample(self) -> bool:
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
    ) -> Lesson:
        """The copy starts with the call, since a write that follows would change its answer."""
        operation = _operation(task) + (" (approved)" if is_approved else "")
        # Calls of one request queue behind each other, so only the first one's time is evidence.
        is_timed = next(self._call_numbers(task.trace_id, task.expert, operation)) == 0
        lesson = Lesson(rollout, revisions, task, side, operation, is_approved, is_timed)
        wants_pairs = side == "candidate" and not self._has_plenty(rollout, side, operation)
        if not is_approved and (lesson.copy_is_sample or wants_pairs):
            other = "stable" if side == "candidate" else "candidate"
            lesson.copy = self._background.start(revisions.copy(other, task))
        return lesson

    async def learn(self, lesson: Lesson, real: Try) -> None:
        """A doubt is on record before its sample, so no stage passes while it is looked into."""
        tries = await self._both(lesson, real)
        if (pair := self._pair(lesson, tries)) is None:
            await self._count(lesson, tries)
            return
        suspects = await pair.suspects()
        if judge := self._judge_for(pair):
            await self._add(lesson, {JUDGED: Tally(calls=1, unlike=int(not pair.is_alike))})
            if not (pair.is_alike or judge.is_busy):
                self._background.start(self._have_judged(lesson, pair, judge))
        # The copy may have come after the write that was proposed, and been refused for that.
        if real.result.proposals and "status" in suspects and not has_failed(pair.candidate):
            if "status" in await pair.settle(suspects):
                await self._count(lesson, tries)
        else:
            await self._count(lesson, tries)
            await pair.settle(suspects)

    async def learn_abandonment(self, lesson: Lesson, waited_ms: float) -> None:
        """The copy counts as abandoned too, if it took as long as its user would wait."""
        tallies = {lesson.side: Tally(calls=1, abandoned=1)}
        if lesson.copy and lesson.copy_is_sample and not _is_idle(copied := await lesson.copy):
            is_late = copied.ms >= waited_ms
            tallies[copied.side] = tallies[lesson.side] if is_late else self._tally(lesson, copied)
        await self._add(lesson, tallies)

    async def learn_rejection(self, rollout: Rollout, user: str, task: Task, revision: str) -> None:
        """It counts only while both revisions have users, since nobody rejects a copy."""
        is_moved = await self._rollouts.is_moved(rollout, user)
        is_its_own = revision == (rollout.revision if is_moved else rollout.stable_revision)
        if is_its_own and rollout.stage not in ("shadow", 100):
            tally = {"candidate" if is_moved else "stable": Tally(rejected=1)}
            number = await self._rollouts.number(rollout, user)
            await self._samples.add(rollout, number, _operation(task), tally)

    async def _both(self, lesson: Lesson, real: Try) -> dict[str, Try]:
        copy: Awaitable[Try] | None = lesson.copy
        falls_short = real.side == "candidate" and shortfall(real.result) not in (None, "errors")
        if copy is None and falls_short and not lesson.is_approved:  # stable may excuse it
            copy = lesson.revisions.copy("stable", lesson.task)
        # Nothing copies a job or a wrapped graph.
        if copy is None or was_passed_over((copied := await copy).result):
            return {real.side: real}
        return {real.side: real, copied.side: copied}

    async def _count(self, lesson: Lesson, tries: dict[str, Try]) -> None:
        counted = [*tries.values()] if lesson.copy_is_sample else [tries[lesson.side]]
        # Stable alone has those at first, and they would thin out its shares.
        if lesson.is_approved and lesson.rollout.stage == "shadow":
            return
        is_excusable = len(counted) < len(tries)
        stables = tries["stable"].result if is_excusable else None
        if not any(map(_is_idle, counted)):
            await self._add(lesson, {t.side: self._tally(lesson, t, stables) for t in counted})

    def _pair(self, lesson: Lesson, tries: dict[str, Try]) -> Pair | None:
        if len(tries) < 2 or not all(is_comparable(t.side, t.result) for t in tries.values()):
            return None
        rollout, revisions = lesson.rollout, lesson.revisions
        is_sealed = revisions.clients["stable"].manifests[rollout.expert].sealed
        results = tries["stable"].result, tries["candidate"].result
        return Pair(rollout, revisions, self._findings, lesson.task, *results, is_sealed)

    def _judge_for(self, pair: Pair) -> Judge | None:
        if not pair.task.instruction or pair.is_sealed or has_failed(pair.candidate):
            return None
        return None if self._has_plenty(pair.rollout, JUDGED, "instructions") else self._judge

    async def _have_judged(self, lesson: Lesson, pair: Pair, judge: Judge) -> None:
        await self._add(lesson, {JUDGED: await pair.judged(judge)})

    def _tally(self, lesson: Lesson, tried: Try, stables: Result | None = None) -> Tally:
        rollout = lesson.rollout
        usual = self._samples.so_far(rollout, "stable", lesson.operation).typical("ms")
        slow_ms = usual and usual * TAIL * rollout.plan.max_slowdown
        return tally_of(tried.result, tried.ms if lesson.is_timed else None, slow_ms, stables)

    def _has_plenty(self, rollout: Rollout, side: str, operation: str) -> bool:
        tally = self._samples.so_far(rollout, side, operation)
        return tally["read" if side == JUDGED else "calls"] >= PLENTY * rollout.plan.min_samples

    async def _add(self, lesson: Lesson, by_side: dict[str, Tally]) -> None:
        number = await self._rollouts.number(lesson.rollout, lesson.revisions.who.user)
        await self._samples.add(lesson.rollout, number, lesson.operation, by_side)


def _operation(task: Task) -> str:
    return task.operation or "instructions"


def _is_idle(tried: Try) -> bool:
    """A task that was never worked on is no sign of health."""
    is_denied = tried.result.status == "denied" and not has_failed(tried.result)
    return is_denied or was_passed_over(tried.result)
