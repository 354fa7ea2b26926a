"""Interrupt once for all the proposals, then carry out the decisions."""

from langgraph.types import interrupt

from bulkheads.contract.caps import cut
from bulkheads.contract.values import unstorable
from bulkheads.errors import BulkheadsError
from bulkheads.orchestrator.api.interrupt import Decision, card, read_decisions
from bulkheads.orchestrator.api.state import State
from bulkheads.orchestrator.conversation.events import Decided, Replied
from bulkheads.orchestrator.conversation.fold import Step, Write
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import in_turn


async def approve(state: State, run: Run) -> State:
    turn, given = run.turn, run.decisions
    run.decisions = None
    answer = interrupt(card(turn, run.resume_error)) if given is None else given
    shown = turn.last(Replied)
    if not shown or run.caller.received_at < shown.at or run.seen_event < shown.id:
        return {}  # it was meant for an earlier card, as a second click is, so ask again
    try:
        if run.over_share:
            raise BulkheadsError(run.over_share.reason)
        decisions = read_decisions(answer, turn.waiting)
    except BulkheadsError as error:
        run.resume_error = str(error)
        run.parts.listener.note_turned_away(
            run.user, "too_many_runs_for_user" if run.over_share else "bad_decision"
        )
        return {}

    async def carry_out(step: Step, write: Write) -> None:
        decision = decisions[write.id]
        decided = Decided(write=write.id, type=decision.type, objection=_objection(run, decision))
        await in_turn.decide(run, step, write, decision)
        run.add(decided)

    await in_turn.in_plan_order(turn.steps, carry_out)
    for step in turn.steps:
        if step.waiting:
            run.stream(step.key)
    return {}


def _objection(run: Run, decision: Decision) -> str | None:
    """What the user says in rejecting a proposal is a request, for a planner that can read it."""
    text = cut((decision.message or "").strip(), run.settings.max_message_chars)
    is_read = run.turn.asked.text and run.parts.planner.reads_results and not unstorable(text)
    return text if text and is_read and decision.type == "reject" else None
