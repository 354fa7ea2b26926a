"""Staged rollouts, for operators only."""

from collections.abc import Awaitable
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from bulkheads.errors import Refused
from bulkheads.manifest import RolloutPlan
from orchestrator.rollouts import control, record, samples
from orchestrator.rollouts.record import Evidence, Rollout
from orchestrator.routes.access import Operator
from orchestrator.service import experts

router = APIRouter(prefix="/rollouts")


class Candidate(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$", max_length=2000)
    plan: RolloutPlan | None = None
    """By default, the `[rollout]` of the manifest that the orchestrator started with."""


class Status(Rollout):
    evidence: Evidence
    """Of the current stage, or of the one at which it ended."""


async def _known(expert: str, _: Operator) -> str:
    if expert not in experts.manifests:
        known = ", ".join(experts.manifests) or "none"
        raise HTTPException(404, f"There is no expert {expert!r}. There are: {known}.")
    return expert


Expert = Annotated[str, Depends(_known)]


@router.get("")
async def rollouts(_: Operator) -> list[Status]:
    """Each expert's latest rollout."""
    return [await _status(rollout) for rollout in await record.every_latest()]


@router.post("/{expert}")
async def start(expert: Expert, candidate: Candidate, caller: Operator) -> Status:
    return await _done(control.start(expert, candidate.url, candidate.plan, caller.user))


@router.post("/{expert}/promote")
async def promote(expert: Expert, caller: Operator, force: bool = False) -> Status:
    return await _done(control.promote(expert, caller.user, force=force))


@router.post("/{expert}/finish")
async def finish(expert: Expert, caller: Operator) -> Status:
    return await _done(control.finish(expert, caller.user))


@router.post("/{expert}/abort")
async def abort(expert: Expert, caller: Operator) -> Status:
    return await _done(control.abort(expert, caller.user))


async def _done(change: Awaitable[Rollout]) -> Status:
    try:
        return await _status(await change)
    except Refused as refusal:
        raise HTTPException(409, str(refusal)) from None


async def _status(rollout: Rollout) -> Status:
    running = rollout.state == "running"
    evidence = await samples.read(rollout) if running else rollout.history[-1]
    return Status(**dict(rollout), evidence=evidence)
