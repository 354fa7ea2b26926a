"""Who started the current run, and on which thread."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from langgraph.runtime import Runtime

from bulkheads.contract import Result
from bulkheads.fleet.experts import Principal
from bulkheads.identity.auth import caller_of
from orchestrator.service import settings, verifier


@dataclass(frozen=True)
class Run:
    who: Principal
    thread: str
    received_at: float
    _runtime: Runtime[Any]

    @classmethod
    def of(cls, runtime: Runtime[Any]) -> Self:
        caller = caller_of(runtime, verifier)
        thread = runtime.execution_info.thread_id if runtime.execution_info else None
        return cls(Principal(caller.user, caller.role), str(thread), caller.received_at, runtime)

    @property
    def deadline(self) -> datetime:
        """Counted for each run, so the wait for an approval is not part of it."""
        return datetime.fromtimestamp(self.received_at + settings.request_deadline_seconds, UTC)

    def seconds_left(self) -> float:
        return (self.deadline - datetime.now(UTC)).total_seconds()

    def stream(self, result: Result) -> None:
        """Show a result to a caller who streams in `custom` mode."""
        self._runtime.stream_writer({"result": result.model_dump(mode="json")})
