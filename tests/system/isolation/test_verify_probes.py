"""`verify` says `pass` only for what it has tried, and a write's `probe` lets it try."""

import json
from pathlib import Path

import pytest

from tests.fleets import make_workspace, running

NAMES = ("unreached", "any_approval", "wrapped", "wrapped_idle", "wrapped_plain")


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


def test_a_wrapped_graph_passes_only_if_its_probe_leads_to_an_approval(findings):
    outcomes = [findings[name, "approval"]["outcome"] for name in NAMES[-3:]]
    assert outcomes == ["pass", "unchecked", "n/a"]


def test_memory_and_context_do_not_pass_when_no_read_answered(findings):
    def outcomes(name):
        return [findings[name, each]["outcome"] for each in ("memory", "context")]

    assert outcomes("any_approval") == ["n/a", "n/a"]  # it has no read
    assert outcomes("unreached") == ["unchecked", "unchecked"]  # its read breaks
