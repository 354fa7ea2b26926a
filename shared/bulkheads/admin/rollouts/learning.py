"""What a rollout learns from one user's call."""

import asyncio
import itertools
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from bulkheads.admin.background import Background
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.pairs import Pair, is_comparable
from bulkheads.admin.rollouts.record import INSTRUCTIONS, Rollout, Rollouts, operation_of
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
from bulkheads.identity.tokens import Approval

TAIL = 4
"""A call is very slow at this many times `max_slowdown` times the stable revision's usual time."""
PLENTY = 20
"""Past this many times `min_samples`, no more is spent on copies that only compare, or a judge."""
CHECK_SECONDS = 2
"""The longest that a user waits, once the candidate has answered, for that to be checked."""


@dataclass
class ShadowSample:
    """One user's call, and its copy to the other revision."""

    rollout: Rollout
    revisions: Revisions
    task: Task
    is_moved: bool
    """Whether the stage gives this user to the candidate."""
    is_held: bool
    """Whether the operation stays on stable."""
    is_uncompared: bool
    is_approved: bool
    is_timed: bool = False
    copy: asyncio.Task[Try] | None = None

    @property
    def side(self) -> str:
        return "candidate" if self.is_moved and not self.is_held else "stable"

    @property
    def operation(self) -> str:
        return operation_of(self.task) + (" (approved)" if self.is_approved else "")

    @property
    def copy_is_counted(self) -> bool:
        """A revision that has no users for this operation is measured on copies."""
        return self.rollout.stage in ("shadow", 100) or (self.is_moved and self.is_held)


class Learner:
    def __init__(
        self,
        rollouts: Rollouts,
        samples: Samples,
        findings: Findings,
        judge: Judge | None,
        background: Background,
        default_role: str,
    ) -> None:
        self._rollouts, self._samples, self._findings = rollouts, samples, findings
        self._judge, self._background, self._default_role = judge, background, default_role
        self._call_numbers = lru_cache(maxsize=1024)(lambda *_: itertools.count())

    async def begin(
        self, rollout: Rollout, revisions: Revisions, task: Task, approval: Approval | None
    ) -> ShadowSample:
        """The copy starts with the call, since a write that follows would change its answer."""
        is_moved = await self._rollouts.is_moved(rollout, revisions.who.user)
        holds, name = await self._findings.holds(rollout), operation_of(task)
        # An approved write is never copied, so the candidate makes only what it has proposed.
        is_stables = approval is not None and approval.revision != rollout.revision
        sample = ShadowSample(
            *(rollout, revisions, task),
            is_moved=is_moved,
            is_held=is_stables or name in holds,
            is_uncompared=name in holds.uncompared,
            is_approved=approval is not None,
        )
        side, operation = sample.side, sample.operation
        # Calls of one request queue behind each other, so only the first one's time is evidence.
        numbers = self._call_numbers(revisions.who.trace_id, task.expert, operation)
        sample.is_timed = next(numbers) == 0
        wants_pairs = side == "candidate" or sample.is_held
        wants_pairs = wants_pairs and not self._has_plenty(rollout, side, operation)
        if not approval and (sample.copy_is_counted or wants_pairs):
            other = "stable" if side == "candidate" else "candidate"
            sample.copy = self._background.start(revisions.copy(other, task))
        return sample

    async def overruling(self, sample: ShadowSample, candidates: Try) -> Try | None:
        """Stable's copy, if the candidate's answer departs from it in a way that is not allowed."""
        overruling = None
        with suppress(TimeoutError):
            async with asyncio.timeout(CHECK_SECONDS):
                stables = await asyncio.shield(sample.copy) if sample.copy else None
                pair = stables and self._pair(sample, {"stable": stables, "candidate": candidates})
                overruling = stables if pair else None  # it stands if the check runs out of time
                if pair and not await pair.is_in_doubt():
                    return None
        return overruling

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
            if "status" in (differing := await pair.settle(suspects)):
                await self._count(sample, tries)
        else:
            await self._count(sample, tries)
            differing = await pair.settle(suspects)
        if sample.is_uncompared and (differing or pair.counts_as_compared):
            await self._findings.note_compared(sample.rollout, operation_of(sample.task))
        if differing:
            user = await self._rollouts.user(sample.rollout, sample.revisions.who.user)
            is_staff = sample.revisions.who.role not in (self._default_role, (self._default_role,))
            await pair.note_rewordings(differing, user.number, is_staff=is_staff)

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
            number = (await self._rollouts.user(rollout, user)).number
            await self._samples.add(rollout, number, operation_of(task), tally)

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
        # Stable alone has those meanwhile, and they would thin out its shares.
        if sample.is_approved and (sample.rollout.stage == "shadow" or sample.is_held):
            return
        is_excusable = sample.side == "candidate" and len(counted) < len(tries)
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
        return None if self._has_plenty(pair.rollout, JUDGED, INSTRUCTIONS) else self._judge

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
        rollout = sample.rollout
        user = await self._rollouts.user(rollout, sample.revisions.who.user)
        for side in by_side.keys() - {JUDGED}:
            if await self._rollouts.is_new_to(rollout, user, side):
                by_side[side] = Tally(by_side[side], users=1)
        await self._samples.add(rollout, user.number, sample.operation, by_side)


def _is_idle(tried: Try) -> bool:
    """A task that was never worked on is no sign of health."""
    is_denied = tried.result.status == "denied" and not has_failed(tried.result)
    return is_denied or was_passed_over(tried.result)
