"""The `approve` node: one interrupt for every proposal, then the approved writes."""

import asyncio
import time
from typing import Any

from langgraph.runtime import Runtime
from langgraph.types import interrupt

from bulkheads.contract import Proposal, Result, Status, Usage
from bulkheads.errors import BulkheadsError
from orchestrator import schedule
from orchestrator.approvals import book, decisions
from orchestrator.approvals.apply import Applier
from orchestrator.approvals.decisions import Decision
from orchestrator.run import Run
from orchestrator.service import experts, settings
from orchestrator.state import State
from orchestrator.tables import Write
from orchestrator.turn import Step, Turn


async def approve(state: State, runtime: Runtime[Any]) -> State:
    run, turn = Run.of(runtime), Turn.model_validate(state["turn"])
    # What is done comes from the database. The thread points at it, and knows what it showed.
    rows, shown = list((await book.find(run, turn.pending_writes())).values()), turn.shown()
    asked = decisions.question(rows, shown, await book.in_doubt(run), turn.resume_error)
    answer = interrupt(asked) if rows else {"decisions": []}
    if run.received_at < turn.decided_at or any(_not_yet_shown(row, run) for row in rows):
        return {}  # a second click on an earlier approval: ask again
    try:
        if run.over_share:
            raise BulkheadsError(run.over_share)
        decided = decisions.read_answer(answer, rows)
        turn.resume_error = None
    except BulkheadsError as error:
        turn.resume_error = str(error)
        return {"turn": turn.model_dump(mode="json")}

    applier = Applier(run, turn)
    outcomes: dict[str, Result] = {}

    async def in_plan_order(pairs: list[tuple[Write, Decision]]) -> None:
        for row, decision in pairs:
            outcomes[row.id] = await applier.decide(row, shown.get(row.id), decision)

    by_expert: dict[str, list[tuple[Write, Decision]]] = {}
    for row, decision in zip(rows, decided, strict=True):
        by_expert.setdefault(row.expert, []).append((row, decision))
    await asyncio.gather(*map(in_plan_order, by_expert.values()))

    for step in [step for step in turn.steps if step.awaits_approval]:
        for id in step.writes.keys() & outcomes.keys():
            if outcomes[id].status == "handoff":  # the rules sent it elsewhere this time
                outcomes[id] = schedule.follow_handoff(
                    turn, step, outcomes[id], experts.manifests, settings
                )
        step.result = _take_outcomes(step, outcomes)
        run.stream(step.result)
    turn.decided_at = time.time()
    return {"turn": turn.model_dump(mode="json")}


def _not_yet_shown(row: Write, run: Run) -> bool:
    return row.state == "pending" and (row.raised_at is None or run.received_at < row.raised_at)


def _take_outcomes(step: Step, outcomes: dict[str, Result]) -> Result:
    """Note each write's outcome in its step, and sum them up as the task's one result."""
    gone = Result.of(step.task, "rejected", "That proposal is not on record, so nothing was done.")
    again: list[Proposal] = []
    for id in [id for id, outcome in step.writes.items() if outcome is None]:
        outcome = outcomes.get(id, gone)
        if outcome.status == "needs_approval":
            again += outcome.proposals[:1]
        else:
            step.writes[id] = outcome

    usage = sum((span.usage for span in step.spans), Usage())
    if again:
        effects = "\n".join(proposal.effect for proposal in again)
        return Result.of(step.task, "needs_approval", effects, proposals=again, usage=usage)
    ended = [outcome for outcome in step.writes.values() if outcome]
    statuses: list[Status] = [outcome.status for outcome in ended]
    statuses.sort(key=lambda status: status == "handoff")  # a handoff's result is not told
    # Any status but these two promises that nothing changed.
    first: tuple[Status, ...] = ("unknown", "ok")
    summary: dict[str, Any] = {
        "task_id": step.task.id,
        "status": next((each for each in first if each in statuses), statuses[0]),
        "answer": "\n".join(outcome.answer for outcome in ended),
        "usage": usage,
    }
    if len(ended) > 1:
        summary["data"] = [each.model_dump(include={"status", "answer", "data"}) for each in ended]
    return ended[0].model_copy(update=summary)
