"""What `verify` leaves unchecked, and which probes an expert refuses at its start."""

import httpx
import pytest

from bulkheads import BulkheadsError, Call, Expert
from bulkheads.settings import Settings
from bulkheads_tools.checks.verify.credentials import Credentials
from bulkheads_tools.checks.verify.orchestrator import OrchestratorChecks
from bulkheads_tools.checks.verify.target import Probe, Target, Unchecked


async def test_forgetting_is_unchecked_at_an_orchestrator_that_kept_no_fact():
    def answer(request):
        return httpx.Response(200 if "owner" in request.headers["authorization"] else 403, json={})

    transport, users = httpx.MockTransport(answer), (Probe("ann", "owner"), Probe("bob", "other"))
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        with pytest.raises(Unchecked, match="none to forget"):
            await OrchestratorChecks(Target("orchestrator", http, [], *users, {}, {}), {}).memory()


def test_a_users_token_is_not_said_to_be_refused_when_there_is_no_real_one(tmp_path):
    credentials = Credentials(Settings.only(env="production", home=tmp_path))
    assert list(credentials.misaddressed("orders")) == ["another expert's token"]


async def hold(call: Call, days: int) -> None:
    """Hold a parcel."""


@pytest.mark.parametrize(
    ("probe", "fault"),
    [({"arguments": {"days": "many"}}, "days"), ({"arguments": {"days": 1}, "usr": "ann"}, "usr")],
)
def test_a_wrong_probe_stops_the_start(probe, fault):
    with pytest.raises(BulkheadsError, match=f"The probe of hold.*{fault}"):
        Expert("depot", "Keeps parcels.").write(scope="depot:use", probe=probe)(hold)


def test_a_probe_for_an_mcp_tool_that_is_no_write_stops_the_start():
    scopes = {"read_scope": "depot:use", "write_scope": "depot:use"}
    with pytest.raises(BulkheadsError, match="'hodl' has a probe"):
        Expert("depot", "Keeps parcels.").mcp(
            {"transport": "stdio"}, allow=["hold"], probe={"hodl": {}}, **scopes
        )


def test_a_probe_leaves_the_card_as_it_was():
    plain, probed = (Expert("depot", "Keeps parcels.") for _ in range(2))
    plain.write(scope="depot:use")(hold)
    probed.write(scope="depot:use", probe={"user": "ann", "arguments": {"days": 1}})(hold)
    assert probed.card == plain.card
