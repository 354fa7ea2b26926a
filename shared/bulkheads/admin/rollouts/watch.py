"""The loop in which each replica looks at the running rollouts, and acts without an operator."""

import asyncio
import logging
import time
from contextlib import suppress

from bulkheads.admin.rollouts.control import Control
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.record import Rollout, Rollouts
from bulkheads.admin.rollouts.review import Review
from bulkheads.admin.rollouts.verdict import Verdict
from bulkheads.errors import Refused

logger = logging.getLogger(__name__)

_TICK_SECONDS = 1
_AUTO = "--auto"


class Watch:
    def __init__(
        self, rollouts: Rollouts, findings: Findings, review: Review, control: Control
    ) -> None:
        self._rollouts, self._findings = rollouts, findings
        self._review, self._control = review, control
        self._absent_since: dict[str, float] = {}

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            try:
                await self.look()
            except Exception as error:  # such as a database that is away for a while
                logger.warning("The rollouts could not be judged: %s", type(error).__name__)

    async def look(self) -> None:
        every = await self._rollouts.every_latest()
        await asyncio.gather(*(self._act(each) for each in every if each.state == "running"))
        if every:
            await self._findings.drop_expired()

    async def _act(self, rollout: Rollout) -> None:
        report, now = await self._review.report(rollout), time.monotonic()
        since = self._absent_since.pop(rollout.id, now)
        if report.absence:
            self._absent_since[rollout.id] = since
        is_gone = report.absence and now - since >= rollout.plan.max_absence_seconds
        evidence = report.evidence
        with suppress(Refused):  # an operator or another replica came first
            if (
                report.absence
                and rollout.stage == 100
                and rollout.is_candidate(report.stable_serves)
            ):
                await self._control.finish(rollout.expert, None, rollout.place)
            elif is_gone or evidence.verdict.outcome == "worse":
                evidence.verdict = Verdict("worse", evidence.verdict.reason)
                await self._control.roll_back(rollout, evidence)
            elif evidence.verdict.outcome == "pass" and time.time() >= (rollout.due_at or 1e99):
                await self._control.promote(rollout.expert, _AUTO, rollout.place)
