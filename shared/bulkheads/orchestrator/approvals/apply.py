"""Carrying out one decision. Any number of runs may try at once, and may die half-way."""

from typing import Any

from langchain_core.messages import AnyMessage

from bulkheads.contract import Proposal, Result, Task
from bulkheads.contract.caps import json_size
from bulkheads.fleet.writes import WasOnlyCopy
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Limits
from bulkheads.orchestrator.approvals import recovery
from bulkheads.orchestrator.approvals.decisions import Decision, may_repeat
from bulkheads.orchestrator.approvals.edits import as_meant
from bulkheads.orchestrator.calls import call_expert
from bulkheads.orchestrator.messages import named_files
from bulkheads.orchestrator.pending import states, views, words
from bulkheads.orchestrator.pending.follower import LEASE_SECONDS
from bulkheads.orchestrator.rules import guards
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.tables import Work
from bulkheads.orchestrator.turn import RefusedEdit, Step, Turn


class Applier:
    """Carries out the decisions of one turn, and adds a span to it for each call."""

    def __init__(self, run: Run, turn: Turn, messages: list[AnyMessage]) -> None:
        self._messages = messages
        self._run = run
        self._turn = turn
        self._writes = run.writes

    async def decide(self, row: Work, shown: Proposal | None, decision: Decision) -> Result:
        """`shown` is what this thread's interrupt showed. The row may have changed since."""
        if row.state in ("sent", "unknown") and decision.type == "reject":
            settled = await self._run.parts.experts.settle(row.task, self._run.who, row.approval)
            await self._record(row, settled)  # that has stopped it, unless it is done
            return await self._as_recorded(row, settled)
        if row.state != "pending":
            return await self._join(row)
        proposal = Proposal.model_validate(row.proposal)
        task, effect = row.task, words.undone((shown or proposal).effect)
        if decision.type == "reject":
            declined = f"Not done, as you declined it: {effect}"
            step = self._step_of(row)
            revision = step.result.revision if step.result else ""
            await self._run.parts.on_rejection(self._run.user, step.task, revision)
            return await self._decline(row, Result.of(task, "rejected", declined))
        ends_at = (row.raised_at or 0) + self._run.settings.approval_seconds
        if self._run.received_at > ((row.has_changed and row.expires_at) or ends_at):
            expired = f"Not done, as the approval had expired: {effect}"
            return await self._decline(row, Result.of(task, "rejected", expired))
        if decision.type != "approve":
            return await self._edit(row, shown, decision)
        if shown is None or shown.digest != proposal.digest:
            return _ask_again(row, proposal)
        return await self._approve(row, proposal)

    async def unasked(self, row: Work) -> Result | None:
        """The outcome of a proposal that needs no question. None for one that does."""
        if row.is_meant_to_wait:  # an earlier try of this request has been through its question
            return None if row.state == "pending" else await self._join(row)
        proposal = Proposal.model_validate(row.proposal)
        if proposal.required or may_repeat(row, proposal, await self._writes.in_doubt()):
            return None
        if row.state != "pending":
            return await self._join(row)
        return await self._approve(row, proposal, asked=False)

    async def _edit(self, row: Work, shown: Proposal | None, decision: Decision) -> Result:
        assert decision.edited_action
        original = Proposal.model_validate(row.proposal)
        arguments, proposed = decision.edited_action.args, (shown or original).arguments
        if any(isinstance(value, str) for value in arguments.values()):
            arguments = as_meant(arguments, proposed, await self._parameters(row))
        task = row.task.model_copy(update={"arguments": arguments})
        named = task.model_copy(update={"id": "edited"})
        if fault := guards.too_large([named], self._run.settings):
            checked = Result.of(task, "refused", fault)
        else:
            checked = await self._call(row, task)
        if checked.status != "needs_approval" or not checked.proposals:
            if decision.type == "edit":
                return await self._decline(row, checked)
            self._turn.refused_edits[row.id] = RefusedEdit(
                args={} if fault else arguments, reason=f"The edit was not taken. {checked.answer}"
            )
            return _ask_again(row, original)

        # It keeps its key, so that the edited write and the original cannot both happen.
        edited = checked.proposals[0].model_copy(update={"key": row.proposal["key"]})
        outdated = [*self._turn.outdated, (shown or original).effect]
        self._turn.outdated = [effect for effect in outdated if effect != edited.effect]
        needs_warning = may_repeat(row, edited, await self._writes.in_doubt())
        # The original is checked after the edit, so that no change can slip in between the two.
        if decision.type == "edit" and not needs_warning and await self._still_holds(row, shown):
            return await self._approve(row, edited)
        replaced = await self._writes.replace(row, edited)
        return _ask_again(row, edited) if replaced else await self._join(row)

    async def _parameters(self, row: Work) -> dict[str, Any]:
        """The schema of a write's arguments, as far as its expert's card gives one."""
        cards, _ = await self._run.parts.experts.cards(self._run.role)
        own = (card.operation(row.task.operation) for card in cards if card.name == row.expert)
        operation = next(own, None)
        return operation.parameters if operation else {}

    async def _still_holds(self, row: Work, shown: Proposal | None) -> bool:
        """Whether the expert would propose now exactly what the person saw."""
        now = await self._call(row, row.task)
        return shown is not None and [each.digest for each in now.proposals] == [shown.digest]

    async def _approve(self, row: Work, proposal: Proposal, *, asked: bool = True) -> Result:
        run = self._run
        if proposal.whom:
            return await self._pass_to_approver(row, proposal)
        sent = {
            "state": "sent",
            "proposal": proposal.model_dump(),
            "approved_at": run.received_at,
            "decision": {"asked": asked},
            # A request that was confirmed again may have been edited so that it needs no approver.
            **dict.fromkeys(["approver", "approver_role"]),
            "sends": 1,
            "due_at": self._abandoned_at,
        }
        if not await self._writes.mark_approved(row, sent):
            return await self._join(row)
        row.proposal, row.approved_at = proposal.model_dump(), run.received_at
        row.decision, row.approver, row.approver_role = {"asked": asked}, None, None
        return await self._send(row)

    async def _pass_to_approver(self, row: Work, proposal: Proposal) -> Result:
        run, most = self._run, self._run.settings.max_waiting_per_user
        typed = row.task.model_copy(update={"arguments": proposal.arguments})
        task = await self._in_full(row, typed)
        asker = run.asker | ({"claims": row.asker["claims"]} if row.asker else {})  # as first asked
        same = states.same_of(proposal, run.parts.experts.manifests.get(row.expert), asker)
        waiting = states.waiting(proposal, same, run.settings.approver_days)
        kept = {"asker": asker, "payload": task.model_dump(mode="json"), "notice": None}
        if await self._writes.mark_waiting(row, waiting | kept, most):
            return await self._join(row)
        # Either there is no room, or another run has decided it, which `_decline` then finds.
        return await self._decline(
            row, Result.of(typed, "refused", words.too_many(most, proposal.effect))
        )

    @property
    def _abandoned_at(self) -> float:
        """When a write that this run has sent is taken up by the follower, if the run has died."""
        return self._run.deadline.timestamp() + LEASE_SECONDS

    async def _decline(self, row: Work, result: Result) -> Result:
        return result if await recovery.close(self._run, row, result) else await self._join(row)

    async def _join(self, row: Work) -> Result:
        """Another run decided this first. Report its outcome, and finish its work if need be."""
        in_flight = not row.is_meant_to_wait and await self._writes.mark_resent(
            row, self._abandoned_at
        )
        row = (await self._writes.find([row.id]))[row.id]
        if row.state == "closed" and row.notice:
            await self._writes.mark_told(row)
        if row.state == "closed" or (row.is_meant_to_wait and row.state != "pending"):
            return views.for_turn(row, self._run.thread)
        if in_flight and not self._run.parts.experts.can_resend(row.expert):
            return await self._run.parts.experts.settle(row.task, self._run.who, row.approval)
        if in_flight:
            return await self._send(row)
        return _ask_again(row, Proposal.model_validate(row.proposal))

    async def _send(self, row: Work) -> Result:
        is_recorded = False

        async def was_only_copy(result: Result) -> bool:
            nonlocal is_recorded
            is_recorded = await self._record(row, result, if_sent_once=True)
            return is_recorded

        result = await self._call(row, row.task, row.approval, was_only_copy)
        if not is_recorded:
            await self._record(row, result)
        return await self._as_recorded(row, result)

    async def _record(self, row: Work, result: Result, *, if_sent_once: bool = False) -> bool:
        manifest = self._run.parts.experts.manifests.get(row.expert)
        limits = manifest.limits if manifest else Limits()
        return await self._writes.record(row, result, limits, if_sent_once=if_sent_once)

    async def _as_recorded(self, row: Work, result: Result) -> Result:
        """A result whose write outlives this turn bears our ticket, and never an expert's."""
        if result.status == "pending":
            return views.for_turn((await self._writes.find([row.id]))[row.id], self._run.thread)
        return result.model_copy(update={"ticket": row.id if result.status == "unknown" else None})

    async def _call(
        self,
        row: Work,
        task: Task,
        approval: Approval | None = None,
        was_only_copy: WasOnlyCopy | None = None,
    ) -> Result:
        result, span = await call_expert(
            self._run, await self._in_full(row, task), self._turn.trace_id, approval, was_only_copy
        )
        self._step_of(row).spans.append(span)
        return result

    def _step_of(self, row: Work) -> Step:
        return next(step for step in self._turn.steps if row.id in step.writes)

    async def _in_full(self, row: Work, task: Task) -> Task:
        """A write's task, with the inputs and files of the step that proposed it."""
        step = self._step_of(row)
        if row.has_changed and (first := await self._run.parts.follower.tickets.payload(row)):
            now = {"id": step.task.id, "arguments": task.arguments}
            return first.model_copy(update=now)
        inputs = self._turn.inputs(step.task)
        if json_size(inputs) > self._run.settings.max_input_bytes:
            inputs = {}  # they were within the limit when it proposed, so the thread was rewritten
        files = named_files(self._messages, step.task.attach)
        own = {
            "id": step.task.id,
            "inputs": inputs,
            "conversation": self._turn.conversation,
            "attach": step.task.attach,
            "attachments": [files[n] for n in dict.fromkeys(step.task.attach) if n in files],
        }
        return task.model_copy(update=own)


def _ask_again(row: Work, proposal: Proposal) -> Result:
    return Result.of(row.task, "needs_approval", proposal.effect, proposals=[proposal])
