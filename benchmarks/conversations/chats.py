"""One customer's thread with a system. Each method returns how many approvals then wait."""

import asyncio
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from langgraph.types import Command, Interrupt, interrupt

from benchmarks.conversations.cases import Case, Json
from benchmarks.peers import Team
from bulkheads.contract import Card, Operation
from bulkheads.contract.caps import compact
from bulkheads.testing.harness import ExpertHarness
from bulkheads.testing.orchestrator import OrchestratorHarness
from tests.fleets import pending


class Chat(Protocol):
    async def say(self, text: str) -> int: ...

    async def approve(self) -> int: ...


class OurChat:
    def __init__(self, shop: OrchestratorHarness, case: Case) -> None:
        self._thread, self._facts, self._waiting = shop.chat(case.customer), case.facts, 0

    async def say(self, text: str) -> int:
        if self._facts:
            whose = {"user": self._thread.user}
            await self._thread.request("PATCH", "/facts", params=whose, json=self._facts)
            self._facts = {}
        self._waiting = len(pending(await self._thread.say(text)))
        return self._waiting

    async def approve(self) -> int:
        self._waiting = len(pending(await self._thread.decide(*["approve"] * self._waiting)))
        return self._waiting


class PeerChat:
    """A message at an approval declines what waits, and reaches the agent that proposed it."""

    def __init__(self, build: Callable[[Team], Any], team: Team, case: Case) -> None:
        about_user = f"User {compact(case.customer)}: {compact(case.facts)}"
        self._graph = build(replace(team, about_user=about_user))
        self._config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        self._waiting: list[Interrupt] = []

    async def say(self, text: str) -> int:
        if not self._waiting:
            return await self._run({"messages": [("user", text)]})
        answers = {each.id: "Declined." for each in self._waiting}
        return await self._run(Command(resume=answers | {self._waiting[0].id: f"Declined: {text}"}))

    async def approve(self) -> int:
        return await self._run(Command(resume={each.id: True for each in self._waiting}))

    async def _run(self, given: Any) -> int:
        self._waiting = (await self._graph.ainvoke(given, self._config)).get("__interrupt__", [])
        return len(self._waiting)


@dataclass(frozen=True)
class ShopTools:
    """The peers' tools: the same operations, with the same approvals.

    A read gives its data and a write its outcome, and neither gives both.
    """

    experts: Mapping[str, ExpertHarness]
    as_text: Callable[[Any], str] = compact
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Keeps writes in the model's order."""

    async def __call__(self, card: Card, operation: Operation, arguments: Json) -> str:
        expert = self.experts[card.name]
        async with self._one_at_a_time:
            result = await expert.call(operation.name, **arguments)
            for proposal in result.proposals:
                if (answer := interrupt(proposal.effect)) is not True:
                    return str(answer)
                result = await expert.apply(proposal)
        is_data = operation.kind == "read" and result.status == "ok"
        return self.as_text(result.data) if is_data else result.answer
