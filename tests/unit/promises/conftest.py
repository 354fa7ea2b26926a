import httpx
import pytest

from bulkheads import Expert, Orchestrator
from bulkheads.fleet.connection import Connection
from bulkheads.testing import run_orchestrator
from tests.fleets import is_approval
from tests.system.promises import hats

MANIFEST = {"handoffs": ["caps"], "limits": {"breaker_failures": 10**6, "retries": 0}}


class HatShop:
    """The orchestrator, `hats` and `caps` in this process, on a wire that can misbehave."""

    def __init__(self, fleet, monkeypatch):
        self.chat, self.experts, self.pace = fleet.chat, fleet.experts, fleet._service.parts.bucket
        self.lose_replies = False
        """The expert does an approved write, and neither its reply nor a settlement arrives."""
        self.after_proposal = []
        """Coroutine functions, of which one runs after each proposal."""
        send_task, settle = Connection.send_task, Connection.settle

        async def send_badly(connection, task, token, **how):
            result = await send_task(connection, task, token, **how)
            if self.lose_replies and is_approval(token):
                raise httpx.ReadError("lost")
            if result.proposals and self.after_proposal:
                await self.after_proposal.pop(0)()
            return result

        async def settle_badly(connection, token):
            if self.lose_replies:
                raise httpx.ReadError("lost")
            return await settle(connection, token)

        monkeypatch.setattr(Connection, "send_task", send_badly)
        monkeypatch.setattr(Connection, "settle", settle_badly)

    async def call(self, user, operation, **arguments):
        self.experts["hats"].user = user
        return (await self.experts["hats"].call(operation, **arguments)).data

    async def charged(self, user):
        return (await self.call(user, "account"))["charged"]


@pytest.fixture(scope="session")
async def hat_fleet():
    caps = Expert("caps", "Sells what has a visor.")
    caps.read(scope="hats")(hats.echo)
    manifests = {"hats": MANIFEST}
    async with run_orchestrator(Orchestrator(), hats.expert, caps, manifests=manifests) as fleet:
        yield fleet


@pytest.fixture
def hat_shop(hat_fleet, monkeypatch):
    return HatShop(hat_fleet, monkeypatch)


@pytest.fixture
def user(request):
    return request.node.name
