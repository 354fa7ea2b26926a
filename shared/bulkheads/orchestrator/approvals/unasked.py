"""Proposals that need no question are carried out as soon as their task has come back."""

import asyncio

from langchain_core.messages import AnyMessage

from bulkheads.contract import Result
from bulkheads.orchestrator.approvals.apply import Applier
from bulkheads.orchestrator.rules.outcomes import take_outcomes
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.turn import Step, Turn, undecided


async def apply_unasked(
    run: Run, turn: Turn, steps: list[Step], messages: list[AnyMessage]
) -> None:
    """Each expert's are applied in plan order. The others are left for the interrupt."""
    rows = await run.writes.find(undecided(steps))
    applier, shown = Applier(run, turn, messages), turn.shown()

    async def in_plan_order(expert: str) -> None:
        for step in (each for each in steps if each.task.expert == expert):
            ids = [id for id in undecided([step]) if id in rows and id in shown]
            outcomes = {id: await applier.unasked(rows[id]) for id in ids}
            if any(outcomes.values()):
                again = {
                    id: Result.of(step.task, "needs_approval", proposals=[shown[id]]) for id in ids
                }
                decided = {id: outcomes[id] or again[id] for id in ids}
                step.result, step.is_unasked = take_outcomes(step, decided), True
            if step.is_unasked or not all(shown[id].required for id in ids):
                run.stream(step)

    await asyncio.gather(*map(in_plan_order, {step.task.expert for step in steps}))
