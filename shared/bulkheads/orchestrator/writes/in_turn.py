"""A turn's side of a write: proposing it, and carrying out its user's decision.

The row is the truth, which other conversations and the poller may change at any time. The events
record what this conversation has shown of it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from bulkheads.contract import Proposal, Result, Task
from bulkheads.contract.unknown import with_warning
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api.interrupt import Decision
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import Proposed, Replied, WriteEnded
from bulkheads.orchestrator.conversation.fold import MISSED, Step, Write
from bulkheads.orchestrator.conversation.views import user
from bulkheads.orchestrator.handoffs import follow_handoff
from bulkheads.orchestrator.planning.edits import as_meant
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import states, views, wording
from bulkheads.orchestrator.writes.runner import InTurn
from bulkheads.orchestrator.writes.states import State
from bulkheads.orchestrator.writes.table import Work

Shown = Sequence[tuple[Work, Proposal]]
"""Rows, each with its proposal as the user is to see it."""


async def propose(
    run: Run, step: Step, task: Task, proposals: Sequence[Proposal], *, ask: bool
) -> Shown:
    """Give each proposal a row. With `ask`, none is made without a question.

    A model spells a write anew at each try of a request. So a proposal with the effect of a write
    that another try has made, or proposes, is that write.
    """
    earlier, shown = await _of_other_tries(run, step, task) if proposals else [], []
    for proposal in proposals:
        if row := next((each for each in earlier if _has_effect(each, proposal)), None):
            earlier.remove(row)
            proposal = proposal.model_copy(update={"key": row.proposal["key"]})
        if not row or row.state == State.PROPOSED:
            row = await run.parts.writes.propose(run.user, run.thread, task, proposal)
        shown.append((row, await as_shown(run, row, ask=ask)))
    return shown


async def propose_next(run: Run, row: Work, outcome: Result) -> Shown:
    """What an agent asks to do once it has made a write, or has ended a job."""
    task = Task(expert=row.expert, instruction=wording.what(row), request_key=row.id)
    proposals = outcome.proposals[: run.settings.max_tasks]
    rows = [await run.parts.writes.propose(run.user, run.thread, task, p) for p in proposals]
    return [(each, await as_shown(run, each)) for each in rows]


async def as_shown(run: Run, row: Work, *, ask: bool = True) -> Proposal:
    """A row's proposal, with a warning if it may repeat a write that is in doubt."""
    proposal = Proposal.model_validate(row.proposal)
    if await _may_repeat(run, row, proposal):
        proposal.effect, proposal.may_repeat = with_warning(proposal.effect), True
    proposal.required = proposal.required or proposal.may_repeat or ask
    return proposal


def record_proposals(run: Run, step: Step, shown: Shown) -> None:
    """It does not wait, so that no stop can come between a task's result and its proposals."""
    for row, proposal in shown:
        run.add_to(step, Proposed(step=step.key, write=row.id, proposal=proposal))


async def show(run: Run, step: Step, row: Work) -> None:
    record_proposals(run, step, [(row, await as_shown(run, row))])


async def in_plan_order(
    steps: Sequence[Step], work: Callable[[Step, Write], Awaitable[None]]
) -> None:
    """Work on the proposals that wait: each expert's in turn, and the experts side by side."""

    async def at(expert: str) -> None:
        own = {w.id: (s, w) for s in steps if s.task.expert == expert for w in s.waiting}
        for step, write in own.values():
            await work(step, write)

    async with asyncio.TaskGroup() as group:
        for expert in {step.task.expert for step in steps if step.waiting}:
            group.create_task(at(expert))


async def apply_unasked(run: Run, step: Step, write: Write, row: Work) -> None:
    """Make a write that needs no question. Nor does one that an earlier try has decided."""
    if row.state != State.PROPOSED:
        await conclude(run, step, write)
    elif not write.proposed.proposal.required:
        await _approve(run, step, write, row, Proposal.model_validate(row.proposal), asked=False)


async def decide(run: Run, step: Step, write: Write, decision: Decision) -> None:
    row = await _row(run, write)
    shown, runner = write.proposed.proposal, run.parts.runner
    if row is None or row.state != State.PROPOSED:
        if row and decision.type == "reject" and row.state == State.APPROVED and not row.whom:
            await runner.cancel(row)
        await conclude(run, step, write)
    elif decision.type == "reject":
        revision = step.ended.result.revision if step.ended else ""
        await run.parts.listener.note_rejection(run.user, step.task, revision)
        await decline(run, step, write, row, wording.declined(shown.effect))
    elif run.caller.received_at > _expires_at(run, row):
        await decline(run, step, write, row, wording.too_old(shown.effect), "approval_expired")
    elif decision.type != "approve":
        await _edit(run, step, write, row, decision)
    elif shown.digest != row.proposal["digest"]:
        await show(run, step, row)
    else:
        await _approve(run, step, write, row, Proposal.model_validate(row.proposal))


async def decline(
    run: Run, step: Step, write: Write, row: Work, why: str | Result, cause: Cause | None = None
) -> None:
    """End a proposal that was never approved, unless somebody has decided it first."""
    result = Result.of(row.task, "rejected", why) if isinstance(why, str) else why
    if row.state == State.PROPOSED:
        await run.parts.runner.close(row, result)
    await conclude(run, step, write, cause if row.state == State.PROPOSED else None)


async def conclude(run: Run, step: Step, write: Write, cause: Cause | None = None) -> None:
    """Record how a row stands now, after finishing what another run may have died in."""
    row = await _row(run, write)
    if row and (row.state == State.UNKNOWN or (row.state == State.APPROVED and not row.opened_at)):
        await _advance(run, step, row)
        row = await _row(run, write)
    await record(run, step, write, row, cause)


async def record(
    run: Run, step: Step, write: Write, row: Work | None, cause: Cause | None = None
) -> None:
    if row and row.state == State.PROPOSED:
        await show(run, step, row)
        return
    result = (
        views.for_turn(row, run.thread) if row else Result.of(step.task, "rejected", wording.GONE)
    )
    if result.status == "handoff":  # the rules sent it elsewhere this time
        result = follow_handoff(run, step, result)
    # Of a write that may yet be settled, the next turn says whether it is still in doubt.
    is_news = result.status == "unknown" and result.code != "cannot_tell" and not step.is_carried
    taking = [run.parts.writes.taking_news(row)] if row and not is_news else []
    own = result.model_copy(update={"task_id": step.task.id})
    ended = WriteEnded(write=write.id, result=own, cause=cause)
    following = await propose_next(run, row, result) if row and ended.leads_on else ()
    run.add_to(step, ended, also=taking)
    record_proposals(run, step, following)
    if row and row.opened_at:  # until this is saved, another conversation may take it as news
        await run.log.save()


async def _edit(run: Run, step: Step, write: Write, row: Work, decision: Decision) -> None:
    assert decision.edited_action
    shown, arguments = write.proposed.proposal, decision.edited_action.args
    if any(isinstance(value, str) for value in arguments.values()):
        arguments = as_meant(arguments, shown.arguments, await _parameters(run, row))
    task = await _task(run, step, row, arguments)
    fault = guards.too_large([task.model_copy(update={"id": "edited"})], run.settings)
    checked = (
        Result.of(task, "refused", fault.reason)
        if fault
        else await run.send(step, task, edited=True)
    )
    if checked.status != "needs_approval" or not checked.proposals:
        if decision.type == "edit" and checked.status not in MISSED:
            await decline(run, step, write, row, checked, fault.cause if fault else None)
            return
        reason = f"The edit was not taken. {checked.answer}"
        refused = {"args": {} if fault else arguments, "reason": reason}
        run.add_to(step, write.proposed.model_copy(update={"refused_edit": refused, "at": 0}))
        return

    # It keeps its key, so that the edited write and the original cannot both happen.
    edited = checked.proposals[0].model_copy(update={"key": row.proposal["key"]})
    if decision.type == "edit" and not await _may_repeat(run, row, edited):
        # The original is checked after the edit, so that no change can slip in between the two.
        now = await run.send(step, await _task(run, step, row, row.proposal["arguments"]))
        if [each.digest for each in now.proposals] == [shown.digest]:
            await _approve(run, step, write, row, edited)
            return
    await run.parts.writes.move(row, states.proposed(edited))
    await conclude(run, step, write)


async def _approve(
    run: Run, step: Step, write: Write, row: Work, proposal: Proposal, *, asked: bool = True
) -> None:
    writes, task = run.parts.writes, await _task(run, step, row, proposal.arguments)
    asker = run.asker | ({"claims": row.asker["claims"]} if row.asker else {})  # as first asked
    kept = {"asker": asker, "payload": task.model_dump(mode="json", exclude_defaults=True)}
    await run.log.save()  # a retry must find the plan, whatever happens from here on
    if proposal.whom:
        same = states.same_of(proposal, run.parts.experts.manifests.get(row.expert), asker)
        change = states.waiting(proposal, same, run.settings.approver_days) | {"notice": None}
        most = run.settings.max_waiting_per_user
        if not (moved := await writes.move_to_approver(row, change | kept, most)):
            refusal = Result.of(task, "refused", wording.too_many(most, proposal.effect))
            await decline(run, step, write, row, refusal, "too_many_waiting")
            return
    else:
        is_models = step.task.instruction or step.is_models
        move = writes.move_once if is_models and not asked else writes.move
        if not (moved := await move(row, states.approved(proposal, asked=asked) | kept)):
            await conclude(run, step, write)
            return
        await _advance(run, step, moved, task)
    await record(run, step, write, await _row(run, write))


async def _advance(run: Run, step: Step, row: Work, task: Task | None = None) -> None:
    await run.pay(1)
    turn = InTurn(run.who(), partial(run.add_span, step=step), task)
    await run.parts.runner.advance(row, turn)


async def _task(run: Run, step: Step, row: Work, arguments: dict[str, object]) -> Task:
    """The write as a typed task, with the inputs and files of the task that first proposed it."""
    first = await run.parts.writes.payload(row) if row.has_changed else None
    typed = {"operation": row.proposal["operation"], "arguments": arguments, "id": step.task.id}
    own: dict[str, object] = {
        "instruction": None,
        "reply_to": None,
        "request_key": None,
        "occurrence": 0,
        "after": [],
    }
    return (first or run.task_of(step)).model_copy(update=typed | own)


async def _of_other_tries(run: Run, step: Step, task: Task) -> list[Work]:
    """The writes of a step's request that no other step of this try stands for."""
    if not (step.plan or task.instruction):
        return []
    own = [s for s in run.turn.steps if s.asked.id == step.asked.id and s.key != step.key]
    taken = {write.id for each in own for write in each.writes}
    taken |= {user.origin(each) for each in own if each.task.operation}
    rows = await run.parts.writes.of_request(run.user, task)
    # Nothing says which row a step stands for if its expert has found it done.
    found = {each.task.operation for each in own if each.is_write and not each.writes}
    free = (row for row in rows if taken.isdisjoint([row.id, row.task_key]))
    return [
        row
        for row in free
        if row.proposal["operation"] not in found
        and (task.operation or row.state != State.PROPOSED)  # an agent's pause may have expired
    ]


def _has_effect(row: Work, proposal: Proposal) -> bool:
    stored = row.proposal["operation"], row.proposal["effect"]
    return stored == (proposal.operation, proposal.effect)


async def _row(run: Run, write: Write) -> Work | None:
    return (await run.parts.writes.find(run.user, [write.id])).get(write.id)


def _expires_at(run: Run, row: Work) -> float:
    """Its time starts again whenever its card is shown. A request that has changed has longer."""
    replied = run.turn.last(Replied)
    shown_at = replied.at if replied else time.time()
    return (row.has_changed and row.expires_at) or shown_at + run.settings.approval_seconds


async def _parameters(run: Run, row: Work) -> dict[str, object]:
    """The schema of a write's arguments, as far as its expert's card gives one."""
    cards, _ = await run.parts.experts.cards(run.caller.role)
    own = (card.operation(row.task.operation) for card in cards if card.name == row.expert)
    operation = next(own, None)
    return operation.parameters if operation else {}


async def _may_repeat(run: Run, row: Work, proposal: Proposal) -> bool:
    """Whether the expert warns, or we know, that an equal write has an unknown outcome."""
    others = await run.parts.writes.in_doubt(run.user)
    alike = (each.proposal for each in others if each.id != row.id and each.expert == row.expert)
    return proposal.may_repeat or any(
        each["operation"] == proposal.operation
        and (each["arguments"] == proposal.arguments or each["effect"] == proposal.effect)
        for each in alike
    )
