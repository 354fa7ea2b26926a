"""One task while it runs."""

import asyncio
import copy
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from langchain_core.messages import BaseMessage
from sqlalchemy.ext.asyncio import AsyncSession

from bulkheads.contract import Card, Operation, Task, fingerprint
from bulkheads.contract.caps import OnText, cut
from bulkheads.contract.envelope import Envelope
from bulkheads.expert.call import Call
from bulkheads.expert.service import Service
from bulkheads.identity.tokens import Caller
from bulkheads.models.meter import Meter
from bulkheads.storage.store import Store

_PROGRESS_CHARS = 200


@dataclass
class Progress:
    """What a job has last said of itself."""

    text: str = ""
    is_over: bool = False

    def report(self, text: str) -> None:
        if self.is_over:
            raise asyncio.CancelledError
        line = "".join(each if each.isprintable() else " " for each in str(text))
        self.text = cut(" ".join(line.split()), _PROGRESS_CHARS)


@dataclass
class Attempt:
    service: Service
    task: Task
    envelope: Envelope
    caller: Caller
    meter: Meter
    memory: dict[str, Any] = field(default_factory=dict)
    history: list[BaseMessage] = field(default_factory=list)
    suggested_facts: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    on_text: OnText | None = None
    """Set where the caller wants the answer as it is written."""
    progress: Progress | None = None
    """Set where this is the background run of a job."""
    in_doubt: bool = False
    """Something may have changed, so a fault from here on ends the task as `unknown`."""
    _seen: Counter[str] = field(default_factory=Counter)

    @property
    def card(self) -> Card:
        """The card as far as this caller's scopes open it."""
        return self.service.card.within(self.caller.scopes)

    @property
    def store(self) -> Store:
        return Store(self.service.database, read_only=self.caller.shadow)

    def for_check(self) -> "Attempt":
        """The same task, for the reads that a model makes to check it. They change no memory."""
        envelope = self.envelope.model_copy(update={"from_user": False})
        return replace(self, envelope=envelope, memory=copy.deepcopy(self.memory))

    def is_for_models_only(self, operation: Operation) -> bool:
        """Whether it may count on a model to choose its arguments."""
        is_hidden = operation.for_models or self.service.blueprint.card.instructions_only
        return is_hidden and not self.service.manifest.user_tasks

    def call(self, db: AsyncSession, **more: Any) -> Call:
        return Call(
            user=self.caller.user,
            scopes=self.caller.scopes,
            db=db,
            database=self.service.database,
            memory=self.memory,
            facts=self.task.facts,
            inputs=self.task.inputs,
            suggested_facts=self.suggested_facts,
            history=[each.model_copy() for each in self.history],
            attachments=list(self.task.attachments),
            state=self.service.state,
            claims=copy.deepcopy(self.caller.claims),
            _attempt=self,
            **more,
        )

    def occurrence(self, operation: str, arguments: dict[str, Any]) -> tuple[int, int]:
        """Which time this is that the request, and this task within it, asks for just this."""
        asked = fingerprint(operation, arguments)
        self._seen[asked] += 1
        return self.task.occurrence, self._seen[asked]

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Raise `TimeoutError` at the task's deadline. Work that is already late never starts."""
        limits = self.service.manifest.limits
        seconds = limits.job_seconds if self.progress else limits.deadline_seconds
        if self.envelope.deadline:
            seconds = min(seconds, (self.envelope.deadline - datetime.now(UTC)).total_seconds())
        if seconds <= 0:
            raise TimeoutError
        async with asyncio.timeout(seconds):
            yield
