"""The record of jobs: taking one on, telling how it is doing, and ending it.

A job is run only when a caller that polls it is told to start a run. So that caller's polls also
bring a job back after a crash, and no token is kept for it.
"""

import time
import uuid
from typing import Any

from pydantic import BaseModel
from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import FAILURES, Result, Status, Usage, fingerprint
from bulkheads.contract.envelope import pack
from bulkheads.contract.task import forgotten
from bulkheads.errors import Refused
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.operations import Handler
from bulkheads.expert.service import Service
from bulkheads.expert.settling import settle
from bulkheads.identity.tokens import Caller
from bulkheads.storage.database import Database
from bulkheads.storage.tables import SILENT_SECONDS, JobRecord, WriteRecord

_MOST_RUNS = 3
_STARTED = "That takes a while, so it goes on in the background."
_QUEUED = "It waits for other jobs to end."


class Poll(BaseModel):
    result: Result
    start: bool = False
    """Whether the caller is now to start a background run with the input `{"job": ticket}`."""


async def accept(attempt: Attempt, handler: Handler, arguments: dict[str, Any]) -> Result:
    """Put a checked task in the queue. A repeat of its request gets the same ticket."""
    service, task, caller = attempt.service, attempt.task, attempt.caller
    name, limits = handler.operation.name, service.manifest.limits
    if caller.shadow:
        return Result.of(task, "skipped", "A shadow task starts no job.")
    if not service.blueprint.wrapped:  # it was an agent or the matcher that chose the operation
        typed = {"operation": name, "arguments": arguments, "instruction": None, "reply_to": None}
        task = task.model_copy(update=typed)
    kind = "resumed" if task.reply_to and task.reply_to.thread_id else handler.operation.kind
    if kind == "write":
        assert caller.approval
        key = caller.approval.key
    else:
        canonical, request = handler.canonical(arguments), task.request_key or uuid.uuid4().hex
        key = fingerprint(request, name, canonical, attempt.occurrence(name, canonical))

    own = select(JobRecord).filter_by(user_id=caller.user, owner=caller.owner)
    async with service.database.write(lock="jobs") as db:
        for job in await db.scalars(own.filter_by(key=key)):
            if job.result["status"] in ("pending", "ok"):
                return Result.of(task, "pending", _STARTED, ticket=job.ticket)
        unfinished = list(await db.scalars(own.where(JobRecord.is_alive())))
        if caller.user != caller.actor and len(unfinished) >= limits.max_jobs:
            raise Refused(
                f"You have {len(unfinished)} unfinished jobs at {service.name}, which is the "
                "limit. Wait for one to end, or cancel one."
            )
        ticket = f"{service.name}.{uuid.uuid4().hex}"
        job = JobRecord(ticket=ticket, user_id=caller.user, owner=caller.owner, key=key)
        job.kind, job.state = kind, "queued"
        job.beat_at, job.ends_at = time.time(), time.time() + limits.job_seconds
        job.given = {"task": pack(task, attempt.envelope), "caller": caller.model_dump(mode="json")}
        job.result = service.result("pending", "", ticket=ticket).model_dump(mode="json")
        db.add(job)
    return Result.of(task, "pending", _STARTED, ticket=ticket)


async def poll(service: Service, caller: Caller, ticket: str, *, cancel: bool = False) -> Poll:
    async with service.database.read() as db:
        job = await db.get(JobRecord, ticket) if ticket.isprintable() else None
    if job is None or job.owner != caller.owner:
        return Poll(result=service.result("failed", f"{service.name} has no record of that job."))
    if job.state == "done":
        return Poll(result=await _outcome(service, job))

    result = Result.model_validate(job.result)
    is_running = job.state != "queued" and job.beat_at > time.time() - SILENT_SECONDS
    ending: tuple[Status, str]
    if cancel:
        ending = "rejected", "You cancelled it."
    elif time.time() > job.ends_at + (SILENT_SECONDS if is_running else 0):
        ending = "timeout", f"{service.name} ran out of time."
    elif is_running:
        return Poll(result=result)
    elif job.runs >= _MOST_RUNS:
        ending = "failed", f"{service.name} stopped {job.runs} times while it was at work on it."
    else:
        return await _call_up(service, job)
    if job.kind == "resumed" and job.runs:
        ending = "unknown", f"{ending[1]} It may have done part of the work."
    usage = result.usage + since_last_beat(service, runs=job.runs)
    await end(service, job, service.result(*ending, usage=usage))
    if work := service.jobs.get(ticket):  # another replica learns of it at its next heartbeat
        work.cancel()
    return await poll(service, caller, ticket)


def since_last_beat(service: Service, *, runs: int) -> Usage:
    """What so many runs spent before they broke off. Only a wrapped graph's job calls a model."""
    return Usage(estimated=runs > 0 and service.blueprint.wrapped is not None)


async def claim(service: Service, caller: Caller, ticket: str) -> JobRecord | None:
    """Let one run have a job that was called up. One that a server repeats by itself gets none."""
    called = update(JobRecord).filter_by(ticket=ticket, owner=caller.owner, state="called")
    called = called.values(state="running", runs=JobRecord.runs + 1, beat_at=time.time())
    async with service.database.write() as db:
        if job := await db.scalar(called.returning(JobRecord)):
            await db.refresh(job, ["given"])
        return job


async def beat(service: Service, job: JobRecord, progress: str, usage: Usage) -> bool:
    """Record a sign of life. False if the job has been ended, or given to another run."""
    result = service.result("pending", progress, usage=usage, ticket=job.ticket)
    async with service.database.write() as db:
        return await _change(db, job, beat_at=time.time(), result=result.model_dump(mode="json"))


async def end(service: Service, job: JobRecord, result: Result) -> None:
    outcome = result.model_copy(update={"ticket": job.ticket}).model_dump(mode="json")
    async with service.database.write() as db:
        await _change(db, job, state="done", given={}, result=outcome)


async def forget(database: Database, user: str) -> None:
    """Erase a user's ended jobs, and what their writes returned."""
    ended = {"user_id": user, "state": "done"}
    async with database.write(lock=f"user {user}") as db:
        await db.execute(delete(JobRecord).filter_by(**ended).where(JobRecord.kind != "write"))
        for job in await db.scalars(select(JobRecord).filter_by(**ended)):
            job.result = forgotten(job.result)
        for write in await db.scalars(select(WriteRecord).filter_by(**ended)):
            write.result = forgotten(write.result)


async def _call_up(service: Service, job: JobRecord) -> Poll:
    """Have the job started if there is room. One user may take half of it."""
    most, result = service.manifest.limits.max_jobs, Result.model_validate(job.result)
    share = most if job.owner == f"{job.user_id}/{job.user_id}" else max(1, most // 2)
    busy = select(JobRecord.user_id).where(JobRecord.is_alive("called", "running"))
    async with service.database.write(lock="jobs") as db:
        users = list(await db.scalars(busy))
        has_room = len(users) < most and users.count(job.user_id) < share
        unchanged = JobRecord.beat_at == job.beat_at  # or another poll has been quicker
        state = "called" if has_room else "queued"
        is_first = await _change(db, job, unchanged, state=state, beat_at=time.time())
    if not has_room:
        result.answer = _QUEUED
    return Poll(result=result, start=has_room and is_first)


async def _outcome(service: Service, job: JobRecord) -> Result:
    """A write that was cut short is settled, so that its status says what is true of it."""
    result = Result.model_validate(job.result)
    if job.kind == "write" and result.status in {*FAILURES, "rejected", "unknown"}:
        known = await settle(service, job.user_id, job.key)
        if known.status != "failed" or result.status == "unknown":
            return known.model_copy(update={"usage": result.usage, "ticket": job.ticket})
    if result.status == "unknown":
        result.code = "cannot_tell"
    return result


async def _change(db: AsyncSession, job: JobRecord, *conditions: Any, **values: Any) -> bool:
    change = update(JobRecord).filter_by(ticket=job.ticket, runs=job.runs)
    change = change.where(JobRecord.state != "done", *conditions).values(values)
    return await db.scalar(change.returning(JobRecord.ticket)) is not None
