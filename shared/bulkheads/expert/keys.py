"""A write's idempotency key, and the record that an earlier try left under it."""

import uuid
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import fingerprint
from bulkheads.contract.task import origin_of
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.operations import Handler
from bulkheads.storage.tables import WriteRecord

_OWN = select(WriteRecord).filter_by(user_id=bindparam("user"))
_UNDER_KEY = _OWN.filter_by(key=bindparam("key"))
_OF_TASK = _OWN.filter_by(origin=bindparam("origin")).where(WriteRecord.state != "void")
_RECENT = _OWN.filter_by(operation=bindparam("operation")).with_only_columns(WriteRecord.arguments)
_RECENT = _RECENT.filter_by(origin=None).order_by(WriteRecord.recorded_at.desc()).limit(100)
"""A record of format version 1 has no origin."""


async def find_key(
    db: AsyncSession, attempt: Attempt, handler: Handler, arguments: dict[str, Any]
) -> tuple[str, WriteRecord | None]:
    """The key of this write, and its record if the write is a repeat."""
    user, name = attempt.caller.user, handler.operation.name
    if approval := attempt.caller.approval:
        return approval.key, await db.scalar(_UNDER_KEY, {"user": user, "key": approval.key})
    if not attempt.task.request_key:
        return fingerprint(user, uuid.uuid4().hex), None

    # Another day or revision may read the same arguments differently, and so derive another key.
    sent = {"user": user, "origin": origin_of(attempt.task)}
    if attempt.task.operation and (made := await db.scalar(_OF_TASK, sent)):
        return made.key, made

    canonical = handler.canonical(arguments)
    occurrence = attempt.occurrence(name, canonical)
    # Format version 1 hashed the arguments as they were sent, so those keys are tried too.
    recorded = [
        each for each in await _recent(db, user, name) if handler.canonical(each) == canonical
    ]
    spellings = [arguments, *recorded, canonical]
    keys = [
        fingerprint(user, attempt.task.request_key, name, each, occurrence) for each in spellings
    ]
    for key in dict.fromkeys(keys[:-1]):
        if key != keys[-1] and (found := await _past_void(db, user, key))[1]:
            return found
    return await _past_void(db, user, keys[-1])


async def _past_void(db: AsyncSession, user: str, key: str) -> tuple[str, WriteRecord | None]:
    """A void try can never land, so its request may propose again, under the next key."""
    while record := await db.scalar(_UNDER_KEY, {"user": user, "key": key}):
        if record.state != "void":
            break
        key = fingerprint(key)
    return key, record


async def _recent(db: AsyncSession, user: str, operation: str) -> list[dict[str, Any]]:
    newest = await db.scalars(_RECENT, {"user": user, "operation": operation})
    return [each or {} for each in newest]
