"""The real orchestrator and real experts in the test's own process, on throwaway databases."""

import json
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace
from typing import Any

from fastapi import Request
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import ValidationError

from bulkheads.errors import BulkheadsError, explain
from bulkheads.expert.definition import Expert
from bulkheads.fleet.sdk import bearer
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import Caller, user_token
from bulkheads.orchestrator.definition import Orchestrator
from bulkheads.orchestrator.service import Service
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.testing.harness import ExpertHarness, temporary_home, with_model
from bulkheads.testing.in_process import InProcessExperts, http_to
from bulkheads.testing.model import ScriptedModel

Output = dict[str, Any]

_OUTPUT_KEYS = ("results", "active_expert", "planner", "trace", "cost")
_NO_THROTTLE = {"busy_tasks_per_second": 1e9}


class OrchestratorHarness:
    """One user's thread. Each turn returns the graph's output as JSON, as a client would get it.

    That has `messages`, `results`, `trace` and `cost`, and `__interrupt__` while approval waits.
    """

    def __init__(
        self, service: Service, graph: Any, experts: dict[str, ExpertHarness], user: str, role: str
    ) -> None:
        self.user, self.role, self.thread = user, role, str(uuid.uuid4())
        self.claims: dict[str, Any] = {}
        """What the user's token says beyond their id and role."""
        self.experts = experts
        """Each expert by name, to call it directly or look into its database."""
        self.streamed: list[dict[str, Any]] = []
        """The results that this thread's runs have streamed in `custom` mode."""
        self.on_text: Callable[[str], None] | None = None
        """Set it to stream in `messages` mode too, and be given each piece of the replies."""
        self._service, self._graph = service, graph

    def chat(self, user: str | None = None, role: str | None = None) -> "OrchestratorHarness":
        """Start another thread with the same fleet, by default as the same user."""
        who = user or self.user, role or self.role
        chat = OrchestratorHarness(self._service, self._graph, self.experts, *who)
        chat.claims = dict(self.claims) if chat.user == self.user else {}
        return chat

    async def say(self, text: str | list[dict[str, Any]], **more: Any) -> Output:
        return await self._run({"messages": [{"role": "user", "content": text}], **more})

    async def send(self, *tasks: dict[str, Any], **more: Any) -> Output:
        return await self._run({"tasks": list(tasks), **more})

    async def decide(self, *decisions: str | dict[str, Any]) -> Output:
        """Answer the pending approval: "approve", "reject" or a whole decision, for each action."""
        made = [{"type": each} if isinstance(each, str) else each for each in decisions]
        return await self._run(Command(resume={"decisions": made}))

    async def news(self) -> Output:
        """Ask for nothing but what has become of this thread's pending work."""
        return await self._run({"news": True})

    async def request(self, method: str, path: str, **options: Any) -> Any:
        """Call one of the orchestrator's routes, such as `/memory`. A refusal is raised."""
        keys = Keyring(self._service.parts.settings)
        token = user_token(keys, self.user, self.role, claims=self.claims)
        async with http_to(self._service.app) as http:
            response = await http.request(method, path, headers=bearer(token), **options)
        if response.is_error:
            why = response.json()["detail"]
            raise BulkheadsError(f"The orchestrator refused (HTTP {response.status_code}): {why}")
        return response.json()

    async def _run(self, given: Any, caller: Caller | None = None, **start: str) -> Output:
        caller = caller or Caller(user=self.user, role=self.role, claims=self.claims)
        await self._service.sign_ins.note(caller)
        user = SimpleNamespace(identity=self.user, caller=caller.model_dump_json())
        config = {"configurable": {"thread_id": self.thread, "langgraph_auth_user": user}}
        modes = ["custom", "messages"] if self.on_text else ["custom"]
        own = {"configurable": config["configurable"] | start}  # such as a `checkpoint_id`
        async for mode, part in self._graph.astream(given, own, stream_mode=modes):
            if mode == "custom":
                self.streamed.append(part["result"])
            elif self.on_text and isinstance(part[0], AIMessage):
                self.on_text(part[0].text)
        state = await self._graph.aget_state(config)
        output = {key: state.values.get(key) for key in _OUTPUT_KEYS} | {"thread_id": self.thread}
        output["messages"] = [each.model_dump() for each in state.values.get("messages", [])]
        interrupts = [{"id": each.id, "value": each.value} for each in state.interrupts]
        return output | ({"__interrupt__": interrupts} if interrupts else {})


@asynccontextmanager
async def run_orchestrator(
    orchestrator: Orchestrator,
    *experts: Expert,
    model: ScriptedModel | BaseChatModel | None = None,
    user: str = "demo",
    role: str = "customer",
    sample: bool = True,
    manifests: Mapping[str, dict[str, Any]] | None = None,
    settings: dict[str, Any] | None = None,
) -> AsyncIterator[OrchestratorHarness]:
    """Run a whole fleet with no server. Tokens, scopes, limits and approvals work as they do there.

    Args:
        model: Takes the place of every service's model. `BULKHEADS_MODEL` is never read.
        manifests: By expert, keys of its manifest, such as `{"orders": {"facts": ["tier"]}}`.
            Without `roles`, every scope is open to `role`, customer, staff and operator. Without
            `callers`, it is open to a `Fleet` that an expert makes in its lifespan or a job. A
            foreign agent's whole manifest may be among them, and is then called at its `url`.
        settings: The orchestrator's settings, such as `{"max_tasks": 3}`. The experts are
            given its `today` and `time_zone` as well.
    """
    manifests = manifests or {}
    names = [expert.name for expert in experts]
    foreign = {n: m for n, m in manifests.items() if m.get("protocol", "bulkheads") != "bulkheads"}
    if stray := sorted(manifests.keys() - names - foreign.keys()):
        raise BulkheadsError(f"There is a manifest for {stray[0]!r}, but no such expert was given.")
    if len(set(names)) < len(names):
        raise BulkheadsError(f"Each expert needs a name of its own: {', '.join(names)}.")
    async with AsyncExitStack() as stack:
        home = stack.enter_context(temporary_home())
        clock = {k: v for k, v in (settings or {}).items() if k in ("today", "time_zone")}
        fleet = InProcessExperts(home, experts, manifests, model, role, sample, **clock)
        await fleet.start(stack)
        known = {
            name: each.manifest.model_dump() for name, each in fleet.services.items()
        } | foreign
        try:
            own = OrchestratorSettings.only(
                **_NO_THROTTLE | (settings or {}) | {"home": home, "manifests": json.dumps(known)}
            )
        except ValidationError as error:
            raise BulkheadsError(f"A setting is wrong. {explain(error)}.") from None
        blueprint = with_model(orchestrator._blueprint, model)
        hub = Service(blueprint, own, fleet.connect)
        await stack.enter_async_context(hub.running())
        graph = hub.graph.copy({"checkpointer": (threads := InMemorySaver())})

        # Deleting a conversation calls these two routes of its server.
        hub.app.add_api_route("/threads/{id}", lambda: {})

        @hub.app.delete("/threads/{id}")
        async def delete_thread(id: str, request: Request) -> None:
            caller = hub.parts.server.caller(request.headers) or request.state.caller
            if await hub.parts.owners.find(id) == caller.user:
                await threads.adelete_thread(id)

        harnesses = {name: ExpertHarness(each, user) for name, each in fleet.services.items()}
        yield OrchestratorHarness(hub, graph, harnesses, user, role)
