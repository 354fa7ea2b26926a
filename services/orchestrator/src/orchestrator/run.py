"""Who started the current run, and on which thread."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import wraps
from typing import Any, Self, TypeVar, cast

from langgraph.runtime import Runtime

from bulkheads.contract import Result
from bulkheads.fleet.experts import Principal
from bulkheads.identity.auth import caller_of
from orchestrator.admission.door import over_share
from orchestrator.service import pace, settings, verifier, workers

Node = TypeVar("Node", bound=Callable[..., Awaitable[Any]])


@dataclass(frozen=True)
class Run:
    who: Principal
    thread: str
    id: str
    received_at: float
    _runtime: Runtime[Any]

    @classmethod
    def of(cls, runtime: Runtime[Any]) -> Self:
        caller = caller_of(runtime, verifier)
        info = runtime.execution_info
        thread, id = (info.thread_id, info.run_id) if info else (None, None)
        if "received_at" in caller.model_fields_set:  # Aegra lets a caller choose `run_id`
            id = repr(caller.received_at)
        who = Principal(caller.user, caller.role, caller.received_at)
        return cls(who, str(thread), f"{thread}/{id}", caller.received_at, runtime)

    @property
    def over_share(self) -> str | None:
        """Why it may not work, if its user's other runs hold their whole share of the workers."""
        return None if workers.has_place(self.id) else over_share(settings.max_runs_per_user)

    @property
    def deadline(self) -> datetime:
        """Counted for each run, so the wait for an approval is not part of it."""
        seconds = 0 if self.over_share else settings.request_deadline_seconds
        return datetime.fromtimestamp(self.received_at + seconds, UTC)

    def seconds_left(self) -> float:
        return (self.deadline - datetime.now(UTC)).total_seconds()

    async def pay(self, cost: float) -> None:
        """Charge some work to the user's pace, and wait if they have overspent."""
        if wait := pace.charge((self.who.user, "work"), cost, time.monotonic()):
            await asyncio.sleep(min(wait, self.seconds_left()))

    def stream(self, result: Result) -> None:
        """Show a result to a caller who streams in `custom` mode."""
        self._runtime.stream_writer({"result": result.model_dump(mode="json")})


def counted(node: Node, *, last: bool = False) -> Node:
    """The node, with its run counted against its user's share of the workers."""

    @wraps(node)
    async def within_share(state: Any, runtime: Runtime[Any]) -> Any:
        run = Run.of(runtime)
        with workers.in_node(run.id, run.who.user, last=last):
            return await node(state, runtime)

    return cast(Node, within_share)
