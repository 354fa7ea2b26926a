"""The `plan` node."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.runtime import Runtime

from bulkheads.contract import Card
from bulkheads.models.meter import ContextTooLong, ModelError
from orchestrator import facts, guards, schedule
from orchestrator.output import publish
from orchestrator.planning.offline import plan_offline
from orchestrator.planning.prompts import latest_request, planning_prompt
from orchestrator.planning.schema import PLAN_SCHEMA, BadPlan, Plan, read_plan
from orchestrator.run import Run
from orchestrator.service import database, experts, model, settings
from orchestrator.state import State
from orchestrator.thinking import thinking
from orchestrator.turn import Turn


async def plan(state: State, runtime: Runtime[Any]) -> State:
    run, turn = Run.of(runtime), Turn.model_validate(state["turn"])
    turn.then, turn.planner = None, "model" if model else "offline"
    turn.stopped = guards.before_planning(turn, settings)
    if len(latest_request(state["messages"])) > settings.max_message_chars:
        turn.stopped = "That message is too long."  # a rewritten thread skips `begin`
    if turn.stopped:
        return publish(turn)

    cards, unseen = await experts.cards(run.who.role)
    if unseen and turn.rounds == 0:
        turn.notes.append(f"I cannot reach {' or '.join(unseen)} right now.")
    try:
        if model:
            made = await _ask_model(model, run, turn, state["messages"], cards)
        else:
            made = plan_offline(latest_request(state["messages"]), cards)
    except ModelError as error:
        turn.stopped = f"I could not plan that, because {error}."
    except BadPlan as error:
        turn.stopped = (
            f"I could not make a valid plan for that. Please put it another way. ({error})"
        )
    else:
        await _adopt(run, turn, made)
    return publish(turn)


async def _adopt(run: Run, turn: Turn, made: Plan) -> None:
    # Only the first plan may set a fact: later ones have read what the experts wrote.
    if made.remember and turn.rounds == 0:
        await facts.remember(run.who.user, made.remember, since=run.received_at)
        made.reply = made.reply or (None if made.tasks else "Noted.")
    turn.reply = made.reply
    if made.tasks:
        schedule.name_tasks(made.tasks, [step.task.id for step in turn.steps])
        turn.stopped = guards.before_tasks(turn, made.tasks, settings)
    turn.rounds += 1
    if made.tasks and not turn.stopped:
        turn.then = made.then
        for task in made.tasks:
            turn.add(task)
        schedule.skip_blocked(turn)


async def _ask_model(
    model: BaseChatModel, run: Run, turn: Turn, messages: list[AnyMessage], cards: list[Card]
) -> Plan:
    known = await database.memory.load(run.who.user)
    prompt = planning_prompt(messages, cards, known, turn, settings)
    async with thinking(model, run, turn, "plan", extra_body=_response_format()) as ask:
        try:
            text = await ask(prompt)
        except ContextTooLong:
            prompt = planning_prompt(messages, cards, known, turn, settings, with_history=False)
            text = await ask(prompt)
        try:
            return read_plan(text, cards, turn, settings)
        except BadPlan as fault:
            repair = HumanMessage(f"That plan is not valid. {fault} Reply with a corrected one.")
        return read_plan(await ask([*prompt, AIMessage(text), repair]), cards, turn, settings)


def _response_format() -> dict[str, Any]:
    # Sent as `extra_body`: as an argument, the client would raise on a cut-off reply, uncounted.
    if settings.plan_format == "json_schema":
        schema = {"name": "plan", "schema": PLAN_SCHEMA}  # not strict: `arguments` is free-form
        return {"response_format": {"type": "json_schema", "json_schema": schema}}
    return {} if settings.plan_format == "text" else {"response_format": {"type": "json_object"}}
