"""`verify` finds an orchestrator that lets a stranger at a conversation."""

import pytest

from bulkheads import Orchestrator
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from bulkheads.testing import run_orchestrator
from bulkheads.testing.in_process import http_to
from bulkheads_tools.checks.verify.orchestrator import OrchestratorChecks
from bulkheads_tools.checks.verify.target import Breach, Probe, Target


@pytest.fixture(scope="module")
async def service():
    async with run_orchestrator(Orchestrator()) as chat:
        yield chat._service


@pytest.fixture
def checks(service):
    keys = Keyring(service.parts.settings)
    users = (Probe(name, user_token(keys, name, "customer")) for name in ("owner", "stranger"))
    return OrchestratorChecks(Target("orchestrator", http_to(service.app), [], *users, {}, {}), {})


async def test_a_sound_orchestrator_passes_and_keeps_no_probes_conversation(service, checks):
    await checks.conversations()
    for user in ("owner", "stranger"):
        assert await service.parts.conversations.of(user, 1, 0) == []


@pytest.mark.parametrize(
    ("careless", "breach"),
    [
        ("of", "The list"),
        ("find", "GET /conversations/"),
        ("ask_to_stop", "/stop let in"),
        ("lease", "POST /ag-ui"),
    ],
)
async def test_a_query_that_forgets_its_user_is_a_breach(
    service, checks, monkeypatch, careless, breach
):
    store = service.parts.conversations
    query = getattr(store, careless)
    monkeypatch.setattr(store, careless, lambda _, *more: query("owner", *more))
    with pytest.raises(Breach, match=breach):
        await checks.conversations()
