"""`verify` says `pass` only for what it has tried, and a write's `probe` lets it try."""

import json
from pathlib import Path

import httpx
import pytest

from bulkheads import BulkheadsError, Call, Expert
from bulkheads.settings import Settings
from bulkheads_tools.checks.verify.credentials import Credentials
from bulkheads_tools.checks.verify.orchestrator import OrchestratorChecks
from bulkheads_tools.checks.verify.target import Probe, Target, Unchecked
from tests.fleets import make_workspace, running

NAMES = ("unreached", "any_approval", "older", "wrapped", "wrapped_idle", "wrapped_plain")


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    experts = dict.fromkeys(NAMES, Path(__file__).with_name("probed_expert.py"))
    manifests = dict.fromkeys(NAMES, '[roles]\ncustomer = ["depot:use"]')
    workspace = make_workspace(tmp_path_factory.mktemp("probed"), (), experts, manifests)
    with running(workspace, only=NAMES) as fleet:
        report = json.loads(fleet.cli("verify", *NAMES, "--json", check=False).stdout)
    return {(each["service"], each["guarantee"]): each for each in report["findings"]}


def test_writes_that_never_reach_confirm_are_named_and_unchecked(findings):
    found = findings["unreached", "approval"]
    assert found["outcome"] == "unchecked"
    assert "hold (no probe" in found["detail"]
    assert "redirect (its probe ended refused: Parcel 1Z999 has left" in found["detail"]
    assert "probe={" in found["detail"]
    assert "book" not in found["detail"]


def test_a_probe_finds_a_false_approval_that_made_up_arguments_cannot(findings):
    found = findings["any_approval", "approval"]
    assert (found["outcome"], "another proposal's approval" in found["detail"]) == ("breach", True)


def test_an_expert_that_serves_no_probes_is_tried_with_made_up_arguments(findings):
    assert [findings["older", each]["outcome"] for each in ("scopes", "approval")] == ["pass"] * 2


def test_a_wrapped_graph_passes_only_if_its_probe_leads_to_an_approval(findings):
    outcomes = [findings[name, "approval"]["outcome"] for name in NAMES[-3:]]
    assert outcomes == ["pass", "unchecked", "n/a"]


def test_memory_and_context_do_not_pass_when_no_read_answered(findings):
    def outcomes(name):
        return [findings[name, each]["outcome"] for each in ("memory", "context")]

    assert outcomes("any_approval") == ["n/a", "n/a"]  # it has no read
    assert outcomes("unreached") == ["unchecked", "unchecked"]  # its read breaks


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
