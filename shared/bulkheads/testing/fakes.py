"""Another team's expert from its card alone, and a `Fleet` that reaches experts in process."""

import copy
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from bulkheads.contract import Card, Operation, Result, Task
from bulkheads.errors import BulkheadsError, explain
from bulkheads.expert import jobs
from bulkheads.expert.call import Call
from bulkheads.expert.definition import Expert
from bulkheads.expert.operations import Handler, schema_handler
from bulkheads.expert.settling import settle
from bulkheads.fleet.client import Fleet, client_for
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Manifest
from bulkheads.testing.harness import ExpertHarness, run_expert
from bulkheads.testing.job_runs import JobRuns
from bulkheads.text import read_text

_OPEN = {"attachments": ["*/*"], "history": True}


class FakeExpert(Expert):
    """An expert with a real one's card, argument checks and approvals, and your answers.

    Args:
        card: The card, or a file that holds what the expert serves at `GET /card`.
        answers: By operation: what it returns, an exception to raise, or a function of its
            arguments. An operation with no answer ends as `failed`.
    """

    def __init__(self, card: Card | Path, /, **answers: Any) -> None:
        if not isinstance(card, Card):
            try:
                card = Card.model_validate_json(read_text(card))
            except ValidationError as error:
                raise BulkheadsError(f"{card} is not a card. {explain(error)}.") from None
        if stray := [name for name in answers if card.operation(name) is None]:
            raise BulkheadsError(f"The card of {card.name} has no operation {stray[0]!r}.")
        super().__init__(
            card.name,
            card.description,
            guidance=card.guidance,
            examples=card.examples,
            instructions_only=card.instructions_only,
        )
        self.calls: list[tuple[str, dict[str, Any]]] = []
        """Each read, and each write once it is approved, as (operation, arguments)."""
        self._answers = answers
        self._blueprint.add(*map(self._handler, card.operations))

    def _handler(self, operation: Operation) -> Handler:
        name = operation.name

        async def run(call: Call, /, **arguments: Any) -> Any:
            if name not in self._answers:
                raise NotImplementedError(f"The fake {self.name} has no answer for {name}.")
            answer = self._answers[name]
            if operation.kind == "write" and not isinstance(answer, Exception):
                await call.confirm(f"{name}({json.dumps(arguments, ensure_ascii=False)})")
            self.calls.append((name, arguments))
            if isinstance(answer, Exception):
                raise answer
            return answer(**arguments) if callable(answer) else answer

        return schema_handler(operation, run, outside=operation.job and operation.kind == "write")


@asynccontextmanager
async def run_fleet(
    *experts: Expert, manifests: Mapping[str, dict[str, Any]] | None = None
) -> AsyncIterator[Fleet]:
    """A `Fleet` that calls real or fake experts in process, with every scope, history and file.

    Args:
        manifests: By expert, further keys of its manifest: `{"orders": {"claims": ["tenant"]}}`.
    """
    running: dict[str, ExpertHarness] = {}
    client = _InProcess(running)
    async with AsyncExitStack() as stack:
        token = client_for.set(lambda _: cast(ExpertClient, client))
        try:
            for each in experts:
                running[each.name] = await stack.enter_async_context(
                    run_expert(each, manifest=_OPEN | (manifests or {}).get(each.name, {}))
                )
        finally:
            client_for.reset(token)
        stack.push_async_callback(client.jobs.aclose)
        yield _Fleet(client)


class _Fleet(Fleet):
    def __init__(self, client: "_InProcess") -> None:
        self._experts = cast(ExpertClient, client)
        self._who = Principal("test", None)


class _InProcess:
    def __init__(self, running: dict[str, ExpertHarness]) -> None:
        self._running = running
        self.jobs = JobRuns()

    @property
    def manifests(self) -> dict[str, Manifest]:
        return {name: each._service.manifest for name, each in self._running.items()}

    async def send(self, task: Task, who: Principal, approval: Approval | None = None) -> Result:
        if task.expert not in self._running:
            return Result.of(
                task, "refused", f"There is no expert {task.expert!r}.", code="not_delivered"
            )
        result = await self._harness(task.expert, who)._execute(task, approval)
        if result.status == "pending" and result.ticket:
            await self.poll(task.expert, result.ticket, who)
        return result

    async def poll(
        self, expert: str, ticket: str, who: Principal, *, cancel: bool = False
    ) -> Result:
        harness = self._harness(expert, who)
        poll = await jobs.poll(harness._service, harness._caller(), ticket, cancel=cancel)
        if poll.start:
            self.jobs.start(harness._service, harness._caller(), ticket)
        return poll.result

    async def settle(self, task: Task, who: Principal, approval: Approval) -> Result:
        return await settle(self._running[task.expert]._service, who.user, approval.key)

    async def cards(self, role: object) -> tuple[list[Card], list[str]]:
        return [each._service.card for each in self._running.values()], []

    async def aclose(self) -> None:
        pass

    def _harness(self, expert: str, who: Principal) -> ExpertHarness:
        harness = copy.copy(self._running[expert])
        harness.user, harness.claims = who.user, dict(who.claims)
        return harness
