"""The real orchestrator's graph and the real `hats`, joined by calls in place of HTTP."""

import json
import os
import sys
import uuid
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest import mock

import httpx
import jwt
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from bulkheads import Expert
from bulkheads.expert.execute import execute
from bulkheads.expert.settling import settle
from bulkheads.fleet import wire
from bulkheads.identity.tokens import Caller
from bulkheads.identity.verify import TaskVerifier
from bulkheads.testing import run_expert
from tests.system.promises import hats

MANIFEST = {
    "url": "http://127.0.0.1:1",
    "roles": {"customer": ["hats"]},
    "handoffs": ["caps"],
    "limits": {"breaker_failures": 10**6, "retries": 0},
}


@dataclass
class Shop:
    graph: object
    experts: dict
    verifiers: dict
    pace: object
    book: object
    lose_replies: bool = False
    """The expert does an approved write, and neither its reply nor a settlement arrives."""
    after_proposal: list = field(default_factory=list)
    """Coroutine functions, of which one runs after each proposal."""

    def chat(self, user):
        return Chat(self.graph, user)

    async def call(self, user, operation, **arguments):
        task = {"expert": "hats", "operation": operation, "arguments": arguments}
        caller = Caller(user=user, scopes={"hats"})
        return (await execute(self.experts["hats"]._service, task, caller)).data

    async def charged(self, user):
        return (await self.call(user, "account"))["charged"]

    async def send_task(self, client, task, token, *, direct):
        caller, service = self._addressed(token)
        result = await execute(service, task.model_dump(mode="json"), caller)
        if caller.approval and self.lose_replies:
            raise httpx.ReadError("lost")
        if result.proposals and self.after_proposal:
            await self.after_proposal.pop(0)()
        return result

    async def send_settle(self, client, token):
        if self.lose_replies:
            raise httpx.ReadError("lost")
        caller, service = self._addressed(token)
        return await settle(service, caller.user, caller.approval.key)

    def _addressed(self, token):
        claims = jwt.decode(token, options={"verify_signature": False})
        caller = self.verifiers[claims["aud"]]._verify(token)
        return caller, self.experts[claims["aud"]]._service


class Chat:
    """One thread, with the methods and outputs of `Conversation`."""

    def __init__(self, graph, user):
        self.graph, self.user, self.thread = graph, user, str(uuid.uuid4())
        self.streamed = []

    async def send(self, *tasks, **more):
        return await self._run({"tasks": list(tasks), **more})

    async def decide(self, *decisions, caller=None):
        made = [{"type": each} if isinstance(each, str) else each for each in decisions]
        return await self._run(Command(resume={"decisions": made}), caller)

    def caller(self):
        """What the server learns of a request when it arrives."""
        return Caller(user=self.user, role="customer")

    async def _run(self, given, caller=None):
        user = SimpleNamespace(
            identity=self.user, caller=(caller or self.caller()).model_dump_json()
        )
        config = {"configurable": {"thread_id": self.thread, "langgraph_auth_user": user}}
        async for mode, part in self.graph.astream(given, config, stream_mode=["values", "custom"]):
            if mode == "custom":
                self.streamed.append(part["result"])
            else:
                output = part
        return output | {
            "messages": [each.model_dump() for each in output.get("messages", [])],
            "__interrupt__": [{"value": each.value} for each in output.get("__interrupt__", [])],
        }


def own_orchestrator(settings):
    """A copy of its modules, since it reads its settings when it is imported."""

    def take_modules():
        names = [name for name in sys.modules if name.split(".")[0] == "orchestrator"]
        return {name: sys.modules.pop(name) for name in names}

    others = take_modules()
    with mock.patch.dict(os.environ, settings, clear=True):
        from orchestrator import service
        from orchestrator.approvals import book
        from orchestrator.graph import graph
    take_modules()
    sys.modules.update(others)
    return service, book, graph


@asynccontextmanager
async def open_shop(home):
    manifests = json.dumps({"hats": MANIFEST, "caps": MANIFEST})
    settings = {"BULKHEADS_HOME": str(home), "BULKHEADS_MANIFESTS": manifests}
    settings["BULKHEADS_BUSY_TASKS_PER_SECOND"] = "1e9"
    service, book, graph = own_orchestrator(settings)
    caps = Expert("caps", "Sells what has a visor.")
    caps.read(scope="hats")(hats.echo)
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(service.running())
        experts = {
            e.name: await stack.enter_async_context(run_expert(e)) for e in (hats.expert, caps)
        }
        verifiers = {
            name: TaskVerifier(service.settings, name, manifest)
            for name, manifest in service.experts.manifests.items()
        }
        yield Shop(
            graph.copy({"checkpointer": InMemorySaver()}), experts, verifiers, service.pace, book
        )


def joined(shop):
    """While this is active, tasks go to the shop's experts and not over the network."""
    return mock.patch.multiple(wire, send_task=shop.send_task, send_settle=shop.send_settle)
