"""What a node works with: the service's parts, who started this run, and their conversation."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from langchain_core.messages import AnyMessage
from langgraph.config import get_stream_writer

from bulkheads.contract import Result, Task
from bulkheads.contract.attachment import size
from bulkheads.contract.caps import OnText
from bulkheads.errors import BulkheadsError
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import Verifier
from bulkheads.orchestrator.api.admission.requests import over_share
from bulkheads.orchestrator.api.admission.token_bucket import (
    BYTE_COST,
    EXPERT_RUN_COST,
    TokenBucket,
)
from bulkheads.orchestrator.api.admission.workers import Workers
from bulkheads.orchestrator.api.own_server import OwnServer
from bulkheads.orchestrator.calls import Calls
from bulkheads.orchestrator.conversation import log as logs
from bulkheads.orchestrator.conversation.causes import Cause
from bulkheads.orchestrator.conversation.events import Called, Event, Replied, Span, Stopped
from bulkheads.orchestrator.conversation.fold import Step, Turn, View
from bulkheads.orchestrator.conversation.store import Conversations
from bulkheads.orchestrator.conversation.views import experts, trace
from bulkheads.orchestrator.conversation.views.planner import is_for_planner
from bulkheads.orchestrator.draft import Draft
from bulkheads.orchestrator.facts import Facts
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.writes.repository import Writes
from bulkheads.orchestrator.writes.runner import WriteRunner
from bulkheads.orchestrator.writes.table import Work
from bulkheads.server.lifetime import Lifetime
from bulkheads.storage.database import Database
from bulkheads.storage.owners import ThreadOwners

if TYPE_CHECKING:
    from bulkheads.orchestrator.planning.planner import Planner

E = TypeVar("E", bound=Event)


class Listener(Protocol):
    """What operators are told. It is given no words."""

    def observe(self, span: Span) -> None:
        """Count a call to an expert or to the model."""

    async def record(self, user: str, thread: str, entry: trace.LedgerEntry) -> None:
        """Keep a turn that has paused or ended."""

    def note_turned_away(self, user: str | None, cause: Cause) -> None:
        """Count a request that was refused, and has left nothing in a turn."""

    async def note_overtaken(self, user: str, trace_id: str, status: str) -> None:
        """Note that a later turn has dropped, or asks for, the approval that a turn waited for."""

    async def note_rejection(self, user: str, task: Task, revision: str) -> None:
        """Note that a user has said no to a proposal."""


@dataclass(frozen=True)
class Parts:
    """What all runs share."""

    settings: OrchestratorSettings
    database: Database
    verifier: Verifier
    owners: ThreadOwners
    server: OwnServer
    conversations: Conversations
    experts: ExpertClient
    calls: Calls
    writes: Writes
    runner: WriteRunner
    planner: "Planner"
    facts: Facts
    workers: Workers
    bucket: TokenBucket
    lifetime: Lifetime
    listener: Listener


class Run:
    """One run of the graph. A turn takes several if it waits for approval."""

    def __init__(self, parts: Parts, caller: Caller, log: logs.Log, has_place: bool) -> None:
        self.parts, self.settings, self.caller, self.log = parts, parts.settings, caller, log
        self.user, self.thread = caller.user, log.row.thread_id
        why = over_share(self.settings.max_runs_per_user)
        self.over_share = None if has_place else Stopped(reason=why, cause="too_many_runs_for_user")
        """Why this run may not work, if its user's other runs hold their share of the workers."""
        self.draft = Draft()
        self.has_branched = False
        """Whether it goes on from an earlier event, as it does to regenerate or to edit."""
        self.began_at = caller.received_at
        self.asking: list[Work] = []
        """The work that has something to ask the user, once this turn's own tasks have run."""
        self.asked: list[Work] = []
        """The work whose question the next reply puts. Its news is taken only with that reply."""
        self.decisions: Any = None
        """The answer to the approval that waits, from a way in that has no interrupt."""
        self.resume_error: str | None = None
        self.is_cancelled = False
        """Whether its cancellation is on its way, so that a reply might not reach its user."""
        self._facts: dict[str, Any] | None = None

        self.given: list[AnyMessage] = []
        """The messages of its input."""
        self.has_thread = self.has_caught_up = self.is_from_checkpoint = False
        self.id: str | None = None
        self.is_spent = False
        """Whether its server repeats it, though its request has been answered or overtaken."""
        self.last_message: str | None = None
        """The id of the thread's last message that the conversation accounts for."""
        self.published_event: int | None = None
        """The last event that it has written into its thread."""
        self.seen_event = log.row.head
        """The last event that its client can have seen."""

    @property
    def view(self) -> View:
        return self.log.view

    @property
    def turn(self) -> Turn:
        assert self.log.view.turn
        return self.log.view.turn

    def add(self, event: E, about: str | None = None, **how: Any) -> E:
        """Record an event. `about` is the expert whose words it holds, or whom it is meant for."""
        return self.log.add(event, experts.audience_of(about, self.parts.experts.manifests), **how)

    def add_to(self, step: Step, event: Event, **how: Any) -> None:
        """Record more of a step. It keeps its audience, even if its expert has been removed."""
        if step.ended and step.ended.audience is not None:
            self.log.add(event, step.ended.audience, **how)
        else:
            self.add(event, step.task.expert, **how)

    def add_span(self, span: Span, step: Step | None = None) -> None:
        self.parts.listener.observe(span)
        self.add(Called(span=span, step=step.key if step else None), span.expert)

    def who(self, **terms: Any) -> Principal:
        caller, trace_id = self.caller, self.turn.asked.trace_id
        own: dict[str, Any] = {
            "deadline": self.deadline,
            "claims": caller.claims,
            "trace_id": trace_id,
        }
        return Principal(caller.user, caller.role, caller.received_at, **own | terms)

    @property
    def asker(self) -> dict[str, Any]:
        """What is kept of its user, in place of their token, for work that outlives the turn."""
        return self.caller.model_dump(include={"role", "claims", "signed_in_at"})

    @property
    def deadline(self) -> datetime:
        """Neither the wait for an approval nor that for another run is a part of it."""
        seconds = 0 if self.over_share else self.settings.request_deadline_seconds
        return datetime.fromtimestamp(self.began_at + seconds, UTC)

    def seconds_left(self) -> float:
        return (self.deadline - datetime.now(UTC)).total_seconds()

    async def facts(self) -> dict[str, Any]:
        """Its user's, as they were at the first call or when this run last changed them."""
        if self._facts is None:
            self._facts = await self.parts.facts.load(self.user)
        return self._facts

    async def remember(self, changes: dict[str, Any]) -> None:
        await self.parts.facts.remember(self.user, changes, since=self.caller.received_at)
        self._facts = None

    def task_of(self, step: Step) -> Task:
        """A step's task, with all that comes from its conversation but the content of its files."""
        own = {"request_key": step.asked.key, "conversation": self.log.row.history_key}
        return step.task.model_copy(update=own | {"inputs": experts.inputs(self.turn, step)})

    async def send(
        self,
        step: Step,
        task: Task,
        on_text: OnText | None = None,
        budget: int | None = None,
        *,
        edited: bool = False,
    ) -> Result:
        cost = EXPERT_RUN_COST if task.instruction else 1
        await self.pay(cost + size(task.attachments) * BYTE_COST)
        from_user = edited or not (step.is_models or step.route)
        who = self.who(on_text=on_text, max_model_calls=budget, from_user=from_user)
        on_span = partial(self.add_span, step=step)
        return await self.parts.calls.send(task, who, self.thread, on_span)

    async def pay(self, cost: float) -> None:
        """Charge some work to the user, and wait if they have overspent."""
        if wait := self.parts.bucket.charge((self.user, "work"), cost, time.monotonic()):
            await asyncio.sleep(min(wait, self.seconds_left()))

    def stream(self, key: str, *, was_streamed: bool = False) -> None:
        """Give a step's result to a caller who streams in `custom` mode."""
        step = self.turn.step(key)
        assert step.result
        marks = {"for_planner": is_for_planner(step), "streamed": was_streamed}
        part = {"result": step.result.model_dump(mode="json")}
        get_stream_writer()(part | {name: True for name, is_so in marks.items() if is_so})


@asynccontextmanager
async def running(parts: Parts, caller: Caller, thread: str) -> AsyncIterator[Run]:
    """Take a place among the workers, and wait for the conversation. Every way in begins here."""
    seconds, began = parts.settings.request_deadline_seconds, time.time()
    async with parts.lifetime.for_run():
        with _noting_busy(parts, caller.user), parts.workers.holding(caller.user) as has_place:
            times = {"wait_seconds": seconds if has_place else 0, "hold_seconds": 2 * seconds + 60}
            async with logs.opened(parts.conversations, caller.user, thread, **times) as log:
                run, before = Run(parts, caller, log, has_place), log.row.events
                run.began_at += time.time() - began
                try:
                    yield run
                except BaseException as error:
                    if log.row.events > before:
                        await asyncio.shield(_record_unfinished(run, error))
                    elif isinstance(error, Exception) and not isinstance(error, BulkheadsError):
                        parts.listener.note_turned_away(caller.user, "orchestrator_failed")
                    raise


@contextmanager
def _noting_busy(parts: Parts, user: str) -> Iterator[None]:
    try:
        yield
    except logs.ConversationBusy:
        parts.listener.note_turned_away(user, "conversation_busy")
        raise


async def _record_unfinished(run: Run, error: BaseException) -> None:
    turn = run.view.turn
    if turn and not (turn.events and isinstance(turn.events[-1], Replied)):
        cause: Cause = "orchestrator_failed" if isinstance(error, Exception) else "abandoned"
        if isinstance(error, logs.ConversationLost):
            cause = "conversation_lost"
        await run.parts.listener.record(run.user, run.thread, trace.for_operator(turn, cause))
