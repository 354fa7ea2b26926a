"""What a node is given beside the state: the service's parts, and who started this run."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from langgraph.runtime import Runtime

from bulkheads.contract import Task
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal, Transport
from bulkheads.identity.auth import caller_of
from bulkheads.identity.verify import Verifier
from bulkheads.orchestrator.admission.door import over_share
from bulkheads.orchestrator.admission.pace import Pace
from bulkheads.orchestrator.admission.workers import Workers
from bulkheads.orchestrator.approvals.repository import Writes
from bulkheads.orchestrator.facts import Facts
from bulkheads.orchestrator.pending.follower import Follower
from bulkheads.orchestrator.resent import Replies
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.orchestrator.turn import Span, Step, Turn
from bulkheads.server.lifetime import Lifetime
from bulkheads.storage.database import Database

if TYPE_CHECKING:
    from bulkheads.orchestrator.planning.planner import Planner


@dataclass(frozen=True)
class Parts:
    """What all runs share. It is never put in LangGraph's `context`, which callers supply."""

    settings: OrchestratorSettings
    database: Database
    verifier: Verifier
    experts: ExpertClient
    transport: Transport
    """Takes each task to its expert, or to a candidate revision during a rollout."""
    planner: "Planner"
    facts: Facts
    follower: Follower
    """Has the work that outlives its turn."""
    workers: Workers
    pace: Pace
    lifetime: Lifetime
    on_span: Callable[[str, str, str, Span], None]
    """Is given the user, the thread, the trace's id and each call to an expert or the model."""
    on_turn: Callable[[str, str, Turn], Awaitable[None]]
    """Is given the user, the thread and the turn, whenever a turn pauses or ends."""
    on_rejection: Callable[[str, Task, str], Awaitable[None]]
    """Is given the user, the task and the revision, when they say no to its proposal."""


class Run:
    """One run of the graph. A turn takes several if it waits for approval."""

    def __init__(self, parts: Parts, runtime: Runtime[Any]) -> None:
        caller = caller_of(runtime, parts.verifier)
        info = runtime.execution_info
        thread, id = (info.thread_id, info.run_id) if info else (None, None)
        if "received_at" in caller.model_fields_set:  # Aegra lets a caller choose `run_id`
            id = repr(caller.received_at)
        self.parts, self.settings = parts, parts.settings
        self.user, self.role, self.received_at = caller.user, caller.role, caller.received_at
        self.thread, self.id = str(thread), f"{thread}/{id}"
        self.writes = Writes(parts.database, self.user, self.thread)
        self.replies = Replies(parts.database, self.user)
        self._claims, self._stream = caller.claims, runtime.stream_writer
        self._signed_in_at = caller.signed_in_at

    @property
    def who(self) -> Principal:
        return Principal(self.user, self.role, self.received_at, self.deadline, claims=self._claims)

    @property
    def asker(self) -> dict[str, Any]:
        """What is kept of its user, in place of their token, for work that outlives the turn."""
        return {"role": self.role, "claims": self._claims, "signed_in_at": self._signed_in_at}

    @property
    def over_share(self) -> str | None:
        """Why this run may not work, if its user's other runs hold their share of the workers."""
        has_place = self.parts.workers.has_place(self.id)
        return None if has_place else over_share(self.settings.max_runs_per_user)

    @property
    def deadline(self) -> datetime:
        """It is counted for each run, so the wait for an approval is not part of it."""
        seconds = 0 if self.over_share else self.settings.request_deadline_seconds
        return datetime.fromtimestamp(self.received_at + seconds, UTC)

    def seconds_left(self) -> float:
        return (self.deadline - datetime.now(UTC)).total_seconds()

    async def pay(self, cost: float) -> None:
        """Charge some work to the user's pace, and wait if they have overspent."""
        if wait := self.parts.pace.charge((self.user, "work"), cost, time.monotonic()):
            await asyncio.sleep(min(wait, self.seconds_left()))

    def report(self, trace: str | None, span: Span) -> None:
        self.parts.on_span(self.user, self.thread, str(trace), span)

    def stream(self, step: Step) -> None:
        """Give a step's result to a caller who streams in `custom` mode."""
        assert step.result
        mark = {"for_planner": True} if step.is_for_planner else {}
        mark |= {"streamed": True} if step.streamed else {}
        self._stream({"result": step.result.model_dump(mode="json"), **mark})
