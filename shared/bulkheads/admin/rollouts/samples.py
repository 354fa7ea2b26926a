"""A stage's tallies in the shared counters, each named by [user, side, operation, what].

Unlike a rate limit, they never fall back on one replica's share. Lost counts mean waiting.
"""

import json
import time
from collections.abc import Mapping

from bulkheads.admin.rollouts.record import Rollout
from bulkheads.admin.rollouts.tally import JUDGED, USER_GROUPS, Sheet, Tally
from bulkheads.storage.counters import Counters, Counts

_PATIENCE_SECONDS = 3
_KEEP_SECONDS = 30 * 24 * 3600


class Samples:
    """Its methods raise `CountersUnreachable`."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._last_read: dict[str, tuple[str, Sheet]] = {}

    async def add(
        self, rollout: Rollout, user: int, operation: str, by_side: Mapping[str, Tally]
    ) -> None:
        """`user` is their number. What the judge has found is kept across the stages."""
        stage, minute, judged = _keys(rollout)
        counts = {
            json.dumps([user % USER_GROUPS, side, operation, what]): value
            for side, tally in by_side.items()
            for what, value in tally.items()
            if value
        }
        keys = {judged: _KEEP_SECONDS} if JUDGED in by_side else {stage: _KEEP_SECONDS, minute: 120}
        await self._counters.add(keys, counts, patience=_PATIENCE_SECONDS, read=False)

    async def read(self, rollout: Rollout) -> tuple[Sheet, Sheet]:
        """The whole stage, and this minute alone, so that good hours cannot hide a new fault."""
        keys = dict.fromkeys(_keys(rollout), 0)
        sums = await self._counters.add(keys, {}, patience=_PATIENCE_SECONDS)
        stage, minute, judged = sums.values()
        whole = _sheet(stage | judged)
        self._last_read[rollout.expert] = _keys(rollout)[0], whole
        return whole, _sheet(minute)

    def so_far(self, rollout: Rollout, side: str, operation: str) -> Tally:
        """As this replica last read it, which is about a second ago."""
        key, sheet = self._last_read.get(rollout.expert, ("", Sheet()))
        return sheet.whole[side].get(operation, Tally()) if key == _keys(rollout)[0] else Tally()


def _keys(rollout: Rollout) -> tuple[str, str, str]:
    own = f"bulkheads:samples:{rollout.id}"
    stage = f"{own}:{rollout.stage}"
    return stage, f"{stage}:{int(time.time() // 60)}", f"{own}:{JUDGED}"


def _sheet(counts: Counts) -> Sheet:
    sheet = Sheet()
    for field, value in counts.items():
        user, side, operation, what = json.loads(field)
        sheet.add(user, side, operation, {what: value})
    return sheet
