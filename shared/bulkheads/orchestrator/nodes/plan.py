"""Ask the planner which tasks the user's message needs, and add them to the turn."""

import logging

from langchain_core.exceptions import ModelError

from bulkheads.errors import Refused
from bulkheads.models.errors import reason
from bulkheads.orchestrator.draft import Draft
from bulkheads.orchestrator.output import publish
from bulkheads.orchestrator.pending import news
from bulkheads.orchestrator.planning.schema import BadPlan, Plan
from bulkheads.orchestrator.rules import guards, reply, schedule
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import State
from bulkheads.orchestrator.turn import Round, Turn

logger = logging.getLogger(__name__)


async def plan(state: State, run: Run) -> State:
    turn = Turn.model_validate(state["turn"])
    only_corrects = turn.then != "plan" or bool(turn.pending_writes())
    if not turn.pending_writes():
        turn.then = None
    turn.planner, turn.reviewed, turn.reply = run.parts.planner.name, turn.rounds, None
    if not turn.request:  # a thread of format version 1 holds none
        asked = (each.text for each in reversed(state["messages"]) if each.type == "human")
        turn.request = next(asked, "")

    fault = guards.before_planning(turn, run.settings) or await _plan(state, run, turn)
    turn.stopped = None if only_corrects else fault  # there, the refusal says enough
    return publish(turn)


async def _plan(state: State, run: Run, turn: Turn) -> str | None:
    """Add the planner's next round to the turn, or return why there is none."""
    if len(turn.request) > run.settings.max_message_chars:
        return "That message is too long."  # a rewritten thread skips `begin`
    draft = Draft(run, turn.replies, turn.streamed, reply.lead(turn))
    try:
        made = await run.parts.planner.plan(run, turn, state.get("transcript") or [], draft.on_text)
    except Refused as refusal:  # by the author's middleware
        return str(refusal)
    except ModelError as error:
        return f"I could not plan that, because {reason(error)}."
    except BadPlan:
        logger.warning("The model gave no valid plan in two tries: trace=%s", turn.trace_id)
        return "I could not make a valid plan for that. Please put it another way."
    finally:
        turn.streamed = draft.streamed

    # Only the first plan may set a fact: later ones have read what the experts wrote.
    if made.remember and turn.rounds == 0:
        await run.parts.facts.remember(run.user, made.remember, since=run.received_at)
        made.reply = made.reply or (None if made.tasks else "Noted.")
    else:
        made.remember = None
    if made.cancel and turn.rounds == 0:  # for the same reason
        await news.stop(run, turn, made.cancel)
    else:
        made.cancel = []
    _drop_what_is_done(turn, made)
    schedule.name_tasks(made.tasks, [step.task.id for step in turn.steps])
    if made.tasks and (fault := guards.before_tasks(turn, made.tasks, run.settings)):
        return fault
    if made.tasks or made.reply or made.withdraw or made.cancel:
        _adopt(turn, made)
    return None


def _drop_what_is_done(turn: Turn, made: Plan) -> None:
    """No write or job is begun twice, and a lookup is shown without running it again."""
    waiting = {guards.identity(step.task): step.task.id for step in turn.steps if step.is_begun}
    again = {t.id: waiting[guards.identity(t)] for t in made.tasks if guards.identity(t) in waiting}
    made.tasks = [task for task in made.tasks if task.id not in again]
    for task in made.tasks:
        task.after = [again.get(name) or name for name in task.after]

    if not (made.tasks or made.reply or made.withdraw):  # the last results are its answer
        answers = [step for step in turn.steps if step.round == turn.rounds]
    else:
        answers = [] if made.then == "plan" else guards.repeated(turn, made.tasks)
    if answers and all(step.is_lookup for step in answers):
        made.tasks = []
        for step in answers:
            step.is_lookup = False


def _adopt(turn: Turn, made: Plan) -> None:
    turn.rounds += 1
    turn.plans[turn.rounds] = Round(**made.model_dump(exclude={"tasks"}))
    turn.reply, turn.language = made.reply, made.language or turn.language
    if made.tasks:
        turn.then = made.then or turn.then
    for task in made.tasks:
        turn.add(task).is_lookup = made.then == "plan"
    schedule.skip_blocked(turn)
