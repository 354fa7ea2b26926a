"""What a turn does next. These are pure functions of its view."""

from typing import Literal

from bulkheads.orchestrator.conversation.events import Planned
from bulkheads.orchestrator.conversation.fold import Step, Turn, View, changes
from bulkheads.orchestrator.conversation.views.planner import is_for_planner, is_open, needs_words

NextStep = Literal["plan", "run_tasks", "answer", "approve", "end"]


def next_step(view: View) -> NextStep:
    if (turn := view.turn) is None:
        return "end"
    if turn.is_answered:
        return "approve" if turn.waiting else "end"
    if ready(turn):
        return "run_tasks"
    has_more = turn.goes_on or _has_outcome_to_word(turn)
    goes_on = (has_more and not turn.waiting) or _has_refusal_to_correct(turn)
    return "plan" if goes_on and not turn.is_stopped else "answer"


def ready(turn: Turn) -> list[Step]:
    """The steps that have not run, and whose inputs are all there."""
    finished = {step.key for step in turn.steps if step.is_finished}
    return [step for step in turn.steps if not step.ended and finished.issuperset(step.needs)]


def _has_refusal_to_correct(turn: Turn) -> bool:
    """A refusal is corrected before any approval, so that the user is asked only once."""
    plan = turn.last(Planned)
    if not (plan and plan.reads_results):
        return False
    unread = (s for s in turn.steps if s.ended and s.ended.id > plan.id and is_for_planner(s))
    return any(step.status == "refused" for step in unread)


def _has_outcome_to_word(turn: Turn) -> bool:
    """Whether a write has given data and no words, or was refused once it had been approved."""
    plan = turn.last(Planned)
    if not (plan and plan.reads_results):
        return False
    unread = ((s, e) for s in turn.steps for e in changes(s) if e.id > plan.id and is_open(e))
    return any(needs_words(s, e) or e.result.code == "after_approval" for s, e in unread)
