"""What is the same for every foreign agent: its card, its one message, and its pauses."""

import asyncio
import hmac
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bulkheads.contract import Card, Operation, Question, Result, Task
from bulkheads.contract.caps import OnText, compact, with_inputs
from bulkheads.contract.envelope import Envelope
from bulkheads.contract.task import GONE, MARKER_PROBE, NOT_FOR_USERS, marked
from bulkheads.contract.unknown import unknown_outcome
from bulkheads.errors import BulkheadsError
from bulkheads.fleet.sdk import bearer, connect
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Manifest

_CLEANUP_SECONDS = 10
_REPLY_BYTES = 8_000_000

ASK = Operation(
    name="ask",
    description="Take a request in words.",
    kind="read",
    scope="",
    parameters={
        "type": "object",
        "properties": {"request": {"type": "string"}},
        "required": ["request"],
    },
)


@dataclass(frozen=True)
class ForeignRequest:
    """One task, on its way to a foreign agent."""

    task: Task
    user: str
    key: str
    """The caller's private key. It is never sent."""
    approval: Approval | None = None
    on_text: OnText | None = None

    def ticket(self, pause: list[str]) -> str:
        """Where the agent waits. It is kept in a thread that its user can rewrite, so it is signed.

        The agent cannot tell our users apart, and would let one of them answer for another.
        """
        signed = json.dumps(["pause", self.task.expert, self.user, pause]).encode()
        return json.dumps([*pause, hmac.digest(self.key.encode(), signed, "sha256").hex()[:32]])

    def pause(self, ticket: Any) -> list[str] | None:
        with suppress(TypeError, ValueError, KeyError):
            pause: list[str] = json.loads(ticket)[:-1]
            if hmac.compare_digest(self.ticket(pause), ticket):
                return pause
        return None

    def question(self, text: str, pause: list[str]) -> Result:
        asked = Question(text=text, thread_id=self.ticket(pause))
        return Result.of(self.task, "needs_input", text, question=asked)


class ForeignAgent(ABC):
    """The `Wire` to an agent that knows nothing of our tokens, keys and scopes."""

    keeps_record = checks_scopes = reports_usage = has_routes = False
    _operations: tuple[Operation, ...] = (ASK,)

    def __init__(self, name: str, manifest: Manifest, credential: str | None) -> None:
        self.name, self.manifest = name, manifest
        self.client = connect(manifest.url, max_bytes=_REPLY_BYTES + 4 * manifest.limits.data_bytes)
        if credential:  # LangGraph Platform's own sign-in reads the second
            self.client.http.client.headers.update(bearer(credential) | {"x-api-key": credential})
        self._cleanups: set[asyncio.Task[None]] = set()

    async def send(
        self, key: str, task: Task, envelope: Envelope, who: Principal, approval: Approval | None
    ) -> Result:
        if who.shadow:
            return Result.of(
                task, "skipped", "A foreign agent runs no shadow task.", code="not_delivered"
            )
        is_typed = task.operation not in (None, MARKER_PROBE)
        if is_typed and who.from_user and not self.manifest.user_tasks:
            return Result.of(task, "denied", NOT_FOR_USERS, code="not_delivered")
        result = await self._work(ForeignRequest(task, who.user, key, approval, who.on_text))
        result.answered_by, result.revision = "expert", self.manifest.protocol
        for proposal in result.proposals:
            proposal.editable = self.manifest.user_tasks
        result.code = "cannot_tell" if result.status == "unknown" else None
        return result

    async def settle(self, key: str, task: Task, who: Principal, approval: Approval) -> Result:
        return unknown_outcome(self.name, keeps_record=False)

    async def poll(self, key: str, ticket: str, who: Principal, *, cancel: bool) -> Result:
        answer = f"{self.name} keeps no record of jobs."
        return Result(expert=self.name, status="unknown", code="cannot_tell", answer=answer)

    async def withdraw(self, key: str, task: Task, who: Principal) -> None:  # noqa: B027
        """Only an agent that makes proposals has a pause to end."""

    async def card(self, key: str) -> Card:
        """It is like a wrapped graph's, so that planners and other callers treat the two alike."""
        return Card(
            name=self.name,
            description=self.manifest.description,
            operations=list(self._operations),
            instructions_only=True,
        )

    async def probe(self, key: str) -> str:
        await self._check()
        return self.manifest.protocol

    async def request(
        self, key: str, method: str, path: str, user: str, scopes: Collection[str], json: Any
    ) -> Any:
        raise BulkheadsError(f"{self.name} is a foreign agent, so it does not serve {path}.")

    @abstractmethod
    async def _check(self) -> None:
        """Raise unless it answers as what its manifest says it is."""

    @abstractmethod
    async def _start(self, request: ForeignRequest, message: str) -> Result: ...

    @abstractmethod
    async def _reply(self, request: ForeignRequest, pause: list[str], reply: str) -> Result | None:
        """None if it waits no longer."""

    async def _decide(self, request: ForeignRequest, pause: list[str]) -> Result:
        """Propose the tool calls that wait there or, with an approval, let them run."""
        return Result.of(request.task, "refused", GONE)

    async def _work(self, request: ForeignRequest) -> Result:
        task = request.task
        if task.operation == MARKER_PROBE:
            return marked(task)
        if task.reply_to:
            pause = request.pause(task.reply_to.thread_id)
            result = await self._reply(request, pause, task.in_words()) if pause else None
            # The planner gets a late reply as a new request, unless it is sealed.
            return result or Result.of(task, "refused" if self.manifest.sealed else "handoff", GONE)
        if task.operation == "run_tools":
            pause = request.pause(task.arguments.get("thread"))
            return await self._decide(request, pause) if pause else Result.of(task, "refused", GONE)
        words = task.arguments.get("request") if task.operation == "ask" else task.instruction
        if not (words and isinstance(words, str)):
            return Result.of(task, "refused", f"{task.expert} takes only a request in words.")
        if task.facts:
            words += f"\nFacts about the user: {compact(task.facts)}"
        return await self._start(request, with_inputs(words, task))

    async def aclose(self) -> None:
        await asyncio.gather(*self._cleanups)
        await self.client.aclose()

    def _afterwards(self, clean_up: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Do something that must outlast a task which is being cancelled."""

        async def quietly() -> None:
            with suppress(Exception):  # it is down
                async with asyncio.timeout(_CLEANUP_SECONDS):
                    await clean_up()

        task = asyncio.create_task(quietly())
        self._cleanups.add(task)
        task.add_done_callback(self._cleanups.discard)
