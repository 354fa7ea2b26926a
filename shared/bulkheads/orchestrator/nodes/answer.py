"""Tell the user what is new, in one message: before an approval, or to end the turn."""

import logging

from langchain_core.messages import AIMessage

from bulkheads import telemetry
from bulkheads.orchestrator.approvals.standing import keep_or_drop
from bulkheads.orchestrator.draft import Draft
from bulkheads.orchestrator.output import publish
from bulkheads.orchestrator.pending.news import tell
from bulkheads.orchestrator.pending.words import NO_NEWS
from bulkheads.orchestrator.rules import guards, reply
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.state import State
from bulkheads.orchestrator.turn import Turn

logger = logging.getLogger(__name__)


async def answer(state: State, run: Run) -> State:
    turn = Turn.model_validate(state["turn"])
    if turn.standing:
        await keep_or_drop(run, turn, turn.standing)
    is_too_big = guards.too_many(len(turn.steps), run.settings)  # a rewritten thread skips `begin`
    await tell(run, turn)
    turn.standing, turn.answered = None, bool(is_too_big) or not turn.pending_writes()
    asker = reply.who_asked(turn)
    turn.active = asker or (None if turn.request else turn.active)
    draft = Draft(run, turn.replies, turn.streamed)
    news, effects = reply.news(turn), [] if turn.answered else reply.approvals(turn)
    is_open = reply.sealed(turn).isdisjoint([*news, *effects]) and not turn.is_sealed_reply
    composed = await _compose(run, turn, news, effects, draft)
    text = draft.finish(composed)
    if text != composed and any(step.is_sealed for step in turn.steps):
        is_open = False  # the streamed words that it keeps may be a sealed expert's
    if text and turn.sealed:
        asks = asker is not None and asker.expert in turn.sealed
        await run.replies.record(text, "question" if asks else "open" if is_open else "sealed")
    message, turn.streamed = AIMessage(text, id=draft.id), {}
    turn.replies += bool(text)
    if text and turn.request:
        turn.last_message = message.id

    if told := reply.unknown_for_good(turn):
        await run.writes.mark_warned(told)
    await run.parts.on_turn(run.user, run.thread, turn)  # an approval may never come
    if turn.answered:
        telemetry.turn_span(turn.trace_id, turn.started_at)
        logger.info("turn ended: trace=%s tasks=%d", turn.trace_id, len(turn.steps))
    else:
        await run.writes.mark_raised(turn.pending_writes())
    return publish(turn) | {"messages": [message]} if text else publish(turn)


async def _compose(run: Run, turn: Turn, news: list[str], effects: list[str], draft: Draft) -> str:
    """The experts' answers pass as they are, unless they are translated. Effects always do."""
    if turn.from_message and turn.steps and not turn.is_sealed_reply:
        sealed = reply.sealed(turn)
        notes, waiting = ("\n\n".join(p for p in ps if p not in sealed) for ps in (news, effects))
        words = await run.parts.planner.translate(run, turn, notes, waiting, draft.on_text)
        if words != notes:
            apart = [each for each in news if each in sealed]
            ends_in_question = turn.active and turn.active.expert not in turn.sealed
            news = [*apart, words] if ends_in_question else [words, *apart]
    turn.reply = None
    text = "\n\n".join(filter(None, [*news, *effects]))
    nothing = NO_NEWS if turn.follows else "I have no answer to that."
    return text or (nothing if turn.answered else "")
