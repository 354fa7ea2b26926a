"""The two-step write, and what makes it happen once.

The author's function runs twice. Without an approval it stops at `confirm`, and its transaction
is rolled back. With one, the rules, the digest check, the effect and the key commit together.
"""

import uuid
from typing import Any

from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Proposal, Result, Status, fingerprint
from bulkheads.errors import Refused
from bulkheads.expert.call import as_reply
from bulkheads.expert.job import Job
from bulkheads.expert.operations import Handler
from bulkheads.expert.service import Service
from bulkheads.storage.tables import WriteRecord


class _Stop(BaseException):
    """Not an `Exception`, so that an author's `except Exception` cannot carry on past `confirm`."""

    def __init__(self, result: Result) -> None:
        self.result = result


async def run_write(job: Job, handler: Handler, arguments: dict[str, Any]) -> Result:
    user, database = job.caller.user, job.service.database
    if job.task.shadow:
        return Result.of(job.task, "skipped", "A shadow task never writes.")
    write = _Write(job, handler, arguments)
    # An outside write holds no lock while it waits for the other system.
    session = database.read() if handler.outside else database.write(lock=f"user {user}")
    try:
        async with session as db:
            if record := await write.earlier(db):
                return write.repeat(record)
            async with job.deadline():
                return await write.attempt(db)
    except _Stop as stop:
        return stop.result


async def settle(service: Service, user: str, key: str) -> Result:
    """Learn a write's fate for good: if it has not happened, void its key so that it never will."""
    async with service.database.write(lock=f"user {user}") as db:
        record = await db.get(WriteRecord, (user, key))
        if record is None:
            void = Result(
                expert=service.name,
                revision=service.settings.revision,
                status="failed",
                answer="The change did not go through, and nothing was changed. Please ask again.",
            )
            result = void.model_dump(mode="json")
            record = WriteRecord(
                user_id=user, key=key, state="void", revision=void.revision, result=result
            )
            db.add(record)
        return Result.model_validate(record.result)


class _Write:
    def __init__(self, job: Job, handler: Handler, arguments: dict[str, Any]) -> None:
        self._job, self._handler, self._arguments = job, handler, arguments
        self._name = name = handler.operation.name
        self._record: WriteRecord | None = None
        if approval := job.caller.approval:
            self.key = approval.key
        else:
            request = job.task.request_key or uuid.uuid4().hex
            occurrence = job.occurrence(name, arguments)
            self.key = fingerprint(job.caller.user, request, name, arguments, occurrence)

    async def earlier(self, db: AsyncSession) -> WriteRecord | None:
        """The record under this write's key, if it is a repeat."""
        caller = self._job.caller
        while record := await db.get(WriteRecord, (caller.user, self.key)):
            if record.state != "void" or caller.approval:
                return record
            # That try can never land, so the request may propose again, under the next key.
            self.key = fingerprint(self.key)
        return None

    def repeat(self, record: WriteRecord) -> Result:
        """The first result again."""
        asked, stored = (self._name, self._arguments), (record.operation, record.arguments)
        if self._job.caller.approval and record.state != "void" and asked != stored:
            raise Refused("That approval was for another change. Nothing was done.")
        return Result.model_validate(record.result)

    async def attempt(self, db: AsyncSession) -> Result:
        """Run the author's function in `db`, and record the result."""
        call = self._job.call(db, key=self.key, _confirm=self._confirm)
        try:
            value = await self._handler.function(call, **self._handler.check(self._arguments))
        except Refused as refusal:
            if self._record and self._handler.outside:  # the outside system said no
                await self._finish(db, self._record, self._result("refused", str(refusal)))
            raise
        if self._record is None:
            raise TypeError(f"{self._name} is a write, so it must `await call.confirm(...)`.")
        await db.flush()
        reply = as_reply(value, self._record.effect)
        result = self._result("ok", reply.answer, reply.data)
        await self._finish(db, self._record, result)
        return result

    async def _finish(self, db: AsyncSession, record: WriteRecord, result: Result) -> None:
        record.state, record.result = "done", result.model_dump(mode="json")
        if not self._handler.outside:
            db.add(record)
            return
        await db.rollback()
        async with self._job.service.database.write() as own:
            await own.merge(record)

    async def _confirm(self, effect: str) -> None:
        job, approval = self._job, self._job.caller.approval
        if self._record is not None:
            raise TypeError(f"{self._name} may call confirm() only once.")
        digest = fingerprint(job.caller.user, job.service.name, self._name, self._arguments, effect)
        if approval is None or approval.digest != digest:
            proposal = Proposal(
                operation=self._name,
                arguments=self._arguments,
                effect=effect,
                digest=digest,
                key=self.key,
            )
            raise _Stop(Result.of(job.task, "needs_approval", effect, proposals=[proposal]))
        unknown = self._result("unknown", f"Started, but not known to have finished: {effect}")
        self._record = WriteRecord(
            user_id=job.caller.user,
            key=self.key,
            state="started",
            actor=job.caller.actor,
            operation=self._name,
            arguments=self._arguments,
            effect=effect,
            approved_at=approval.at,
            revision=job.service.settings.revision,
            result=unknown.model_dump(mode="json"),
        )
        if self._handler.outside:
            # Committed before the effect, so that no crash or repeat can run it again.
            async with job.service.database.write(lock=f"user {job.caller.user}") as db:
                if record := await db.get(WriteRecord, (job.caller.user, self.key)):
                    raise _Stop(self.repeat(record))
                db.add(self._record)

    def _result(self, status: Status, answer: str, data: Any = None) -> Result:
        revision = self._job.service.settings.revision
        return Result.of(self._job.task, status, answer, data=data, revision=revision)
