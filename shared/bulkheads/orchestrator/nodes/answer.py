"""Tell the user what is new, in one message: before an approval, or to end the turn."""

import logging

from langchain_core.messages import AIMessage

from bulkheads import telemetry
from bulkheads.orchestrator.api.state import State
from bulkheads.orchestrator.conversation import tags
from bulkheads.orchestrator.conversation.events import Part, Planned, Replied
from bulkheads.orchestrator.conversation.views import planner, trace, user
from bulkheads.orchestrator.draft import Draft
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.writes import in_turn, news, wording

logger = logging.getLogger(__name__)


async def answer(state: State, run: Run) -> State:
    is_first = run.turn.last(Replied) is None
    is_dropped = await _drop_what_is_overtaken(run)
    await news.take_questions(run)
    reply, asked = user.reply(run.turn), run.turn.asked
    parts = [*await _translated(run, reply), *reply.proposals]
    if not (parts or run.turn.waiting or run.turn.standing):
        nothing = wording.NO_NEWS if asked.source == "news" else "I have no answer to that."
        parts = [Part(kind="note", text=nothing)]

    if run.is_cancelled:
        return {}
    draft, run.draft = run.draft, Draft()
    composed = "\n\n".join(part.text for part in parts)
    text, question = draft.finish(composed), reply.question
    replied = Replied(
        message_id=draft.id,
        parts=tuple(parts),
        as_streamed=None if text == composed else text,
        told=tuple(reply.told),
        question=question,
    )
    is_private = question is not None and not planner.is_open(question)
    tag = tags.of_private_question(run.user, text) if is_private else None
    run.log.add(replied, (), tag=tag, also=map(run.parts.writes.taking_news, run.asked))
    run.asked = []
    # The run ends with this reply. Only a thread's has checkpoints still to write.
    await (run.log.save() if run.has_thread else run.log.close())

    listener = run.parts.listener
    await listener.record(run.user, run.thread, trace.for_operator(run.turn))
    if asked.follows and is_first:
        await listener.note_overtaken(
            run.user, asked.follows, "rejected" if is_dropped else "skipped"
        )
    if not run.turn.waiting:
        telemetry.turn_span(asked.trace_id, asked.at)
        logger.info("turn ended: trace=%s tasks=%d", asked.trace_id, len(run.turn.steps))
    if not text:
        return {}
    run.last_message = draft.id
    return {"messages": [AIMessage(text, id=draft.id)]}


async def _drop_what_is_overtaken(run: Run) -> bool:
    """What waited is asked again, unless this turn has replaced or withdrawn it."""
    turn = run.turn
    if not turn.standing:
        return False
    is_replaced = any(step.waiting and step.plan for step in turn.steps)
    is_withdrawn = any(plan.withdraw for plan in turn.all(Planned))
    is_full = len(turn.steps) + len(turn.earlier) > run.settings.max_tasks
    if not (
        is_replaced or is_withdrawn or is_full or (turn.asked.source == "tasks" and turn.steps)
    ):
        return False
    rows = await run.parts.writes.find(run.user, [write.id for write in turn.standing])
    for step, write in [(s, w) for s in turn.earlier for w in s.waiting]:
        if row := rows.get(write.id):
            why = wording.dropped(write.proposed.proposal.effect, is_replaced=is_replaced)
            await in_turn.decline(run, step, write, row, why)
        else:
            await in_turn.record(run, step, write, None)
    return True


async def _translated(run: Run, reply: user.Reply) -> list[Part]:
    """The experts' answers pass as they are, unless they are translated. Effects always do."""
    turn, plan = run.turn, run.turn.last(Planned)
    notes, effects = ([p for p in ps if planner.is_open(p)] for ps in (reply.news, reply.proposals))
    is_planners = all(plan and part.event == plan.id for part in notes) and not effects
    has_steps = turn.steps or turn.standing
    if is_planners or not (turn.asked.text and has_steps and planner.may_read_request(turn)):
        return reply.news
    text, waiting = ("\n\n".join(part.text for part in parts) for parts in (notes, effects))
    words = await run.parts.planner.translate(run, text, waiting, run.draft.listen())
    if words == text:
        return reply.news
    apart, whole = [p for p in reply.news if not planner.is_open(p)], Part(kind="note", text=words)
    ends_in_question = reply.question and planner.is_open(reply.question)
    return [*apart, whole] if ends_in_question else [whole, *apart]
