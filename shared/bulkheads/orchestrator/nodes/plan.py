"""Ask the planner which tasks the user's message needs, and add them to the turn."""

from langchain_core.exceptions import ModelError

from bulkheads.errors import Refused
from bulkheads.models.errors import reason
from bulkheads.orchestrator.output import publish
from bulkheads.orchestrator.planning.prompts import latest_request
from bulkheads.orchestrator.planning.schema import BadPlan, Plan
from bulkheads.orchestrator.rules import guards, schedule
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import State
from bulkheads.orchestrator.turn import Turn


async def plan(state: State, run: Run) -> State:
    turn, planner = Turn.model_validate(state["turn"]), run.parts.planner
    turn.then, turn.planner = None, planner.name
    turn.stopped = guards.before_planning(turn, run.settings)
    if len(latest_request(state["messages"])) > run.settings.max_message_chars:
        turn.stopped = "That message is too long."  # a rewritten thread skips `begin`
    if turn.stopped:
        return publish(turn)

    cards, unseen = await run.parts.experts.cards(run.role)
    if unseen and turn.rounds == 0:
        turn.notes.append(f"I cannot reach {' or '.join(unseen)} right now.")
    try:
        made = await planner.plan(run, turn, state["messages"], cards)
    except Refused as refusal:  # by the author's middleware
        turn.stopped = str(refusal)
    except ModelError as error:
        turn.stopped = f"I could not plan that, because {reason(error)}."
    except BadPlan as error:
        turn.stopped = (
            f"I could not make a valid plan for that. Please put it another way. ({error})"
        )
    else:
        await _adopt(run, turn, made)
    return publish(turn)


async def _adopt(run: Run, turn: Turn, made: Plan) -> None:
    # Only the first plan may set a fact: later ones have read what the experts wrote.
    if made.remember is not None and turn.rounds == 0:
        await run.parts.facts.remember(run.user, made.remember, since=run.received_at)
        made.reply = made.reply or (None if made.tasks else "Noted.")
    turn.reply = made.reply
    if made.tasks:
        schedule.name_tasks(made.tasks, [step.task.id for step in turn.steps])
        turn.stopped = guards.before_tasks(turn, made.tasks, run.settings)
    turn.rounds += 1
    if made.tasks and not turn.stopped:
        turn.then = made.then
        for task in made.tasks:
            turn.add(task)
        schedule.skip_blocked(turn)
