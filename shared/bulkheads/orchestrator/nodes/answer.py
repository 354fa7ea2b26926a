"""End the turn with one reply. The experts' answers pass as they are, unless there is a reason."""

import logging

from langchain_core.messages import AIMessage

from bulkheads import telemetry
from bulkheads.orchestrator.output import publish
from bulkheads.orchestrator.planning.prompts import latest_request
from bulkheads.orchestrator.rules import reply
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import State
from bulkheads.orchestrator.turn import Turn

logger = logging.getLogger(__name__)


async def answer(state: State, run: Run) -> State:
    turn = Turn.model_validate(state["turn"])
    turn.active, turn.answered = reply.who_asked(turn), True
    text = reply.compose(turn)
    if turn.from_message and turn.steps and text != turn.reply:
        text = await run.parts.planner.reword(run, turn, latest_request(state["messages"]), text)

    if told := reply.unknown_for_good(turn):
        await run.writes.mark_warned(told)
    await run.parts.on_turn(run.user, run.thread, turn)
    telemetry.turn_span(turn.trace_id, turn.started_at)
    logger.info("turn ended: trace=%s tasks=%d", turn.trace_id, len(turn.steps))
    return publish(turn) | {"messages": [AIMessage(text)]}
