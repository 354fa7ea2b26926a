"""Staged rollouts, for operators only."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Query

from bulkheads.admin.feedback import Feedback, Thumbs
from bulkheads.admin.rollouts.control import Candidate, Control
from bulkheads.admin.rollouts.findings import Findings
from bulkheads.admin.rollouts.record import Evidence, Place, Rollout, Rollouts
from bulkheads.admin.rollouts.review import Review, Step
from bulkheads.errors import Refused
from bulkheads.manifest import Manifest
from bulkheads.server.access import Operator

Meant = Annotated[Place, Query()]


class Promotion(Place):
    force: bool = False


class Status(Rollout):
    evidence: Evidence
    """Of the current stage, or of the one at which it ended."""
    stable_serves: str | None
    """The revision that answers at the manifest's address now."""
    warning: str | None
    """Set where it was called off, but users are still on the candidate's code."""
    next_step: Step | None
    """What an operator can do now, while it runs."""
    not_comparable: list[str]
    """The operations that cannot be compared, and move with the stage."""
    moves_on_at: float | None
    feedback: list[Thumbs]
    """For each of the expert's revisions, in the turns since it began."""


def rollout_routes(
    manifests: Mapping[str, Manifest],
    rollouts: Rollouts,
    findings: Findings,
    review: Review,
    control: Control,
    feedback: Feedback,
) -> APIRouter:
    router = APIRouter(prefix="/rollouts")

    async def known(expert: str, _: Operator) -> None:
        if expert not in manifests:
            names = ", ".join(manifests) or "none"
            raise HTTPException(404, f"There is no expert {expert!r}. There are: {names}.")

    async def status(rollout: Rollout) -> Status:
        step: Step | None = None
        if rollout.state == "running":
            report = await review.report(rollout)
            evidence, serves, step = report.evidence, report.stable_serves, report.next_step
        else:
            evidence, serves = rollout.history[-1], await review.serves(rollout)
        warning = None
        if rollout.state in ("aborted", "rolled_back") and rollout.is_candidate(serves):
            warning = (
                f"Everyone is still on the candidate's code, because the stable address serves "
                f"{serves}. To go back, deploy {rollout.stable_revision} there."
            )
        thumbs = await feedback.counts(since=rollout.started_at)
        return Status(
            **dict(rollout),
            evidence=evidence,
            stable_serves=serves,
            warning=warning,
            next_step=step,
            not_comparable=rollout.uncopied_operations,
            moves_on_at=rollout.due_at,
            feedback=[each for each in thumbs if each.expert == rollout.expert],
        )

    async def changed(change: Awaitable[Rollout]) -> Status:
        try:
            return await status(await change)
        except Refused as refusal:
            raise HTTPException(409, str(refusal)) from None

    @router.get("")
    async def latest(_: Operator) -> list[Status]:
        """Each expert's latest rollout."""
        return await asyncio.gather(*map(status, await rollouts.every_latest()))

    @router.post("/{expert}", dependencies=[Depends(known)])
    async def start(expert: str, candidate: Candidate, caller: Operator) -> Status:
        return await changed(control.start(expert, candidate, caller.user))

    @router.post("/{expert}/promote", dependencies=[Depends(known)])
    async def promote(expert: str, caller: Operator, how: Annotated[Promotion, Query()]) -> Status:
        return await changed(control.promote(expert, caller.user, how, force=how.force))

    @router.post("/{expert}/accept", dependencies=[Depends(known)])
    async def accept(
        expert: str, caller: Operator, meant: Meant, kinds: Annotated[list[str], Body(embed=True)]
    ) -> Status:
        return await changed(control.accept(expert, caller.user, meant, kinds))

    @router.post("/{expert}/finish", dependencies=[Depends(known)])
    async def finish(expert: str, caller: Operator, meant: Meant) -> Status:
        return await changed(control.finish(expert, caller.user, meant))

    @router.post("/{expert}/abort", dependencies=[Depends(known)])
    async def abort(expert: str, caller: Operator, meant: Meant) -> Status:
        return await changed(control.abort(expert, caller.user, meant))

    @router.get("/{expert}/examples", dependencies=[Depends(known)])
    async def examples(expert: str) -> list[dict[str, Any]]:
        """Pairs of answers that differed, where the rollout was started to keep some."""
        rollout = await rollouts.latest(expert)
        return await findings.examples(rollout) if rollout and not manifests[expert].sealed else []

    return router
