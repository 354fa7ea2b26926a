"""Learning from the two revisions' results for one task."""

import time
from dataclasses import dataclass

from bulkheads.admin.rollouts import differences
from bulkheads.admin.rollouts.differences import Parts, departs
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.judge import Judge
from bulkheads.admin.rollouts.record import Rollout
from bulkheads.admin.rollouts.revisions import Revisions
from bulkheads.admin.rollouts.tally import Tally, has_failed
from bulkheads.contract import Result, Task

_AGAIN = ("stable", "candidate", "stable", "stable", "stable")
"""Whom to ask again, in order, for as long as a new difference holds up. The candidate's answer
then lies between two of stable's, so a clock or a write that comes between fools nobody."""


def is_comparable(side: str, result: Result) -> bool:
    """A fault on the way is left to the error rate. A crash of the candidate's own is compared."""
    if has_failed(result):
        return side == "candidate" and result.status == "failed"
    return result.status not in ("skipped", "pending")


@dataclass
class Pair:
    rollout: Rollout
    revisions: Revisions
    findings: Findings
    task: Task
    stable: Result
    candidate: Result
    is_sealed: bool

    @property
    def is_alike(self) -> bool:
        return all(
            getattr(self.stable, n) == getattr(self.candidate, n) for n in ("status", "answer")
        )

    async def suspects(self) -> dict[str, bool]:
        """The parts that differ and may matter, each with whether it is known to be real."""
        names = differences.unlike(self.task, self.stable, self.candidate, sealed=self.is_sealed)
        if not (
            kinds := {n: k for n in names if (k := self._kind(n)) not in self.rollout.accepted}
        ):
            return {}
        known = await self.findings.differences(self.rollout)
        if unknown := set(kinds.values()) - known.keys():
            await self.findings.meet(self.rollout, unknown)
        old, new = self._parts(self.stable), self._parts(self.candidate)
        return {
            name: kind in known and known[kind].is_real
            for name, kind in kinds.items()
            # Beside a clock, a longer text or a list may hold something that matters.
            if not (
                kind in known and known[kind].is_noise and len(old[name]) == len(new[name]) == 1
            )
        }

    async def settle(self, suspects: dict[str, bool]) -> None:
        new_names = {name for name, is_real in suspects.items() if not is_real}
        if suspects and (found := await self._confirm(set(suspects), new_names)):
            await self.findings.count(self.rollout, {self._kind(n): c for n, c in found.items()})
            for name in (name for name, column in found.items() if column == "differed"):
                await self._keep_example(self._kind(name))

    async def judged(self, judge: Judge) -> Tally:
        tally = await judge.weigh(self.task, self.stable, self.candidate)
        if tally["lost"]:
            await self._keep_example("instructions: judged worse")
        return tally

    async def _confirm(self, names: set[str], new_names: set[str]) -> dict[str, str]:
        """Ask again, and give each part its column in `Difference`. Nothing, if that fails."""
        answers = {"stable": [self._parts(self.stable)], "candidate": [self._parts(self.candidate)]}
        both_propose = self.stable.status == self.candidate.status == "needs_approval"
        for side in _AGAIN:
            again = (await self.revisions.copy(side, self.task)).result
            if not is_comparable(side, again):
                return {}
            if both_propose and again.status in ("ok", "refused"):  # its user has had it done
                break
            answers[side].append(self._parts(again))
            if not any(_column(name, **answers) == "differed" for name in new_names):
                break
        return {name: _column(name, **answers) for name in names}

    def _kind(self, name: str) -> str:
        if name == "status":
            name = f"status {self.stable.status} → {self.candidate.status}"
        return f"{self.task.operation or 'instructions'}: {name}"

    def _parts(self, result: Result) -> Parts:
        return differences.parts(self.task, result, sealed=self.is_sealed)

    async def _keep_example(self, kind: str) -> None:
        if self.rollout.plan.example_seconds and not self.is_sealed:
            who = self.revisions.who.user, self.revisions.who.asked_at or time.time()
            await self.findings.keep_example(
                self.rollout, kind, who, self.task, self.stable, self.candidate
            )


def _column(name: str, stable: list[Parts], candidate: list[Parts]) -> str:
    old, new = [each[name] for each in stable], [each[name] for each in candidate]
    if all(departs(each, old) for each in new):
        return "differed"
    if len(old) > 1 and (departs(old[0], [old[1], new[0]]) or departs(old[1], [old[0], new[0]])):
        return "wavered"
    return "noise"
