"""One call to one expert, in a turn or after it, and the span that records it."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bulkheads.contract import Result, Task, fingerprint
from bulkheads.contract.caps import without_unstorable
from bulkheads.contract.task import unwanted
from bulkheads.fleet.experts import ExpertClient, unreported_usage
from bulkheads.fleet.transport import Principal, Transport
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Manifest
from bulkheads.orchestrator.conversation import files
from bulkheads.orchestrator.conversation.causes import Cause, cause_of
from bulkheads.orchestrator.conversation.events import ABANDONED, Span, SpanKind
from bulkheads.orchestrator.facts import Facts
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.storage.database import Database

logger = logging.getLogger(__name__)

OnSpan = Callable[[Span], None]


@dataclass(frozen=True)
class Calls:
    settings: OrchestratorSettings
    database: Database
    experts: ExpertClient
    transport: Transport
    """It takes each task to its expert, or to a candidate revision during a rollout."""
    facts: Facts

    async def send(
        self,
        task: Task,
        who: Principal,
        thread: str,
        on_span: OnSpan,
        *,
        approval: Approval | None = None,
        then: Callable[[Result], Awaitable[Result]] | None = None,
    ) -> Result:
        """Send a task. `then` finds what is true of a write, and belongs to the same span."""
        started, manifest = time.time(), self.experts.manifests.get(task.expert)
        task = await self._in_full(task, manifest, who.user, thread) if manifest else task
        kind: SpanKind = "write" if approval else "task"

        def report(result: Result, **changes: object) -> None:
            span = Span.of(kind, task, result, started).model_copy(update=changes)
            ending = f"{span.status} error={span.error!r}" if span.error else span.status
            logger.info(
                "task ended: trace=%s expert=%r status=%s", who.trace_id, task.expert, ending
            )
            on_span(span)

        try:
            result = await self.transport.send(task, who, approval)
            result = await then(result) if then else result
        except asyncio.CancelledError:
            given_up = Result.of(task, "timeout", usage=unreported_usage(task))
            report(given_up, status=ABANDONED, cause=ABANDONED)
            raise
        left = who.deadline.timestamp() - started if who.deadline else math.inf
        if result.status == "timeout" and manifest and 0 < left <= manifest.limits.deadline_seconds:
            most = self.settings.request_deadline_seconds
            result.answer = (
                f"I could wait no longer for {task.expert}: a request may take {most:g} s."
            )
        steps = result.steps if manifest and manifest.return_steps else []
        report(result, steps=steps, cause=_cause(task, result, manifest, left))
        return without_unstorable(result).model_copy(update={"steps": [], "error": None})

    async def _in_full(self, task: Task, manifest: Manifest, user: str, thread: str) -> Task:
        """The task with the facts and the history that its manifest allows, and with its files."""
        known = await self.facts.load(user) if manifest.facts else {}
        own: dict[str, object] = {
            "facts": {name: known[name] for name in manifest.facts if name in known},
            "conversation": fingerprint(thread, task.conversation) if manifest.history else None,
        }
        if task.attach and not task.attachments:
            async with self.database.read() as db:
                own["attachments"] = await files.named(db, user, thread, task.attach)
        return task.model_copy(update=own)


def _cause(task: Task, result: Result, manifest: Manifest | None, left: float) -> Cause | None:
    """`left` is the time that the request had when the task was sent."""
    if manifest is None:
        return "unknown_expert"
    if result.status == "timeout" and left <= manifest.limits.deadline_seconds:
        return "request_timed_out"
    if result.status == "refused" and unwanted(task, manifest.attachments):
        return "attachment_not_taken"
    return cause_of(result)
