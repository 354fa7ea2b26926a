"""Pending work in a conversation: telling its news once, listing it, and stopping it."""

from bulkheads.contract import Proposal, Result, Task
from bulkheads.contract.caps import cut
from bulkheads.orchestrator.pending import views, words
from bulkheads.orchestrator.rules import reply
from bulkheads.orchestrator.rules.outcomes import take_outcomes
from bulkheads.orchestrator.run import Run
from bulkheads.orchestrator.tables import WITH_USER, Work
from bulkheads.orchestrator.turn import News, Step, Turn, UnderWay

_MOST_NEWS = 20
_MOST_LISTED = 10


async def gather_news(run: Run, turn: Turn, earlier: Turn | None) -> None:
    """Give a turn what it is to tell, with whatever the turn before it died without telling."""
    tickets = run.parts.follower.tickets
    if earlier:
        for news in _untold(earlier):
            await tickets.mark_untold(run.user, news.ticket, _teller(run, earlier))
    for row in await tickets.with_news(run.user, run.thread, _teller(run, turn), _MOST_NEWS):
        _note(run, turn, row)


async def list_under_way(run: Run, turn: Turn) -> None:
    rows = await run.parts.follower.tickets.under_way(run.user, _MOST_LISTED)
    turn.under_way = [
        UnderWay(
            name=_name(row),
            ticket=row.id,
            expert=row.expert,
            what=cut(words.what(row), 200),
            progress=cut(words.progress(row), 200),
            is_here=row.thread_id == run.thread,
        )
        for row in reversed(rows)
        if row.expert in run.parts.experts.manifests
    ]


async def stop(run: Run, turn: Turn, names: list[str]) -> None:
    """Cancel the listed work with these names, and note what came of it."""
    follower, before = run.parts.follower, len(turn.notes)
    for listed in (each for each in turn.under_way[:_MOST_LISTED] if each.name in names):
        row = await follower.tickets.find(listed.ticket)
        if row is None or row.user_id != run.user:  # the thread has been rewritten
            continue
        is_stopped = await follower.cancel(row)
        row = await follower.tickets.find(row.id) or row
        if row.state in ("closed", "unknown"):
            _note(run, turn, row)
        else:
            being = f"This is being stopped: {words.what(row)}"
            turn.note(row.expert, being if is_stopped else words.too_late(row))
    turn.cancel_notes = turn.notes[before:]


async def tell(run: Run, turn: Turn) -> None:
    """Record the turn's news as told, and drop what another turn has told meanwhile."""
    tickets = run.parts.follower.tickets
    for news in _untold(turn):
        is_full = len(turn.steps) >= run.settings.max_tasks
        # The user's next message is an answer, which no other question may take for its own.
        if not news.text and (turn.active or reply.who_asked(turn) or is_full):
            turn.news.remove(news)
            continue
        news.is_told = True
        if not await tickets.mark_told(run.user, news.ticket, news.state, _teller(run, turn)):
            turn.notes = [each for each in turn.notes if each != news.text]
        elif not news.text and (row := await tickets.find(news.ticket)):
            await (_confirm_again if row.state in WITH_USER else _carry_on)(run, turn, row)


def _untold(turn: Turn) -> list[News]:
    return [each for each in turn.news if not each.is_told][: _MOST_NEWS + _MOST_LISTED]


def _note(run: Run, turn: Turn, row: Work) -> None:
    if any((each.ticket, each.state) == (row.id, row.state) for each in turn.news):
        return
    if row.expert not in run.parts.experts.manifests:
        text = words.news_of_a_removed_expert(row, views.status(row))
    else:
        text = "" if row.state in WITH_USER or _asks(views.outcome(row)) else words.news(row)
    if alike := sum(text in each.text for each in turn.news if text):  # or it would be said once
        text = f"{text} (That makes {alike + 1} of these.)"
    turn.news.append(News(ticket=row.id, state=row.state, text=text))
    turn.note(row.expert, text)
    for step in turn.steps:  # a request that has ended while its user was asked to confirm it again
        if step.writes == {row.id: None} and (ended := views.outcome(row)):
            step.result = take_outcomes(step, {row.id: ended})
            turn.told.append(reply.mark(step))


def _teller(run: Run, turn: Turn) -> str:
    """The same for a regeneration of this turn. A turn's id alone can recur in another thread."""
    return f"{run.thread} {turn.id}"


def _name(row: Work) -> str:
    """What a planner calls it. The letter keeps a model from writing it as a number."""
    return f"p{row.id[:5]}"


def _asks(result: Result | None) -> bool:
    return result is not None and result.status in ("needs_input", "needs_approval")


async def _confirm_again(run: Run, turn: Turn, row: Work) -> None:
    """Put a request whose effect has changed to its user, as a proposal of this turn."""
    if row.id in turn.pending_writes() or not await run.writes.take_back(row, turn.id):
        return
    proposal, task = Proposal.model_validate(row.proposal), row.task
    task.id = _name(row)
    result = Result.of(task, "needs_approval", proposal.effect, proposals=[proposal])
    step = Step(task=task, round=turn.rounds, is_carried=True, result=result, writes={row.id: None})
    step.is_sealed = row.expert in turn.sealed
    turn.steps = [*(each for each in turn.steps if row.id not in each.writes), step]
    turn.note(row.expert, words.CHANGED)


async def _carry_on(run: Run, turn: Turn, row: Work) -> None:
    """A job that ended in a question or a proposal puts it to the user, as a task of this turn."""
    if not (result := views.outcome(row)):
        return
    task = Task(id=_name(row), expert=row.expert, instruction=words.what(row), request_key=row.id)
    step = Step(task=task, round=turn.rounds, is_carried=True, result=result)
    step.is_sealed, result.task_id = row.expert in turn.sealed, task.id
    if result.status == "needs_approval":
        shown = await run.writes.propose(turn.id, task, result.proposals[: run.settings.max_tasks])
        step.writes, result.proposals = dict.fromkeys(shown), list(shown.values())
    turn.steps.append(step)
