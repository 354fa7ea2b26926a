"""The two-step write, and what makes it happen once.

The author's function runs twice. Without an approval it stops at `confirm`, and its transaction
is rolled back. With one, the rules, the digest check, the effect and the key commit together.
"""

from contextlib import AbstractAsyncContextManager
from typing import Any

from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Proposal, Result, Status, fingerprint
from bulkheads.contract.unknown import with_warning
from bulkheads.errors import Handoff, NeedsInput, Refused
from bulkheads.expert import consent, jobs
from bulkheads.expert.attempt import Attempt
from bulkheads.expert.keys import find_key
from bulkheads.expert.operations import Handler, code_of
from bulkheads.expert.replies import fields_of, loaded_reply
from bulkheads.expert.settling import as_a_job, broken_off
from bulkheads.storage.tables import WriteRecord


class _Stop(BaseException):
    """Ends a write with this result, and rolls back its transaction.

    It is not an `Exception`, so an author's `except Exception` cannot carry on past `confirm`.
    """

    def __init__(self, result: Result) -> None:
        self.result = result


class _Declined(Exception):
    """The outside system has said no. That is recorded once the author's changes are undone."""

    def __init__(self, result: Result) -> None:
        self.result = result


class _Halt(BaseException):
    """Carries any other error in `confirm` past the author's code, for the same reason."""

    def __init__(self, error: Exception) -> None:
        self.error = error


async def run_write(attempt: Attempt, handler: Handler, arguments: dict[str, Any]) -> Result:
    if attempt.caller.shadow and attempt.caller.approval:
        return Result.of(attempt.task, "skipped", "A shadow task never writes.")
    write = _Write(attempt, handler, arguments)
    try:
        async with _session(attempt, handler) as db:
            result = await write.run(db)
    except _Stop as stop:
        result = stop.result
    except _Declined as declined:
        async with attempt.service.database.write() as own:
            result = await write.finish(own, declined.result)
    except Refused:
        if not (handler.outside and write.record and write.record.state == "started"):
            raise
        result = Result.model_validate(write.record.result)  # only its recording was refused
    finally:
        if write.record:
            attempt.service.outside_writes.discard(write.record.key)
    result.write_id = fingerprint(handler.operation.name, handler.canonical(arguments))
    return result


def _session(attempt: Attempt, handler: Handler) -> AbstractAsyncContextManager[AsyncSession]:
    database = attempt.service.operations
    if handler.outside:  # it must hold no lock while it waits for the other system
        return database._write_late() if attempt.caller.approval else database.read()
    if attempt.caller.shadow:  # it only proposes, so it needs no lock on its user
        return database._rehearse()
    return database.write(lock=f"user {attempt.caller.user}")


class _Write:
    _key: str

    def __init__(self, attempt: Attempt, handler: Handler, arguments: dict[str, Any]) -> None:
        self._attempt, self._handler, self._arguments = attempt, handler, arguments
        self._name = handler.operation.name
        self.record: WriteRecord | None = None
        """Set once the write has passed `confirm`."""

    async def run(self, db: AsyncSession) -> Result:
        self._key, earlier = await find_key(db, self._attempt, self._handler, self._arguments)
        if earlier:
            repeat = self._repeat(earlier)
            if earlier.state == "started" and self._becomes_a_job:
                return await as_a_job(db, earlier.user_id, earlier.key) or repeat
            return repeat
        await db.commit()  # from here on, the author's rollback leaves our transaction and its lock
        async with self._attempt.deadline():
            value = await self._call_function(db)
            if self.record is None:
                raise self._mistake(
                    "is a write, so it must `await call.confirm(...)` before it changes anything. "
                    "To ask nobody, pass required=False."
                )
            await db.flush()
            reply = await loaded_reply(db, value, self.record.effect)
            return await self.finish(db, self._result("ok", reply.answer, **fields_of(reply)))

    @property
    def _becomes_a_job(self) -> bool:
        return self._handler.operation.job and not self._attempt.progress

    def _repeat(self, record: WriteRecord) -> Result:
        """The first result again."""
        if self._attempt.caller.approval and record.state != "void" and not self._is_same(record):
            raise Refused("That approval was for another change. Nothing was done.")
        return Result.model_validate(record.result)

    def _is_same(self, record: WriteRecord) -> bool:
        if record.operation != self._name:
            return False
        spell = self._handler.canonical
        return bool(spell(record.arguments or {}) == spell(self._arguments))

    async def _call_function(self, db: AsyncSession) -> Any:
        async def confirm(*given: Any) -> None:
            try:
                await self._confirm(db, *given)
            except Exception as error:
                raise _Halt(error) from None

        call = self._attempt.call(db, key=self._key, _confirm=confirm)
        outside = self._handler.outside
        try:
            return await self._handler.function(call, **self._handler.check(self._arguments))
        except _Halt as halt:
            raise halt.error from None
        except Refused as refusal:
            if self.record and outside:
                code = code_of(refusal) or "after_approval"
                raise _Declined(self._result("refused", str(refusal), code=code)) from None
            raise
        except (Handoff, NeedsInput) as turned:
            # Nothing may take the place of an approved change, or hide one that was made outside.
            if self.record is None or (isinstance(turned, NeedsInput) and not outside):
                raise
            what = f"raised {type(turned).__name__} after confirm(), but must raise it before."
            raise self._mistake(what, turned) from None

    def _mistake(self, what: str, cause: Exception | None = None) -> _Stop:
        """Tell the author, in the log and in the result, what is wrong with their function."""
        mistake = f"{self._name} {what}"
        self._attempt.service.log_fault(mistake, cause or TypeError(mistake))
        result = self._result("failed", f"{mistake} Nothing was changed.")
        if self._handler.outside:
            result = self._result("unknown", f"{mistake} It may have been done.")
        return _Stop(result.model_copy(update={"error": "MisusedConfirm"}))

    async def finish(self, db: AsyncSession, result: Result) -> Result:
        assert self.record
        self.record.state, self.record.result = "done", result.model_dump(mode="json")
        if self._handler.outside:  # its record has been committed as started
            await db.merge(self.record)
        else:
            db.add(self.record)
        return result

    async def _confirm(self, db: AsyncSession, effect: str, *who_approves: Any) -> None:
        attempt, approval = self._attempt, self._attempt.caller.approval
        if self.record is not None:
            raise TypeError(f"{self._name} may call confirm() only once.")
        terms = consent.terms(attempt, *who_approves)
        shown = effect
        if may_repeat := await self._may_repeat(db, effect):
            shown = with_warning(effect)
            terms.pop("required", None)  # a warning must have a reader
        proposal = self._proposal(shown, terms)
        proposal.may_repeat = may_repeat
        if approval is None or not consent.covers(attempt, proposal):
            raise _Stop(Result.of(attempt.task, "needs_approval", shown, proposals=[proposal]))
        if self._becomes_a_job:
            raise _Stop(await jobs.accept(attempt, self._handler, self._arguments))
        unknown = self._result("unknown", f"Started, but not known to have finished: {effect}")
        record = WriteRecord(
            user_id=attempt.caller.user,
            key=self._key,
            state="started",
            actor=attempt.caller.actor,
            operation=self._name,
            arguments=self._arguments,
            effect=effect,
            approved_at=approval.at if approval.asked else None,
            approved_by=approval.by if proposal.whom else None,
            origin=approval.origin,
            revision=attempt.service.settings.revision,
            result=unknown.model_dump(mode="json"),
        )
        if not self._handler.outside:
            self.record = record
            return
        # Committed before the effect, so that no crash or repeat can run it again.
        async with attempt.service.database.write(lock=f"user {attempt.caller.user}") as own:
            if earlier := await own.get(WriteRecord, (attempt.caller.user, self._key)):
                raise _Stop(self._repeat(earlier))
            own.add(record)
            self.record = record
            attempt.service.outside_writes.add(self._key)

    def _proposal(self, effect: str, terms: dict[str, Any]) -> Proposal:
        attempt, name, arguments = self._attempt, self._name, self._arguments
        # Without files or terms it is the digest of format version 1.
        more = [*(each.model_dump() for each in attempt.task.attachments), *terms.items()]
        digest = fingerprint(
            attempt.caller.user, attempt.service.name, name, arguments, effect, *more
        )
        return Proposal(
            operation=name,
            arguments=arguments,
            effect=effect,
            digest=digest,
            key=self._key,
            editable=not attempt.is_for_models_only(self._handler.operation),
            **terms,
        )

    async def _may_repeat(self, db: AsyncSession, effect: str) -> bool:
        """Whether the same outside write, under another key, ended `unknown`."""
        if not self._handler.outside:
            return False
        attempt = self._attempt
        with db.no_autoflush:
            records = await broken_off(attempt.service, db, user_id=attempt.caller.user)
        others = [each for each in records if each.key != self._key]
        return any(each.effect == effect or self._is_same(each) for each in others)

    def _result(self, status: Status, answer: str, **fields: Any) -> Result:
        return self._attempt.service.result(status, answer, task_id=self._attempt.task.id, **fields)
