"""Experts that are reached through their real routes, with no socket."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

import httpx
from fastapi import FastAPI
from langchain_core.language_models import BaseChatModel
from langgraph_sdk.client import LangGraphClient

from bulkheads.contract import Result, Task
from bulkheads.contract.caps import OnText
from bulkheads.expert.definition import Expert
from bulkheads.expert.execute import execute
from bulkheads.expert.service import Service
from bulkheads.expert.serving import make_expert_app
from bulkheads.fleet.client import client_for
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.manifest import Manifest
from bulkheads.settings import Settings
from bulkheads.testing.blocking import as_served
from bulkheads.testing.debugger import debuggable
from bulkheads.testing.harness import make_service
from bulkheads.testing.job_runs import JobRuns
from bulkheads.testing.model import ScriptedModel


class InProcessExperts:
    def __init__(
        self,
        home: str,
        experts: Sequence[Expert],
        manifests: Mapping[str, dict[str, Any]],
        model: ScriptedModel | BaseChatModel | None,
        role: str,
        sample: bool,
        **settings: Any,
    ) -> None:
        self._home, self._given = home, manifests
        self._roles = [role, "customer", "staff", "operator"]
        self.services: dict[str, Service] = {}
        for expert in experts:
            keys = manifests.get(expert.name, {}) | {"url": f"http://{expert.name}.invalid"}
            self.services[expert.name] = make_service(
                expert, home, keys, model, sample_data=sample, **settings
            )
        self._open_scopes()

    async def start(self, stack: AsyncExitStack) -> None:
        stack.enter_context(debuggable())
        token = client_for.set(self._client_for)
        try:
            for service in self.services.values():
                await stack.enter_async_context(service.running())
                self._open_scopes()  # an MCP expert's scopes are known only once it has started
        finally:
            client_for.reset(token)

    def connect(self, url: str, _: Manifest) -> Connection:
        at_url = (each for each in self.services.values() if each.manifest.url == url)
        return _InProcess(next(at_url, None))

    def _client_for(self, caller: str) -> ExpertClient:
        client = ExpertClient(caller, Settings.only(home=self._home, manifests="{}"), self.connect)
        client.manifests = {name: each.manifest for name, each in self.services.items()}
        return client

    def _open_scopes(self) -> None:
        """Grant every scope, where the test's manifest does not say who has which."""
        for name, service in self.services.items():
            scopes = sorted({each.scope for each in service.card.operations})
            if "roles" not in self._given.get(name, {}):
                service.manifest.roles = dict.fromkeys(self._roles, scopes)
            if "callers" not in self._given.get(name, {}):
                callers = service.manifest.shares_with if service.manifest.sealed else self.services
                service.manifest.callers = dict.fromkeys(callers, scopes)


class _InProcess(Connection):
    """Only the server's run queue is left out."""

    def __init__(self, service: Service | None) -> None:
        app = make_expert_app(service) if service else FastAPI()
        super().__init__(LangGraphClient(http_to(app)))
        self._service = service
        self._jobs = JobRuns()

    async def send_task(self, task: Task, token: str, **how: Any) -> Result:
        with as_served():
            return await super().send_task(task, token, **how)

    async def _run(
        self, graph: str, payload: dict[str, Any], token: str, on_text: OnText | None
    ) -> Any:
        assert self._service
        caller = await self._service.verifier.check({"authorization": f"Bearer {token}"})
        result = await execute(self._service, payload["task"], caller, on_text)
        return {"result": result.model_dump(mode="json")}

    async def _start_job(self, graph: str, ticket: str, token: str) -> None:
        assert self._service
        caller = await self._service.verifier.check({"authorization": f"Bearer {token}"})
        self._jobs.start(self._service, caller, ticket)

    async def aclose(self) -> None:
        await self._jobs.aclose()
        await super().aclose()


def http_to(app: FastAPI) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")
