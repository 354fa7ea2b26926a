"""The turn's graph, and the harness that runs it."""

import re

import pytest

from bulkheads import BulkheadsError, Orchestrator
from bulkheads.testing import run_orchestrator
from tests.fleets import ROOT, reply, statuses
from tests.unit.orchestrator.wallet import SHOW, wallet


def test_the_manual_names_each_node_of_the_compiled_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("BULKHEADS_WORKSPACE", str(tmp_path))
    nodes = set(Orchestrator().compile().get_graph().nodes) - {"__start__", "__end__"}
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("| node |")[2].partition("\n\n")[0]
    )
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == nodes


async def test_two_orchestrators_in_one_process_share_nothing():
    async with (
        run_orchestrator(Orchestrator(), wallet()) as one,
        run_orchestrator(Orchestrator(), settings={"max_tasks": 1}) as other,
    ):
        assert statuses(await one.send(SHOW, SHOW)) == ["ok", "ok"]
        assert "too many tasks" in reply(await other.send(SHOW, SHOW))
        assert "no expert 'wallet'" in reply(await other.send(SHOW))
        ledgers = [
            await each.chat(role="operator").request("GET", "/ledger") for each in (one, other)
        ]
    assert [len(each) for each in ledgers] == [1, 2]


async def test_the_harness_keeps_a_manifests_scopes_and_reads_no_environment(monkeypatch):
    monkeypatch.setenv("BULKHEADS_MODEL", "real")
    manifests = {"wallet": {"roles": {"staff": ["cards"]}}}
    async with run_orchestrator(Orchestrator(), wallet(), manifests=manifests) as chat:
        assert statuses(await chat.send(SHOW)) == ["denied"]
        output = await chat.chat(role="staff").say("Show the saved card")
    assert (statuses(output), output["planner"]) == (["ok"], "offline")


@pytest.mark.parametrize(
    ("experts", "options", "words"),
    [
        (1, {"manifests": {"walet": {}}}, "manifest for 'walet'"),
        (1, {"settings": {"max_task": 1}}, "max_task: No such field"),
        (2, {}, "a name of its own"),
    ],
)
async def test_the_harness_names_a_mistake(experts, options, words):
    with pytest.raises(BulkheadsError, match=words):
        async with run_orchestrator(Orchestrator(), *[wallet()] * experts, **options):
            pass
