"""Each user's number in a rollout, given on arrival and the same at every replica."""

from sqlalchemy import func, select

from bulkheads.admin.rollouts.stages import on_candidate
from orchestrator.rollouts.record import Rollout
from orchestrator.service import database
from orchestrator.tables import RolloutUser


async def is_moved(rollout: Rollout, user: str) -> bool:
    if rollout.stage in ("shadow", 100):
        return rollout.stage == 100
    async with database.read() as db:
        known = await db.get(RolloutUser, (rollout.id, user))
        number = known.number if known else None
    if number is None:
        number = await _enrol(rollout, user)
    return on_candidate(rollout.id, number, rollout.stage)


async def _enrol(rollout: Rollout, user: str) -> int:
    async with database.write(lock=f"rollout {rollout.expert}") as db:
        if known := await db.get(RolloutUser, (rollout.id, user)):
            return known.number
        last = select(func.max(RolloutUser.number)).where(RolloutUser.rollout_id == rollout.id)
        number = (await db.scalar(last) or 0) + 1
        db.add(RolloutUser(rollout_id=rollout.id, user_id=user, number=number))
        return number
