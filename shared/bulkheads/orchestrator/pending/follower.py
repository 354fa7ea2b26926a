"""Taking work that has outlived its turn one step further. Any replica may, at any time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from bulkheads.contract import Proposal, Result, Status
from bulkheads.contract.caps import without_unstorable
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal, Transport
from bulkheads.fleet.writes import final_outcome
from bulkheads.identity.tokens import Caller
from bulkheads.orchestrator.briefing import briefed
from bulkheads.orchestrator.facts import Facts
from bulkheads.orchestrator.pending import states, words
from bulkheads.orchestrator.pending.repository import Tickets
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.tables import UNDECIDED, Work
from bulkheads.orchestrator.turn import Span, Step, Turn

LEASE_SECONDS = 15
"""How long a row is left to the replica that has taken it up."""
_EXPIRED_AT_ONCE = 250
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class Follower:
    settings: OrchestratorSettings
    tickets: Tickets
    experts: ExpertClient
    transport: Transport
    facts: Facts
    on_span: Callable[[str, str, str, Span], None]
    on_turn: Callable[[str, str, Turn], Awaitable[None]]

    async def advance(self, row: Work) -> None:
        has_expired = time.time() >= (row.expires_at or 0)
        match row.state:
            case "granted" if not has_expired:
                await self._send(row)
            case "running" | "cancelling":
                await self._poll(row, has_expired)
            case "granted":
                await self._give_up(row)
            case "sent" | "unknown":
                await self._take(row, await self._settle(row))
            case "closed":
                await self.tickets.reset(row, Work.due_at, None)

    async def expire(self) -> None:
        """Close every request that nobody decided in time, leaving room for other writers."""

        def outcome(row: Work) -> Result:
            return Result.of(row.task, "rejected", words.expired(row))

        while await self.tickets.expire(outcome, _EXPIRED_AT_ONCE) == _EXPIRED_AT_ONCE:
            await asyncio.sleep(_PAUSE_SECONDS)

    async def approve(self, row: Work, by: Caller, message: str | None) -> bool:
        """False if somebody decided or withdrew it first."""
        change = states.granted(row, by, message, due_at=time.time() + LEASE_SECONDS)
        if granted := await self.tickets.move(row, **change):
            await self._send(granted)
        return granted is not None

    async def reject(self, row: Work, by: Caller, message: str | None) -> bool:
        decision = {"by": by.user, "message": message}
        answer = words.rejected(row, by.user, message)
        return await self._end(row, "rejected", answer, decision=decision)

    async def cancel(self, row: Work, operator: str | None = None) -> bool:
        """Withdraw a request, or stop a job. False if it is too late for that.

        An operator can also stop an approved write that its expert has not yet taken.
        """
        by = {"decision": (row.decision or {}) | {"withdrawn_by": operator}} if operator else {}
        is_on_its_way = operator and row.state == "granted"
        if row.state in UNDECIDED or (is_on_its_way and not row.sends):
            return await self._end(row, "rejected", words.withdrawn(row, operator), **by)
        if row.state != "running" and not is_on_its_way:
            return row.state == "cancelling"
        # A copy of a write may have arrived. It is sent no more, and settling voids it or finds it.
        in_doubt = Result.of(row.task, "unknown", words.IN_DOUBT)
        change = states.in_doubt(in_doubt) if is_on_its_way else states.cancelling()
        if moved := await self.tickets.move(row, **change, **by):
            await self.advance(moved)
        return moved is not None

    async def _send(self, row: Work) -> None:
        """Send an approved write. Its approver has gone, so it is retried until the expert says."""
        task, manifest = await self.tickets.payload(row), self.experts.manifests.get(row.expert)
        if task is None or manifest is None:
            await self._give_up(row)
            return
        due_at = time.time() + manifest.limits.deadline_seconds + LEASE_SECONDS
        if (copy := await self.tickets.move(row, sends=row.sends + 1, due_at=due_at)) is None:
            return
        task = await briefed(task, manifest, self.facts, row.user_id, row.thread_id)
        who = replace(self._who(row), trace_id=row.id[:32])
        if (latest := (copy.asker or {}).get("latest_role")) is not None:
            who = replace(who, role=tuple(latest))
        sent = await self.transport.send(task, who, row.approval)
        if sent.status in ("unavailable", "unknown") and sent.answered_by == "caller":
            sends = copy.sends if sent.status == "unknown" else row.sends  # those that may land
            await self.tickets.move(copy, sends=sends, due_at=states.later(row))
            return

        async def was_only_copy(_: Result) -> bool:
            return copy.sends == 1

        await self._take(copy, await final_outcome(sent, lambda: self._settle(row), was_only_copy))

    async def _give_up(self, row: Work) -> None:
        """A write of which no copy can have arrived needs no settling."""
        unsent = Result.of(row.task, "unavailable", f"{row.expert} could not be reached.")
        await self._take(row, await self._settle(row) if row.sends else unsent)

    async def _poll(self, row: Work, has_expired: bool) -> None:
        cancel, asked_at = row.state == "cancelling", time.time()
        result = await self.transport.poll(row.expert, str(row.job), self._who(row), cancel=cancel)
        if has_expired and (result is None or result.status == "pending"):
            # A task in words may be a wrapped graph's, whose steps can change something.
            status: Status = "timeout" if row.task.operation else "unknown"
            lost = Result.of(row.task, status, words.unheard(row))
            await self._take(row, await self._settle(row) if row.is_write else lost)
        elif result is None or result.status == "pending":
            progress = {"result": result.model_dump(mode="json")} if result else {}
            await self.tickets.move(row, due_at=states.later(row), **progress)
        else:
            await self._take(row, result)
            if await self.facts.forgotten_since(row.user_id, asked_at):
                await self.tickets.forget(row.user_id)

    async def _settle(self, row: Work) -> Result:
        return await self.experts.settle(row.task, self._who(row), row.approval)

    async def _take(self, row: Work, result: Result) -> None:
        """Move a row on by what its expert has said."""
        change: states.Change
        error, result = result.error, without_unstorable(result).model_copy(update={"error": None})
        again = next((each for each in result.proposals if each.key == row.proposal["key"]), None)
        spent = {"usage": result.usage}
        if result.status == "pending" and row.expert in self.experts.manifests:
            change = states.running(result, self.experts.manifests[row.expert].limits)
            change |= states.cancelling() if row.withdrawn_by else {}
        elif result.status == "unknown" and row.state == "unknown":
            is_old = time.time() > (row.approved_at or 0) + states.SETTLE_FOR_SECONDS
            change = {"due_at": None if is_old else states.later(row)}
        elif result.status == "unknown" and row.is_write:
            change = states.in_doubt(result) | {"announce_at": time.time()}
        elif row.withdrawn_by and (again or result.status in ("rejected", "failed")):
            answer = words.withdrawn(row, row.withdrawn_by)
            change = states.closed(result := Result.of(row.task, "rejected", answer, **spent))
        elif again and again.whom and row.whom:
            change = self._asked_again(row, again)
        elif again:
            result = Result.of(row.task, "rejected", words.outdated(row), **spent)
            change = states.closed(result)
        else:
            change = states.closed(result)
        is_billed = row.state != "unknown" and change.get("state") in ("closed", "unknown")
        if await self.tickets.move(row, **change) and is_billed and row.is_meant_to_wait:
            await self._bill(row, result.model_copy(update={"error": error}))

    def _asked_again(self, row: Work, proposal: Proposal) -> states.Change:
        """A new effect goes back to its user. If only its approver has changed, it goes to them."""
        days = self.settings.approver_days
        if proposal.effect != row.proposal["effect"]:
            return states.changed(proposal, days)
        same = states.same_of(proposal, self.experts.manifests.get(row.expert), row.asker)
        return states.waiting(proposal, same, days) | {"notice": "due"}

    async def _end(self, row: Work, status: Status, answer: str, **more: Any) -> bool:
        change = states.closed(Result.of(row.task, status, answer))
        return await self.tickets.move(row, **change, **more) is not None

    async def _bill(self, row: Work, result: Result) -> None:
        """What an expert did after the turn is a turn of its own, traced under its ticket."""
        started = row.approved_at or row.opened_at or time.time()
        span = Span.of("job" if row.job else "write", row.task, result, started)
        self.on_span(row.user_id, row.thread_id, row.id[:32], span)
        turn = Turn(
            id=row.id,
            request_key=row.id,
            trace_id=row.id[:32],
            received_at=started,
            started_at=started,
            steps=[Step(task=row.task, spans=[span])],
        )
        await self.on_turn(row.user_id, row.thread_id, turn)

    def _who(self, row: Work) -> Principal:
        """Its user as they were when they asked. No role was kept for a write sent in a turn."""
        manifest, asker = self.experts.manifests.get(row.expert), row.asker or {}
        role = asker.get("role") or tuple(manifest.roles if manifest else ())
        return Principal(row.user_id, role, row.opened_at, claims=asker.get("claims", {}))
