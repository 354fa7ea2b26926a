"""Ask the planner which tasks the user's message needs. A retry takes the recorded plan."""

import logging

from langchain_core.exceptions import ModelError

from bulkheads.contract import FAILURES
from bulkheads.errors import Refused
from bulkheads.models.errors import reason
from bulkheads.orchestrator import guards
from bulkheads.orchestrator.api.state import State
from bulkheads.orchestrator.conversation import tags
from bulkheads.orchestrator.conversation.events import Decided, Planned, Stopped
from bulkheads.orchestrator.conversation.fold import Turn
from bulkheads.orchestrator.conversation.views import user
from bulkheads.orchestrator.planning.schema import BadPlan
from bulkheads.orchestrator.planning.tasks import counted, name_tasks
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import news

logger = logging.getLogger(__name__)


async def plan(state: State, run: Run) -> State:
    turn = run.turn
    number, is_objected = len(turn.all(Planned)), any(each.objection for each in turn.all(Decided))
    made: Planned | Stopped | None = guards.before_planning(turn, run.settings)
    if not made and turn.asked.is_retry and not is_objected:
        made = await tags.recorded_plan(run.log, turn.asked, number)
        made = made and made.model_copy(update={"at": 0, "withdraw": False, "cancel": ()})
    made = made or await _plan(run)
    if isinstance(made, Planned):
        made = _without_what_is_done(run.turn, made)
        fault = made.tasks and guards.before_tasks(run.turn, list(made.tasks), run.settings)
        made = fault or made

    if isinstance(made, Stopped):
        run.add(Planned(planner=run.parts.planner.name))
        if turn.goes_on and not turn.waiting:  # where it only corrects, the refusal says enough
            run.add(made)
    else:
        has_failed = any(step.status in FAILURES for step in turn.steps)
        is_passing = is_objected or made.is_provisional or (has_failed and not made.tasks)
        run.add(made, tag=None if is_passing else tags.of_plan(turn.asked, number))
    return {}


async def _plan(run: Run) -> Planned | Stopped:
    """The planner's next plan, or why there is none."""
    try:
        made = await run.parts.planner.plan(run, run.draft.listen(user.lead(run.turn)))
    except Refused as refusal:  # by the author's middleware
        return Stopped(reason=str(refusal))
    except ModelError as error:
        return Stopped(reason=f"I could not plan that, because {reason(error)}.")
    except BadPlan:
        logger.warning(
            "The model gave no valid plan in two tries: trace=%s", run.turn.asked.trace_id
        )
        return Stopped(reason="I could not make a valid plan for that. Please put it another way.")

    if run.turn.rounds:  # a later plan has read what experts wrote, so it may do neither
        return made.model_copy(update={"remember": None, "cancel": ()})
    if made.cancel:
        await news.stop(run, made.cancel)
    if made.remember:
        await run.remember(made.remember)
        return made.model_copy(update={"reply": made.reply or (None if made.tasks else "Noted.")})
    return made


def _without_what_is_done(turn: Turn, made: Planned) -> Planned:
    """No write or job is begun twice, and a lookup is shown without running it again."""
    begun = {guards.identity(step.task): step.task.id for step in turn.steps if step.is_begun}
    again = {t.id: begun[guards.identity(t)] for t in made.tasks if guards.identity(t) in begun}
    tasks = [task.model_copy() for task in made.tasks if guards.identity(task) not in begun]
    name_tasks(tasks, [step.task.id for step in turn.steps])
    for task in tasks:
        task.after = [again.get(name) or name for name in task.after]

    if not (tasks or made.reply or made.withdraw or made.describe):
        answers = [step for step in turn.steps if step.round == turn.rounds]  # the last results
    else:
        answers = [] if made.then == "plan" or not tasks else guards.repeated(turn, tasks)
    if answers and all(step.is_lookup for step in answers):
        shows = made.shows or tuple(str(step.task.id) for step in answers)
        return made.model_copy(update={"tasks": (), "shows": shows})
    return made.model_copy(update={"tasks": counted(turn, tasks)})
