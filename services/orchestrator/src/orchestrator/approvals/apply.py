"""Carrying out one decision. Any number of runs may try at once, and may die half-way."""

from bulkheads.contract import Proposal, Result, Task
from bulkheads.contract.caps import json_size
from bulkheads.identity.tokens import Approval
from orchestrator import guards
from orchestrator.approvals import book
from orchestrator.approvals.decisions import Decision, may_repeat
from orchestrator.calls import call_expert
from orchestrator.run import Run
from orchestrator.service import experts, settings
from orchestrator.tables import Write
from orchestrator.turn import Turn


class Applier:
    def __init__(self, run: Run, turn: Turn) -> None:
        self._run = run
        self._turn = turn

    async def decide(self, row: Write, shown: Proposal | None, decision: Decision) -> Result:
        """`shown` is what this thread's interrupt showed. The row may have changed since."""
        if row.state in ("sent", "unknown") and decision.type == "reject":
            return await settle(self._run, row)  # approved earlier: stop it, unless it is done
        if row.state != "pending":
            return await self._join(row)
        proposal = Proposal.model_validate(row.proposal)
        task, effect = task_of(row), (shown or proposal).effect
        if decision.type == "reject":
            declined = f"Not done, as you declined it: {effect}"
            return await self._decline(row, Result.of(task, "rejected", declined))
        if self._run.received_at > (row.raised_at or 0) + settings.approval_seconds:
            expired = f"Not done, as the approval had expired: {effect}"
            return await self._decline(row, Result.of(task, "rejected", expired))
        if decision.type != "approve":
            return await self._edit(row, shown, decision)
        if shown is None or shown.digest != proposal.digest:
            return _ask_again(row, proposal)
        return await self._approve(row, proposal)

    async def _edit(self, row: Write, shown: Proposal | None, decision: Decision) -> Result:
        assert decision.edited_action
        task = task_of(row).model_copy(update={"arguments": decision.edited_action.args})
        if fault := guards.too_large([task.model_copy(update={"id": "edited"})], settings):
            checked = Result.of(task, "refused", fault)
        else:
            checked = await self._call(row, task, None)
        if checked.status != "needs_approval" or not checked.proposals:
            if decision.type == "edit":
                return await self._decline(row, checked)
            self._turn.resume_error = f"The edit was not taken. {checked.answer}"
            return _ask_again(row, Proposal.model_validate(row.proposal))

        # It keeps its key, so that the edited write and the original cannot both happen.
        edited = checked.proposals[0].model_copy(update={"key": row.proposal["key"]})
        needs_warning = may_repeat(row, edited, await book.in_doubt(self._run))
        # The original is checked after the edit, so that no change can slip in between the two.
        if decision.type == "edit" and not needs_warning and await self._still_holds(row, shown):
            return await self._approve(row, edited)
        replaced = await book.replace(self._run, row, edited)
        return _ask_again(row, edited) if replaced else await self._join(row)

    async def _still_holds(self, row: Write, shown: Proposal | None) -> bool:
        """Whether the expert would propose now exactly what the person saw."""
        now = await self._call(row, task_of(row), None)
        return shown is not None and [each.digest for each in now.proposals] == [shown.digest]

    async def _approve(self, row: Write, proposal: Proposal) -> Result:
        if not await book.mark_sent(self._run, row, proposal):
            return await self._join(row)
        row.proposal, row.approved_at = proposal.model_dump(), self._run.received_at
        return await self._send(row)

    async def _decline(self, row: Write, result: Result) -> Result:
        return result if await book.decline(self._run, row, result) else await self._join(row)

    async def _join(self, row: Write) -> Result:
        """Another run decided this first. Report its outcome, and finish its work if need be."""
        in_flight = await book.mark_resent(self._run, row)
        row = (await book.find(self._run, [row.id]))[row.id]
        if row.state == "closed":
            return Result.model_validate(row.result)
        if in_flight:
            return await self._send(row)
        return _ask_again(row, Proposal.model_validate(row.proposal))

    async def _send(self, row: Write) -> Result:
        result = await self._call(row, task_of(row), approval_of(row))
        if result.status == "needs_approval" and not result.proposals:
            result = await settle(self._run, row)
        elif result.status in ("ok", "unknown"):
            await book.record(self._run, row, result)
        elif not await book.record(self._run, row, result, if_sent_once=True):
            # This copy did nothing, but another may yet. Only a settled key rules that out.
            settled = await settle(self._run, row)
            keep_reason = settled.status == "failed" and result.status == "refused"
            result = result if keep_reason else settled
        return result

    async def _call(self, row: Write, task: Task, approval: Approval | None) -> Result:
        step = next(step for step in self._turn.steps if row.id in step.writes)
        # An expert has seen these inputs already, unless the thread was rewritten since.
        inputs = self._turn.inputs(step.task.after)
        if json_size(inputs) > settings.max_input_bytes:
            return Result.of(task, "refused", "The results that `after` names are too large.")
        own = {"id": step.task.id, "trace_id": self._turn.trace_id, "inputs": inputs}
        task = task.model_copy(update=own)
        result, span = await call_expert(self._run, task, approval)
        step.spans.append(span)
        return result


def _ask_again(row: Write, proposal: Proposal) -> Result:
    return Result.of(task_of(row), "needs_approval", proposal.effect, proposals=[proposal])


async def settle(run: Run, row: Write) -> Result:
    result = await experts.settle(task_of(row), run.who, approval_of(row))
    await book.record(run, row, result)
    return result


def task_of(row: Write) -> Task:
    proposal = row.proposal
    return Task(expert=row.expert, operation=proposal["operation"], arguments=proposal["arguments"])


def approval_of(row: Write) -> Approval:
    return Approval(key=row.proposal["key"], digest=row.proposal["digest"], at=row.approved_at or 0)
