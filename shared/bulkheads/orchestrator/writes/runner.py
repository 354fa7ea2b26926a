"""Taking a write or a job one step further. A turn does it, and so does any replica's poller."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from bulkheads.contract import Proposal, Result, Status, Task
from bulkheads.contract.caps import without_unstorable
from bulkheads.fleet.transport import Principal
from bulkheads.fleet.writes import final_outcome
from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.calls import Calls, OnSpan
from bulkheads.orchestrator.conversation.events import Span
from bulkheads.orchestrator.writes import states, views, wording
from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.orchestrator.writes.states import LEASE_SECONDS, UNDECIDED, Change, State
from bulkheads.orchestrator.writes.table import Work

_EXPIRED_AT_ONCE = 250
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class InTurn:
    """The turn that waits for a write. It has its user's own token, and pays for the call."""

    who: Principal
    on_span: OnSpan
    task: Task | None = None
    """The row's payload, if this turn has just stored it."""


class WriteRunner:
    def __init__(
        self, writes: Writes, calls: Calls, bill: Callable[[Work, Span], Awaitable[None]]
    ) -> None:
        """`bill` is given what an expert did for a row outside any turn."""
        self.writes, self.experts, self._calls, self._bill = writes, calls.experts, calls, bill

    async def advance(self, row: Work, turn: InTurn | None = None) -> None:
        has_expired = time.time() >= (row.expires_at or 0)
        match row.state:
            case State.APPROVED if not has_expired:
                await self._send(row, turn)
            case State.APPROVED:
                await self._give_up(row, turn)
            case State.RUNNING | State.CANCELLING:
                await self._poll(row, has_expired)
            case State.UNKNOWN:
                await self._take(row, await self._settle(row), turn)
            case State.CLOSED:
                await self.writes.reset(row, Work.due_at, None)

    async def expire(self) -> None:
        """Close every request that nobody decided in time, leaving room for other writers."""

        def outcome(row: Work) -> Result:
            return Result.of(row.task, "rejected", wording.expired(row))

        while await self.writes.expire(outcome, _EXPIRED_AT_ONCE) == _EXPIRED_AT_ONCE:
            await asyncio.sleep(_PAUSE_SECONDS)

    async def approve(self, row: Work, by: Caller, message: str | None) -> bool:
        """Take an approver's yes. It is False if somebody decided or withdrew it first."""
        if granted := await self.writes.move(row, states.granted(row, by, message)):
            await self.advance(granted)
        return granted is not None

    async def reject(self, row: Work, by: Caller, message: str | None) -> bool:
        decision = {"by": by.user, "message": message}
        result = Result.of(row.task, "rejected", wording.rejected(row, by.user, message))
        return await self.close(row, result, decision=decision)

    async def close(self, row: Work, result: Result, **more: Any) -> bool:
        """End what was never sent. It is False if the row has moved on."""
        if is_first := await self.writes.move(row, states.closed(result) | more) is not None:
            await self.experts.withdraw(row.task, self._who(row))
        return is_first

    async def cancel(self, row: Work, operator: str | None = None) -> bool:
        """Withdraw a request, or stop a job. It is False if it is too late for that."""
        while views.can_cancel(row, by_operator=bool(operator)):
            if await self._cancel_as_read(row, operator):
                return True
            if (now := (await self.writes.find(row.user_id, [row.id])).get(row.id)) is None:
                return False
            row = now  # a poller may only have tried to send it again
        return row.state == State.CANCELLING

    async def _cancel_as_read(self, row: Work, operator: str | None) -> bool:
        by = {"decision": (row.decision or {}) | {"withdrawn_by": operator}} if operator else {}
        if row.state in UNDECIDED or (row.state == State.APPROVED and not row.sends):
            withdrawn = Result.of(row.task, "rejected", wording.withdrawn(row, operator))
            return await self.close(row, withdrawn, **by)
        # A copy of a write may have arrived. It is sent no more, and settling voids it or finds it.
        change = states.cancelling() if row.state == State.RUNNING else _in_doubt(row)
        if moved := await self.writes.move(row, change | by):
            await self.advance(moved)
        return moved is not None

    async def _send(self, row: Work, turn: InTurn | None) -> None:
        task = (turn and turn.task) or await self.writes.payload(row)
        manifest = self.experts.manifests.get(row.expert)
        if not (task and manifest) or (row.sends and not self.experts.can_resend(row.expert)):
            await self._give_up(row, turn)
            return
        due_at = time.time() + manifest.limits.deadline_seconds + LEASE_SECONDS
        if (
            copy := await self.writes.move(row, {"sends": row.sends + 1, "due_at": due_at})
        ) is None:
            return
        who = turn.who if turn else replace(self._who(row), trace_id=row.id[:32])
        if not turn and (latest := (copy.asker or {}).get("latest_role")) is not None:
            who = replace(who, role=tuple(latest))
        try:
            await self._calls.send(
                task,
                who,
                row.thread_id,
                turn.on_span if turn else lambda _: None,
                approval=row.approval,
                then=lambda sent: self._find_outcome(copy, sent, turn),
            )
        except asyncio.CancelledError:
            if turn:  # its user has stopped the run, so it is not sent again
                await asyncio.shield(self.writes.move(copy, _in_doubt(row)))
            raise

    async def _find_outcome(self, copy: Work, sent: Result, turn: InTurn | None) -> Result:
        if sent.code == "not_delivered" and sent.status in ("unavailable", "timeout"):
            await self.writes.move(copy, states.undelivered(copy), whatever_sends=True)
            return sent
        if copy.whom and sent.status == "unknown" and sent.answered_by == "caller":
            # Settling could void it, and its approver would have to be asked again.
            await self.writes.move(copy, {"due_at": states.later(copy)})
            return sent
        is_taken = False

        async def was_only_copy(result: Result) -> bool:
            nonlocal is_taken
            is_taken = copy.sends == 1 and await self._take(copy, result, turn)
            return is_taken

        result = await final_outcome(sent, lambda: self._settle(copy), was_only_copy)
        if not (is_taken or await self._take(copy, result, turn)):  # another copy has been sent
            now = (await self.writes.find(copy.user_id, [copy.id])).get(copy.id)
            if now and now.state in (State.APPROVED, State.UNKNOWN):
                await self._take(now, result, turn)
        return result

    async def _give_up(self, row: Work, turn: InTurn | None) -> None:
        """A write of which no copy can have arrived needs no settling."""
        unsent = Result.of(row.task, "unavailable", f"{row.expert} could not be reached.")
        await self._take(row, await self._settle(row) if row.sends else unsent, turn)

    async def _poll(self, row: Work, has_expired: bool) -> None:
        cancel, asked_at = row.state == State.CANCELLING, time.time()
        transport, job = self._calls.transport, str(row.job)
        result = await transport.poll(row.expert, job, self._who(row), cancel=cancel)
        if has_expired and (result is None or result.status == "pending"):
            # A task in words may be a wrapped graph's, whose steps can change something.
            status: Status = "timeout" if row.task.operation else "unknown"
            lost = Result.of(row.task, status, wording.unheard(row))
            await self._take(row, await self._settle(row) if row.is_write else lost)
        elif result is None or result.status == "pending":
            progress = {"result": result.model_dump(mode="json")} if result else {}
            await self.writes.move(row, {"due_at": states.later(row), **progress})
        else:
            await self._take(row, result)
            if await self._calls.facts.forgotten_since(row.user_id, asked_at):
                await self.writes.forget(row.user_id)

    async def _settle(self, row: Work) -> Result:
        return await self.experts.settle(row.task, self._who(row), row.approval)

    async def _take(self, row: Work, said: Result, turn: InTurn | None = None) -> bool:
        """Move a row on by what its expert has said. It is False if it has moved on already."""
        result = without_unstorable(said).model_copy(update={"error": None, "steps": []})
        change = self._change(row, result)
        if change.get("state") == State.UNKNOWN and not turn:
            change["announce_at"] = time.time()
        if await self.writes.move(row, change) is None:
            return False
        has_ended = change.get("state") in (State.CLOSED, State.UNKNOWN)
        if has_ended and row.state != State.UNKNOWN and not turn:
            ended = said.model_copy(update={"status": change["result"]["status"]})
            started = row.approved_at or row.opened_at or time.time()
            await self._bill(row, Span.of("job" if row.job else "write", row.task, ended, started))
        return True

    def _change(self, row: Work, result: Result) -> Change:
        again = next((each for each in result.proposals if each.key == row.proposal["key"]), None)
        if result.status == "pending" and row.expert in self.experts.manifests:
            running = states.running(result, self.experts.manifests[row.expert].limits)
            return running | (states.cancelling() if row.withdrawn_by else {})
        if result.status == "unknown" and row.state == State.UNKNOWN:
            is_old = time.time() > (row.approved_at or 0) + states.SETTLE_FOR_SECONDS
            return {"due_at": None if is_old else states.later(row)}
        if result.status == "unknown" and row.is_write:
            return states.in_doubt(result)
        if row.withdrawn_by and (again or result.status in ("rejected", "failed")):
            return _rejected(row, wording.withdrawn(row, row.withdrawn_by), result)
        return self._asked_again(row, again, result) if again else states.closed(result)

    def _asked_again(self, row: Work, proposal: Proposal, result: Result) -> Change:
        """A new effect goes back to its user. If only its approver has changed, it goes to them."""
        days = self._calls.settings.approver_days
        if not row.opened_at:
            return states.proposed(proposal) | {"due_at": None}
        if row.whom and not proposal.whom:
            return _rejected(row, wording.outdated(row), result)
        if not row.whom or proposal.effect != row.proposal["effect"]:
            return states.changed(proposal, days)
        same = states.same_of(proposal, self.experts.manifests.get(row.expert), row.asker)
        return states.waiting(proposal, same, days) | {"notice": "due"}

    def _who(self, row: Work) -> Principal:
        """Its user as they were when they asked. A release kept no role for a write of a turn."""
        manifest, asker = self.experts.manifests.get(row.expert), row.asker or {}
        role = asker.get("role") or tuple(manifest.roles if manifest else ())
        asked_at = row.opened_at or row.approved_at
        return Principal(row.user_id, role, asked_at, claims=asker.get("claims", {}))


def _in_doubt(row: Work) -> Change:
    return states.in_doubt(Result.of(row.task, "unknown", wording.IN_DOUBT))


def _rejected(row: Work, answer: str, said: Result) -> Change:
    return states.closed(Result.of(row.task, "rejected", answer, usage=said.usage))
