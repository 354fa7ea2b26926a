"""One expert in the test's own process, on a throwaway database."""

import asyncio
import json
import tempfile
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel

from bulkheads.contract import Attachment, Proposal, Result, Task
from bulkheads.errors import BulkheadsError
from bulkheads.expert import jobs
from bulkheads.expert.definition import Expert
from bulkheads.expert.execute import execute
from bulkheads.expert.importing import run_import
from bulkheads.expert.job_runs import run_job
from bulkheads.expert.service import Service
from bulkheads.fleet.writes import unasked
from bulkheads.identity.tokens import Approval, Caller, listed
from bulkheads.models.chat import chat_model
from bulkheads.settings import ORCHESTRATOR, Settings
from bulkheads.testing.blocking import as_served
from bulkheads.testing.debugger import debuggable
from bulkheads.testing.model import ScriptedModel

Blueprint = TypeVar("Blueprint", bound=Any)
"""An expert's or an orchestrator's."""


class ExpertHarness:
    """Calls an expert as `user`, with `scopes` (by default, all), `facts` and `attachments`.

    Set them freely, and `claims` too. Another `conversation` starts another history.
    """

    def __init__(self, service: Service, user: str) -> None:
        self.user = user
        self.scopes: Collection[str] = {each.scope for each in service.card.operations}
        self.facts: dict[str, Any] = {}
        self.claims: dict[str, Any] = {}
        self.attachments: list[Attachment] = []
        self.conversation = "test"
        self.database = service.database
        self.state = service.state
        """What the expert's lifespan yielded."""
        self._service = service

    async def call(self, operation: str, /, **arguments: Any) -> Result:
        """Run a typed task. A write that asks stops at its proposal, and a job runs to its end."""
        return await self.send(self._task(operation=operation, arguments=arguments))

    async def ask(self, instruction: str) -> Result:
        """Run a task in words."""
        return await self.send(self._task(instruction=instruction))

    async def reply(self, asked: Result, text: str) -> Result:
        """Answer the question in a `needs_input` result."""
        return await self.send(self._task(instruction=text, reply_to=asked.question))

    async def send(self, task: Task) -> Result:
        result = await self._to_its_end(task, None)
        return await unasked(result, lambda each: self._apply(each, task, asked=False))

    async def apply(
        self,
        proposal: Proposal,
        *,
        approved_by: str | None = None,
        roles: Collection[str] = (),
        claims: dict[str, Any] | None = None,
    ) -> Result:
        """Approve a proposal. One that names an approver or a role needs that person too.

        `roles` and `claims` are that person's.
        """
        held = [roles] if isinstance(roles, str) else roles
        return await self._apply(proposal, by=approved_by, roles=held, claims=claims or {})

    async def write(self, operation: str, /, **arguments: Any) -> Result:
        """Both steps of a write: propose it and, unless that is refused, approve it."""
        result = await self.call(operation, **arguments)
        return await self.apply(result.proposals[0]) if result.proposals else result

    async def load(
        self, path: Path, *, replace: bool = False, dry_run: bool = False, **options: str
    ) -> str:
        """Run the expert's importer, and return its summary."""
        importer = self._service.blueprint.importer
        if importer is None:
            raise BulkheadsError(f"{self._service.name} has no importer.")
        return await run_import(
            self.database, importer, path, replace=replace, dry_run=dry_run, options=options
        )

    async def memory(self) -> dict[str, Any]:
        """What the expert remembers of `user`."""
        return await self.database.memory.load(self.user)

    def _task(self, **fields: Any) -> Task:
        fields |= {"attachments": self.attachments, "conversation": self.conversation}
        return Task(expert=self._service.name, facts=self.facts, **fields)

    async def _apply(self, proposal: Proposal, of: Task | None = None, **how: Any) -> Result:
        task = self._task(operation=proposal.operation, arguments=proposal.arguments)
        if of:
            task.facts, task.inputs, task.attachments = of.facts, of.inputs, of.attachments
        approval = Approval(key=proposal.key, digest=proposal.digest, at=time.time(), **how)
        return await self._to_its_end(task, approval)

    async def _to_its_end(self, task: Task, approval: Approval | None) -> Result:
        result, caller = await self._execute(task, approval), self._caller()
        if result.status != "pending" or not (ticket := result.ticket):
            return result
        while (poll := await jobs.poll(self._service, caller, ticket)).result.status == "pending":
            with as_served():
                await (run_job(self._service, caller, ticket) if poll.start else asyncio.sleep(0.1))
        return poll.result

    async def _execute(self, task: Task, approval: Approval | None) -> Result:
        caller = self._caller(approval=approval)
        with as_served():
            return await execute(self._service, task.model_dump(mode="json"), caller)

    def _caller(self, **more: Any) -> Caller:
        return Caller(
            user=self.user,
            actor=ORCHESTRATOR,
            scopes=frozenset(self.scopes),
            claims=listed(self.claims, self._service.manifest.claims),
            **more,
        )


@asynccontextmanager
async def run_expert(
    expert: Expert,
    *,
    user: str = "demo",
    sample: bool = True,
    model: ScriptedModel | BaseChatModel | None = None,
    manifest: dict[str, Any] | None = None,
    database_url: str | None = None,
    today: date | str | None = None,
) -> AsyncIterator[ExpertHarness]:
    """Run an expert with no server.

    Args:
        model: Takes the place of the expert's own model. `BULKHEADS_MODEL` is never read.
        manifest: Keys of its manifest, such as `{"facts": ["tier"]}`.
        today: The date, and any time of day, that its model is told, such as "2024-05-15 15:00".
    """
    keys = {"url": "http://127.0.0.1"} | (manifest or {})
    with debuggable(), temporary_home() as home:
        service = make_service(
            expert, home, keys, model, sample_data=sample, database_url=database_url, today=today
        )
        async with service.running():
            yield ExpertHarness(service, user)


def temporary_home() -> tempfile.TemporaryDirectory[str]:
    """A connection to SQLite that was cancelled as it opened may still make its file, too late."""
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


def make_service(
    expert: Expert,
    home: str,
    manifest: dict[str, Any],
    model: ScriptedModel | BaseChatModel | None,
    **more: Any,
) -> Service:
    settings = Settings.only(home=home, manifests=json.dumps({expert.name: manifest}), **more)
    return Service(with_model(expert._blueprint, model), settings)


def with_model(blueprint: Blueprint, model: ScriptedModel | BaseChatModel | None) -> Blueprint:
    """Put the test's model in place of the author's, behind the author's middleware."""
    if model is None:
        return blueprint
    chat: Any = model
    if isinstance(chat, ScriptedModel):
        chat = chat_model(Settings.only(model="scripted", openai_base_url=chat.url))
    return replace(blueprint, model=replace(blueprint.model, chat=chat))


def expert_fixture(expert: Expert, **options: Any) -> Any:
    """A pytest fixture: `shipping = expert_fixture(expert)` gives each test a fresh harness.

    It takes the options of `run_expert`, and needs pytest-asyncio.
    """
    import pytest_asyncio

    @pytest_asyncio.fixture
    async def harness() -> AsyncIterator[ExpertHarness]:
        async with run_expert(expert, **options) as running:
            yield running

    return harness
