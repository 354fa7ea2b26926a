import uuid
from contextlib import asynccontextmanager

import pytest

from bulkheads import Orchestrator
from bulkheads.expert import job_runs
from bulkheads.orchestrator.writes import poller, states
from bulkheads.testing import run_orchestrator
from tests.stand_ins import office as stand_in


@pytest.fixture(scope="module", autouse=True)
def _quick_clocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(job_runs, "_BEAT_SECONDS", 0.1)
        patch.setattr(poller, "_TICK_SECONDS", 0.05)
        patch.setattr(states, "_SHORTEST_PAUSE_SECONDS", 0.1)
        yield


class Office:
    """The orchestrator and `office` in this process, and what a test may do behind their backs."""

    def __init__(self, fleet):
        self.chat, self.expert = fleet.chat, fleet.experts["office"]
        self.parts, self.service = fleet._service.parts, self.expert._service

    def somebody(self, role="customer"):
        return self.chat(uuid.uuid4().hex, role)

    async def call(self, chat, operation, **arguments):
        self.expert.user = chat.user
        return await self.expert.call(operation, **arguments)

    async def set(self, chat, **settings):
        for name, value in settings.items():
            await self.call(chat, "note", text=f"{name}={value}")

    async def done(self, chat):
        return (await self.call(chat, "look")).data["done"]

    async def audit(self, chat):
        found = await chat.request("GET", "/audit", params={"user": chat.user})
        return found["writes"]["office"]


@asynccontextmanager
async def open_office(manifest=None, **options):
    manifests = {"office": {"claims": ["org"]} | (manifest or {})}
    experts = stand_in.expert, *options.pop("others", ())
    async with run_orchestrator(Orchestrator(), *experts, manifests=manifests, **options) as fleet:
        yield Office(fleet)


@pytest.fixture(scope="module")
async def office():
    async with open_office({"limits": {"breaker_failures": 10**6, "retries": 0}}) as office:
        yield office


@pytest.fixture
def chat(office):
    return office.somebody()


@pytest.fixture
def maria(office):
    return office.chat("maria")


@pytest.fixture
def finance(office):
    return office.somebody("finance")
