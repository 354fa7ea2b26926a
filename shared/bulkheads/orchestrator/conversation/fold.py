"""From a conversation's events to how it stands now. All of this is pure and frozen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

from bulkheads.contract import Result, Task, Usage
from bulkheads.fleet.writes import summed_up
from bulkheads.orchestrator.conversation.events import (
    Asked,
    Assigned,
    Brought,
    Called,
    Cut,
    Decided,
    Entry,
    Event,
    Noted,
    Planned,
    Proposed,
    Replied,
    Stopped,
    TaskEnded,
    WriteEnded,
)

E = TypeVar("E", bound=Event)

MISSED = ("unavailable", "timeout")
"""An answer that ends so leaves its question open."""


@dataclass(frozen=True)
class Write:
    proposed: Proposed
    ended: WriteEnded | None = None

    @property
    def id(self) -> str:
        return self.proposed.write


@dataclass(frozen=True)
class Step:
    """A task, and what has become of it."""

    key: str
    """Unique in the conversation, as its task's `id` is only in its turn."""
    task: Task
    asked: Asked
    """The request that it belongs to."""
    plan: Planned | None = None
    round: int = 0
    """Which of the turn's plans it belongs to. 0 is for a task that no plan gave."""
    needs: tuple[str, ...] = ()
    """The keys of the steps that it comes after."""
    route: tuple[str, ...] = ()
    """The experts that handed it on, in order."""
    is_lookup: bool = False
    """Whether its plan asked to see the results first."""
    is_carried: bool = False
    """Whether it comes from an earlier turn."""
    is_steered: bool = False
    """Whether a model may have been steered to it, or to the task that it goes on from."""
    ended: TaskEnded | None = None
    writes: tuple[Write, ...] = ()
    usage: Usage = field(default_factory=Usage)

    @property
    def waiting(self) -> list[Write]:
        """An approval that waits is a proposal with no outcome."""
        return [write for write in self.writes if write.ended is None]

    @property
    def outcomes(self) -> list[WriteEnded]:
        """A write that leads on to another has none. The later one speaks for both."""
        endings = (write.ended for write in self.writes if write.ended)
        return [each for each in endings if not each.leads_on]

    @property
    def is_finished(self) -> bool:
        return self.ended is not None and not self.waiting

    @property
    def is_models(self) -> bool:
        """Whether the planner's model chose its task."""
        return bool(self.plan and self.plan.reads_results)

    @property
    def is_write(self) -> bool:
        is_found_done = self.ended and self.task.operation and self.ended.result.write_id
        return bool(self.writes or is_found_done)

    @property
    def is_begun(self) -> bool:
        """Whether a later plan that repeats it would do it twice, with nobody there to notice."""
        was_asked = any(write.proposed.proposal.required for write in self.writes)
        is_made = self.is_write and not was_asked and self.status in ("ok", "unknown")
        return is_made or self.status in ("needs_approval", "pending")

    @property
    def status(self) -> str | None:
        return self.result.status if self.result else None

    @cached_property
    def result(self) -> Result | None:
        """Its task's result, or its writes' outcomes summed up as one."""
        if not (self.ended and self.writes):
            return self.ended.result if self.ended else None
        own = {"task_id": self.task.id, "usage": self.usage}
        if proposals := [write.proposed.proposal for write in self.waiting]:
            asking = {"answer": "\n".join(p.effect for p in proposals), "proposals": proposals}
            return self.ended.result.model_copy(update=own | asking)
        return summed_up([each.result for each in self.outcomes]).model_copy(update=own)


@dataclass(frozen=True)
class Turn:
    """One request, through any approvals, up to its reply."""

    asked: Asked
    events: tuple[Event, ...] = ()
    steps: tuple[Step, ...] = ()
    earlier: tuple[Step, ...] = ()
    """What earlier turns left waiting or untold. What still waits at the reply joins `steps`."""
    earlier_news: tuple[Noted, ...] = ()
    """The news that a stopped turn did not get to tell."""
    told: frozenset[int] = frozenset()
    rounds: int = 0
    goes_on: bool = False
    """Whether the planner is to be called once no task can run and no approval waits."""

    def all(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def last(self, kind: type[E]) -> E | None:
        return next((event for event in reversed(self.events) if isinstance(event, kind)), None)

    def step(self, key: str) -> Step:
        return next(step for step in (*self.steps, *self.earlier) if step.key == key)

    @property
    def waiting(self) -> list[Write]:
        """The proposals to put to the user, in plan order."""
        return _waiting(self.steps)

    @property
    def standing(self) -> list[Write]:
        """The proposals that waited when this request came, until it keeps or drops them."""
        return _waiting(self.earlier)

    @property
    def answer(self) -> Step | None:
        """The step that takes the user's answer to the expert that asked."""
        return self.steps[0] if self.steps and self.asked.answers else None

    @property
    def is_stopped(self) -> bool:
        return self.last(Stopped) is not None

    @property
    def is_answered(self) -> bool:
        """Whether nothing has happened since its last reply."""
        happened = (event for event in reversed(self.events) if not isinstance(event, Called))
        return isinstance(next(happened, None), Replied)

    @property
    def model_calls(self) -> int:
        return sum(called.span.usage.model_calls for called in self.all(Called))


@dataclass(frozen=True)
class View:
    turn: Turn | None = None
    """The latest one."""
    past: tuple[Turn | Brought, ...] = ()
    """What came before it, back to the last cut."""
    entries: tuple[Entry, ...] = ()
    """The planner's view of all before that."""
    shortlist: tuple[tuple[str, str], ...] = ()
    language: str | None = None
    """That of the latest plan. It outlasts its turn while a question or an approval is open."""
    brought: tuple[Brought, ...] = ()
    """The messages that have come for the next turn."""


def fold(events: Iterable[Event], start: View | None = None) -> View:
    return reduce(_apply, events, start or View())


def _apply(view: View, event: Event) -> View:
    match event:
        case Brought():
            return replace(view, brought=(*view.brought, event))
        case Asked():
            past = (*view.past, *filter(None, [view.turn]), *view.brought)
            language = view.language if event.answers or event.follows else None
            return View(_next_turn(view.turn, event), past, view.entries, view.shortlist, language)
        case Cut():
            return View(view.turn, (), event.entries, event.shortlist, event.language)
        case Planned():
            language, shortlist = event.language or view.language, event.shortlist or view.shortlist
            view = replace(view, language=language, shortlist=shortlist)
    if view.turn is None:
        return view
    return replace(view, turn=_within(replace(view.turn, events=(*view.turn.events, event)), event))


def _within(turn: Turn, event: Event) -> Turn:
    match event:
        case Planned():
            shown = (
                replace(s, is_lookup=False) if s.task.id in event.shows else s for s in turn.steps
            )
            asks_more = event.describe or (event.tasks and event.then)
            goes_on = bool(asks_more or (turn.goes_on and turn.waiting))
            rounds = turn.rounds + (not event.is_empty)
            turn = replace(turn, steps=tuple(shown), rounds=rounds, goes_on=goes_on)
            return _add(turn, event, plan=event, is_lookup=event.then == "plan")
        case Assigned(replaces=str(key)) if any(step.key == key for step in turn.steps):
            old = turn.step(key)
            route = (*old.route, old.task.expert)
            turn = _add(turn, event, plan=old.plan, route=route, is_lookup=old.is_lookup)
            return _redirect(turn, key, turn.steps[-1].key)
        case Assigned():
            return _add(turn, event, is_carried=event.source == "earlier work")
        case Replied():
            return replace(with_standing(turn), told=turn.told.union(event.told))
        case Decided(objection=str()):
            return replace(turn, goes_on=True)
        case TaskEnded(repeats=str(key)):
            turn = _redirect(turn, event.step, key)
        case TaskEnded() if _is_for_planner_after_all(turn, event):
            turn = replace(turn, goes_on=True)
    steps, earlier = (tuple(_on(s, event) for s in each) for each in (turn.steps, turn.earlier))
    return replace(turn, steps=steps, earlier=earlier)


def with_standing(turn: Turn) -> Turn:
    """The turn with the earlier proposals that still wait, and all that is to follow them."""
    kept = {step.key: step for step in _around_proposals(turn.earlier)}
    return replace(
        turn,
        steps=(*turn.steps, *(replace(step, round=turn.rounds) for step in kept.values())),
        earlier=tuple(step for step in turn.earlier if step.key not in kept),
        goes_on=turn.goes_on or any(step.is_lookup and step.waiting for step in kept.values()),
    )


def _is_for_planner_after_all(turn: Turn, ended: TaskEnded) -> bool:
    """An answer is planned if its expert hands it back, or is still down at the second try."""
    question, result = turn.asked.answers, ended.result
    if not (question and turn.answer and turn.answer.key == ended.step):
        return False
    return is_handed_back(result) or (question.was_missed and result.status in MISSED)


def is_handed_back(result: Result) -> bool:
    """Whether an expert found the answer to its question to be a new request."""
    return result.status == "handoff" and result.handoff is None


def _on(step: Step, event: Event) -> Step:
    match event:
        case Called() if event.step == step.key:
            return replace(step, usage=step.usage + event.span.usage)
        case TaskEnded() if event.step == step.key:
            task = step.task.model_copy(update={"occurrence": event.occurrence})
            return replace(step, task=task, ended=event)
        case Proposed() if event.step == step.key:
            writes = {write.id: write for write in step.writes} | {event.write: Write(event)}
            return replace(step, writes=tuple(writes.values()))
        case Proposed() if step.is_carried and any(w.id == event.write for w in step.waiting):
            # This turn's own step proposes it again, and takes it over.
            others = tuple(write for write in step.writes if write.id != event.write)
            return replace(step, writes=others, ended=step.ended if others else None)
        case WriteEnded() if any(write.id == event.write for write in step.waiting):
            ended = (replace(w, ended=event) if w.id == event.write else w for w in step.writes)
            return replace(step, writes=tuple(ended))
    return step


def _add(turn: Turn, event: Planned | Assigned, **fields: Any) -> Turn:
    keys = [f"{event.id}.{n}" for n in range(len(event.tasks))]
    by_id = {step.task.id: step.key for step in turn.steps}
    by_id |= {task.id: key for task, key in zip(event.tasks, keys, strict=True)}
    new = (
        Step(
            key,
            task,
            turn.asked,
            round=turn.rounds,
            is_steered=event.is_steered
            if isinstance(event, Assigned)
            else event.has_read_untrusted,
            needs=tuple(by_id[name] for name in task.after if name in by_id),
            **fields,
        )
        for task, key in zip(event.tasks, keys, strict=True)
    )
    return replace(turn, steps=(*turn.steps, *new))


def _redirect(turn: Turn, old: str, new: str) -> Turn:
    """What was to come after one step now comes after another."""
    steps = (replace(s, needs=tuple(new if k == old else k for k in s.needs)) for s in turn.steps)
    return replace(turn, steps=tuple(steps))


def _next_turn(last: Turn | None, asked: Asked) -> Turn:
    """A turn inherits the proposals that wait, and the changes that no reply has told."""
    goes_on = bool(asked.text) and not asked.answers
    if last is None:
        return Turn(asked, goes_on=goes_on)
    steps = (*last.steps, *last.earlier)
    waiting = {step.key for step in _around_proposals(steps)}
    kept = [s for s in steps if s.key in waiting or {e.id for e in changes(s)} - last.told]
    outcomes = {e.id for s in kept for e in (s.ended, *(w.ended for w in s.writes)) if e}
    news = [*last.earlier_news, *(note for note in last.all(Noted) if note.topic != "other")]
    return Turn(
        asked,
        earlier=tuple(replace(step, is_carried=True, usage=Usage()) for step in kept),
        earlier_news=tuple(note for note in news if note.id not in last.told),
        told=last.told & outcomes,
        goes_on=goes_on,
    )


def changes(step: Step) -> list[TaskEnded | WriteEnded]:
    """How its writes ended, or that it began a job. These are told, however late."""
    if step.writes:
        return [*step.outcomes]
    is_change = step.status in ("pending", "unknown") or (step.is_write and step.status == "ok")
    return [step.ended] if step.ended and is_change else []


def _around_proposals(steps: Sequence[Step]) -> list[Step]:
    """The steps that wait for approval, those that come after them, and the inputs of those."""
    keys = {step.key for step in steps if step.waiting}
    while more := {s.key for s in steps if not s.ended and keys.intersection(s.needs)} - keys:
        keys |= more
    inputs = {key for step in steps if step.key in keys for key in step.needs}
    return [step for step in steps if step.key in keys or (step.key in inputs and step.ended)]


def _waiting(steps: Iterable[Step]) -> list[Write]:
    return list({write.id: write for step in steps for write in step.waiting}.values())
