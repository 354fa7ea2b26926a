"""What a rollout learns from one user's call, after that user has had their answer."""

import asyncio
import itertools
from dataclasses import dataclass
from functools import lru_cache

from bulkheads.admin.background import Background
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.pairs import Pair, is_comparable
from bulkheads.admin.rollouts.record import Rollout, Rollouts
from bulkheads.admin.rollouts.revisions import Revisions, Try
from bulkheads.admin.rollouts.samples import Samples
from bulkheads.admin.rollouts.tally import JUDGED, Tally, has_failed, tally_of
from bulkheads.contract import Task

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
        lesson = Lesson(rollout, revisions, task, side, operation, is_timed)
        wants_pairs = side == "candidate" and not self._has_plenty(rollout, side, operation)
        if not is_approved and (lesson.copy_is_sample or wants_pairs):
            other = "stable" if side == "candidate" else "candidate"
            lesson.copy = self._background.start(revisions.copy(other, task))
        return lesson

    async def learn(self, lesson: Lesson, real: Try) -> None:
        """A doubt is on record before its sample, so no stage passes while it is looked into."""
        tries = {real.side: real}
        # Nothing copies a job or a wrapped graph, and an older expert's copy proposes nothing.
        if lesson.copy and (copied := await lesson.copy).result.status != "skipped":
            tries[copied.side] = copied
        pair = self._pair(lesson, tries)
        suspects = await pair.suspects() if pair else {}
        judge = pair and self._judge_for(pair)
        if pair and judge:
            await self._add(lesson, {JUDGED: Tally(calls=1, unlike=int(not pair.is_alike))})

        counted = tries.values() if lesson.copy_is_sample else [real]
        if not any(map(_is_idle, counted)):
            await self._add(lesson, {each.side: self._tally(lesson, each) for each in counted})
        if pair and judge and not (pair.is_alike or judge.is_busy):
            self._background.start(self._have_judged(lesson, pair, judge))
        if pair:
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

    def _tally(self, lesson: Lesson, tried: Try) -> Tally:
        rollout = lesson.rollout
        usual = self._samples.so_far(rollout, "stable", lesson.operation).typical("ms")
        slow_ms = usual and usual * TAIL * rollout.plan.max_slowdown
        return tally_of(tried.result, tried.ms if lesson.is_timed else None, slow_ms)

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
    return tried.result.status in ("denied", "skipped") and not has_failed(tried.result)
