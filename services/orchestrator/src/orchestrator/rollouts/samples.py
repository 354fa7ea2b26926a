"""A stage's counts: in Redis where one is set, and else in this process.

Unlike a rate limit, they never fall back on one replica's share. Lost counts mean waiting.
"""

import asyncio
import json
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict

from redis.exceptions import RedisError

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
from orchestrator.rollouts.record import Evidence, Figures, Rollout
from orchestrator.service import counters

logger = logging.getLogger(__name__)

Counts = dict[str, float]
"""By the JSON of [side, operation, what is counted]."""

_PATIENCE_SECONDS = 3
_KEEP_SECONDS = 30 * 24 * 3600
_local: dict[str, tuple[float, Counts]] = {}


def of_call(side: str, operation: str, ms: float | None, failed: bool) -> Counts:
    sums = asdict(Tally.of_call(ms, failed))
    return {json.dumps([side, operation, name]): value for name, value in sums.items()}


def of_difference(operation: str, difference: str) -> Counts:
    return {json.dumps(["difference", operation, difference]): 1}


async def add(rollout: Rollout, counts: Counts, user: str | None = None) -> Evidence:
    """Add to the stage's counts, and return what it has shown.

    Give `user` if the outcome may be their own doing. This minute is also judged alone, so that
    good hours cannot hide a candidate that just broke.
    """
    stage = f"bulkheads:rollout:{rollout.id}:{rollout.stage}"
    lifetimes = {stage: _KEEP_SECONDS, f"{stage}:{int(time.time() // 60)}": 120}
    group = user and int(fingerprint(user), 16) % USER_GROUPS
    own = {f"{key}:group{group}": seconds for key, seconds in lifetimes.items()} if user else {}
    try:
        sums = await _add(lifetimes | own, counts)
        whole, minute = [await _evidence(rollout, key, sums[key]) for key in lifetimes]
    except (RedisError, OSError):
        logger.warning("Redis does not answer; the rollout of %s waits.", rollout.expert)
        return Evidence(verdict=Verdict("wait", "Redis, which holds the samples, does not answer."))
    if minute.verdict.outcome == "worse" and whole.verdict.outcome != "worse":
        whole.verdict = Verdict("worse", f"In the last minute: {minute.verdict.reason}")
    return whole


async def read(rollout: Rollout) -> Evidence:
    return await add(rollout, {})


async def _add(lifetimes: Mapping[str, int], counts: Counts) -> dict[str, Counts]:
    """Add the counts under each key, and return the sums, all at one moment."""
    if counters.redis is None:
        return {key: _add_locally(key, seconds, counts) for key, seconds in lifetimes.items()}
    pipeline = counters.redis.pipeline()
    for key, seconds in lifetimes.items() if counts else ():
        for field, value in counts.items():
            pipeline.hincrbyfloat(key, field, value)
        pipeline.expire(key, seconds)
    for key in lifetimes:
        pipeline.hgetall(key)
    async with asyncio.timeout(_PATIENCE_SECONDS):
        replies = (await pipeline.execute())[-len(lifetimes) :]
    sums = ({field: float(value) for field, value in each.items()} for each in replies)
    return dict(zip(lifetimes, sums, strict=True))


def _add_locally(key: str, seconds: int, counts: Counts) -> Counts:
    now = time.monotonic()
    for expired in [each for each, (until, _) in _local.items() if until < now]:
        del _local[expired]
    _, kept = _local.get(key, (0, {}))
    if counts:
        kept = kept | {field: kept.get(field, 0) + value for field, value in counts.items()}
        _local[key] = (now + seconds, kept)
    return kept


async def _evidence(rollout: Rollout, key: str, counts: Counts) -> Evidence:
    stable, candidate = _sides(counts)
    verdict = judge(rollout.plan, stable, candidate)
    if verdict.outcome == "worse":
        keys = [key, *(f"{key}:group{group}" for group in range(USER_GROUPS))]
        whole, *groups = map(_sides, (await _add(dict.fromkeys(keys, 0), {})).values())
        if rests_on_one_user(rollout.plan, whole, groups):
            verdict = Verdict("wait", f"It looks worse, but perhaps for one user. {verdict.reason}")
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
