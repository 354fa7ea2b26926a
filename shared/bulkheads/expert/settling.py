"""Writes whose outcome a caller does not know: learning it, or taking an operator's word."""

import time
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Result, Status
from bulkheads.contract.unknown import Finding, UnknownWrite
from bulkheads.errors import Refused
from bulkheads.expert.service import Service
from bulkheads.storage.tables import JobRecord, WriteRecord

_VOID = "The change did not go through, and nothing was changed. Please ask again."


async def settle(service: Service, user: str, key: str, finding: Finding | None = None) -> Result:
    """Learn a write's fate for good: if it has not happened, void its key so that it never will.

    An outside write that broke off stays `unknown`, unless `finding` says what an operator saw in
    the other system. One that a job is still at work on is `pending`.
    """

    def result(status: Status, answer: str) -> dict[str, Any]:
        return service.result(status, answer).model_dump(mode="json")

    was_running = key in service.outside_writes  # it may finish while its record is read
    async with service.database.write(lock=f"user {user}") as db:
        if running := await as_a_job(db, user, key):
            if finding:
                raise Refused("A job is still at work on it.")
            return running
        record = await db.get(WriteRecord, (user, key))
        if record is None:
            record = WriteRecord(user_id=user, key=key, revision=service.settings.revision)
            record.state, record.result = "void", result("failed", _VOID)
            db.add(record)
        elif record.state == "started" and finding:
            ends_by = record.recorded_at + service.manifest.limits.deadline_seconds
            if time.time() < ends_by and not finding.made:
                raise Refused("Another replica may still be at work on it.")
            record.closed_by = finding.by
            if finding.made:
                record.state, record.result = "done", result("ok", f"Done: {record.effect}")
            else:
                record.state, record.result = "void", result("failed", _VOID)
        known = Result.model_validate(record.result)
        if known.status == "unknown" and not (was_running or key in service.outside_writes):
            known.code = "cannot_tell"
        return known


async def as_a_job(db: AsyncSession, user: str, key: str) -> Result | None:
    """The `pending` result of the job that is at work on a write, if there is one."""
    job = select(JobRecord.result).filter_by(user_id=user, key=key).where(JobRecord.is_alive())
    found = await db.scalar(job)
    return Result.model_validate(found) if found else None


async def broken_off(service: Service, db: AsyncSession, **columns: str) -> list[WriteRecord]:
    """The outside writes that started and never finished, less those that are known to run."""
    started = select(WriteRecord).filter_by(state="started", **columns)
    started = started.where(
        WriteRecord.key.not_in(select(JobRecord.key).where(JobRecord.is_alive()))
    )
    running = set(service.outside_writes)  # one may finish while the query runs
    records = await db.scalars(started.order_by(WriteRecord.recorded_at))
    return [each for each in records if each.key not in running | service.outside_writes]


async def unknown_writes(service: Service) -> list[UnknownWrite]:
    async with service.database.read() as db:
        return [
            UnknownWrite(
                expert=service.name,
                user=each.user_id,
                key=each.key,
                effect=each.effect or "",
                approved_at=each.approved_at or each.recorded_at,
            )
            for each in await broken_off(service, db)
        ]
