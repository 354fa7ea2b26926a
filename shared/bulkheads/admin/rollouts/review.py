"""What a rollout has shown, and what its two addresses serve at this moment."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.record import Evidence, Figures, Judgement, Rollout
from bulkheads.admin.rollouts.samples import Samples
from bulkheads.admin.rollouts.tally import JUDGED, SIDES, Sheet, total
from bulkheads.admin.rollouts.verdict import RATES, Verdict, decide
from bulkheads.fleet.experts import ExpertClient
from bulkheads.storage.counters import CountersUnreachable

Step = Literal["wait", "accept", "promote", "deploy", "finish"]


@dataclass(frozen=True)
class Report:
    rollout: Rollout
    evidence: Evidence
    stable_serves: str | None
    """The revision at the manifest's address, if that answers."""
    absence: str | None
    """Why the candidate is not to be found at its address, if it is not."""

    @property
    def next_step(self) -> Step:
        """What an operator can do now, beside aborting."""
        rollout, evidence = self.rollout, self.evidence
        has_moved_in = rollout.stage == 100 and rollout.is_candidate(self.stable_serves)
        if evidence.verdict.outcome == "worse" or (self.absence and not has_moved_in):
            return "wait"
        if evidence.unaccepted:
            return "accept"
        if rollout.stage != 100:
            return "promote" if evidence.verdict.outcome == "pass" else "wait"
        if evidence.unsettled:
            return "wait"
        return "finish" if self.stable_serves == rollout.revision else "deploy"


class Review:
    def __init__(self, experts: ExpertClient, samples: Samples, findings: Findings) -> None:
        self._experts, self._samples, self._findings = experts, samples, findings

    async def report(self, rollout: Rollout) -> Report:
        evidence, stable, candidate = await asyncio.gather(
            self.evidence(rollout), self.serves(rollout), self.serves(rollout, rollout.url)
        )
        absence = None
        if candidate != rollout.revision:
            now = f"now serves {candidate}" if candidate else "does not answer"
            absence = f"The candidate at {rollout.url} {now}."
        if evidence.verdict.outcome != "worse" and absence:
            evidence.verdict = Verdict("wait", absence)
        elif rollout.stage != 100 and rollout.is_candidate(stable):
            why = f"The stable address serves the candidate too, so everyone is on {stable}."
            evidence.verdict = Verdict("wait", why)
        return Report(rollout, evidence, stable, absence)

    async def serves(self, rollout: Rollout, url: str | None = None) -> str | None:
        """The revision at a candidate's address or else the manifest's, if it answers."""
        with suppress(Exception):
            client = self._experts.at(url) if url else self._experts
            return (await client.revision(rollout.expert))[:200]
        return None

    async def evidence(self, rollout: Rollout) -> Evidence:
        try:
            evidence = _counted(rollout, *await self._samples.read(rollout))
        except CountersUnreachable:
            why = "Redis, which holds the samples, does not answer."
            evidence = Evidence(verdict=Verdict("wait", why))
        holds, met = await self._findings.holds(rollout), await self._findings.differences(rollout)
        evidence.uncompared, evidence.held_back = sorted(holds.uncompared), sorted(holds.differing)
        for kind, found in met.items():
            if found.is_real or kind in rollout.accepted:
                evidence.differences[kind] = max(found.differed + found.slipped, 1)
            elif found.is_unsteady:
                evidence.noise.append(kind)
            elif found.is_open:
                evidence.unsettled.append(kind)
        evidence.unaccepted = [
            kind for kind in evidence.differences if kind not in rollout.accepted
        ]
        if evidence.differences:
            diffs = await self._findings.rewordings.diffs(rollout)
            evidence.diffs = {kind: diffs[kind] for kind in evidence.differences if kind in diffs}
        if evidence.verdict.outcome == "worse":
            return evidence
        if evidence.unaccepted:
            why = "The revisions answer differently. An operator must accept that, or abort."
            evidence.verdict = Verdict("wait", why)
        elif evidence.unsettled:
            evidence.verdict = Verdict("wait", "Two answers differ, and are being asked for again.")
        return evidence


def _counted(rollout: Rollout, stage: Sheet, minute: Sheet) -> Evidence:
    verdict = decide(rollout.plan, stage)
    if verdict.outcome != "worse" and (lately := decide(rollout.plan, minute)).outcome == "worse":
        verdict = Verdict("worse", f"In the last minute: {lately.reason}")
    stable, candidate = (_figures(stage, side) for side in SIDES)
    evidence = Evidence(verdict=verdict, stable=stable, candidate=candidate)
    if judged := total(stage.whole[JUDGED].values()):
        evidence.judge = Judgement(
            pairs=int(judged["calls"]),
            **{name: int(judged[name]) for name in ("read", "lost", "won")},
            model_calls=int(judged["model calls"]),
            tokens=int(judged["model tokens"]),
            estimated=bool(judged["estimated"]),
        )
    return evidence


def _figures(sheet: Sheet, side: str) -> Figures:
    tally = total(sheet.whole[side].values())
    ms, counts = tally.typical("ms"), {name: int(tally[name]) for name in ("calls", *RATES)}
    return Figures(
        users=max(int(tally["users"]), sheet.user_count(side)),  # if Redis has lost the former
        typical_ms=ms and round(ms, 1),
        tokens=int(tally["all tokens"]),
        estimated=bool(tally["estimated"]),
        **counts,
    )
