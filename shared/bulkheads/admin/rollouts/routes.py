"""Staged rollouts, for operators only."""

from collections.abc import Awaitable, Collection

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from bulkheads.admin.rollouts.control import Control
from bulkheads.admin.rollouts.record import Evidence, Rollout, Rollouts
from bulkheads.admin.rollouts.samples import Samples
from bulkheads.errors import Refused
from bulkheads.manifest import RolloutPlan
from bulkheads.server.access import Operator


class Candidate(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$", max_length=2000)
    plan: RolloutPlan | None = None
    """By default, the `[rollout]` of the manifest that the orchestrator started with."""


class Status(Rollout):
    evidence: Evidence
    """Of the current stage, or of the one at which it ended."""


def rollout_routes(
    experts: Collection[str], rollouts: Rollouts, samples: Samples, control: Control
) -> APIRouter:
    router = APIRouter(prefix="/rollouts")

    async def known(expert: str, _: Operator) -> None:
        if expert not in experts:
            names = ", ".join(experts) or "none"
            raise HTTPException(404, f"There is no expert {expert!r}. There are: {names}.")

    async def status(rollout: Rollout) -> Status:
        running = rollout.state == "running"
        evidence = await samples.read(rollout) if running else rollout.history[-1]
        return Status(**dict(rollout), evidence=evidence)

    async def changed(change: Awaitable[Rollout]) -> Status:
        try:
            return await status(await change)
        except Refused as refusal:
            raise HTTPException(409, str(refusal)) from None

    @router.get("")
    async def latest(_: Operator) -> list[Status]:
        """Each expert's latest rollout."""
        return [await status(rollout) for rollout in await rollouts.every_latest()]

    @router.post("/{expert}", dependencies=[Depends(known)])
    async def start(expert: str, candidate: Candidate, caller: Operator) -> Status:
        return await changed(control.start(expert, candidate.url, candidate.plan, caller.user))

    @router.post("/{expert}/promote", dependencies=[Depends(known)])
    async def promote(expert: str, caller: Operator, force: bool = False) -> Status:
        return await changed(control.promote(expert, caller.user, force=force))

    @router.post("/{expert}/finish", dependencies=[Depends(known)])
    async def finish(expert: str, caller: Operator) -> Status:
        return await changed(control.finish(expert, caller.user))

    @router.post("/{expert}/abort", dependencies=[Depends(known)])
    async def abort(expert: str, caller: Operator) -> Status:
        return await changed(control.abort(expert, caller.user))

    return router
