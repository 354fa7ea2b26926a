"""A stage's counts, each named by the JSON of [side, operation, what is counted].

Unlike a rate limit, they never fall back on one replica's share. Lost counts mean waiting.
"""

import json
import logging
import time
from collections import defaultdict
from dataclasses import asdict

from bulkheads.admin.rollouts.record import Evidence, Figures, Rollout
from bulkheads.admin.rollouts.verdict import (
    USER_GROUPS,
    Sides,
    Tally,
    Verdict,
    judge,
    rests_on_one_user,
    total,
)
from bulkheads.contract import fingerprint
from bulkheads.storage.counters import Counters, CountersUnreachable, Counts

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 3
_KEEP_SECONDS = 30 * 24 * 3600


def counts_of_call(side: str, operation: str, ms: float | None, failed: bool) -> Counts:
    sums = asdict(Tally.of_call(ms, failed))
    return {json.dumps([side, operation, name]): value for name, value in sums.items()}


def counts_of_difference(operation: str, difference: str) -> Counts:
    return {json.dumps(["difference", operation, difference]): 1}


class Samples:
    def __init__(self, counters: Counters) -> None:
        self._counters = counters

    async def add(self, rollout: Rollout, counts: Counts, user: str | None = None) -> Evidence:
        """Add to the stage's counts, and return what it has shown.

        Give `user` if the outcome may be their own doing. This minute is also judged alone, so that
        good hours cannot hide a candidate that just broke.
        """
        stage = f"bulkheads:rollout:{rollout.id}:{rollout.stage}"
        lifetimes = {stage: _KEEP_SECONDS, f"{stage}:{int(time.time() // 60)}": 120}
        group = user and int(fingerprint(user), 16) % USER_GROUPS
        own = {f"{key}:group{group}": seconds for key, seconds in lifetimes.items()} if user else {}
        try:
            sums = await self._counters.add(lifetimes | own, counts, patience=_PATIENCE_SECONDS)
            whole, minute = [await self._evidence(rollout, key, sums[key]) for key in lifetimes]
        except CountersUnreachable:
            logger.warning("Redis does not answer; the rollout of %s waits.", rollout.expert)
            return Evidence(
                verdict=Verdict("wait", "Redis, which holds the samples, does not answer.")
            )
        if minute.verdict.outcome == "worse" and whole.verdict.outcome != "worse":
            whole.verdict = Verdict("worse", f"In the last minute: {minute.verdict.reason}")
        return whole

    async def read(self, rollout: Rollout) -> Evidence:
        return await self.add(rollout, {})

    async def _evidence(self, rollout: Rollout, key: str, counts: Counts) -> Evidence:
        stable, candidate = _sides(counts)
        verdict = judge(rollout.plan, stable, candidate)
        if verdict.outcome == "worse":
            keys = [key, *(f"{key}:group{group}" for group in range(USER_GROUPS))]
            sums = await self._counters.add(dict.fromkeys(keys, 0), {}, patience=_PATIENCE_SECONDS)
            whole, *groups = map(_sides, sums.values())
            if rests_on_one_user(rollout.plan, whole, groups):
                verdict = Verdict(
                    "wait", f"It looks worse, but perhaps for one user. {verdict.reason}"
                )
        fields = ((*json.loads(field), value) for field, value in counts.items())
        return Evidence(
            verdict=verdict,
            stable=_figures(total(stable)),
            candidate=_figures(total(candidate)),
            differences={
                f"{op}: {what}": int(n) for side, op, what, n in fields if side == "difference"
            },
        )


def _sides(counts: Counts) -> Sides:
    sides: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for field, value in counts.items():
        side, operation, what = json.loads(field)
        if side != "difference":
            setattr(sides[side][operation], what, value)
    return sides["stable"], sides["candidate"]


def _figures(tally: Tally) -> Figures:
    ms = tally.typical_ms
    return Figures(calls=int(tally.calls), errors=int(tally.errors), typical_ms=ms and round(ms, 1))
