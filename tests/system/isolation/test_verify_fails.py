"""`verify` on broken experts, in a fleet set up as a deployed one is: OIDC, and keys by setting."""

import json
from pathlib import Path

import pytest

from bulkheads.identity.keys import new_private_key, public_half
from tests.fleets import make_workspace, running, statuses, task
from tests.forking import AFRESH
from tests.sdk_chat import SdkChat
from tests.stand_ins.provider import providing

FLAWS = {
    "never_expires": "sign-in",
    "any_audience": "audience",
    "free_scope": "scopes",
    "shared_threads": "threads",
    "open_crons": "closed",
    "shared_memory": "memory",
    "never_asks": "approval",
    "all_facts": "context",
}
MANIFEST = 'facts = ["language"]\n[roles]\ncustomer = ["notes:read"]\nclerk = ["notes:write"]'


@pytest.fixture(scope="module")
def provider():
    with providing() as provider:
        yield provider


@pytest.fixture(scope="module")
def broken(tmp_path_factory, provider):
    experts = dict.fromkeys(FLAWS, Path(__file__).with_name("broken_expert.py"))
    manifests = dict.fromkeys(FLAWS, MANIFEST)
    workspace = make_workspace(tmp_path_factory.mktemp("broken"), (), experts, manifests)
    key = new_private_key()
    (workspace / "services/orchestrator/.env").write_text(f"BULKHEADS_SIGNING_KEY={key}")
    env = provider.env | {
        "BULKHEADS_TRUSTED_KEYS": json.dumps({"orchestrator": [public_half(key)]}),
        "BULKHEADS_PROBE_TOKENS": json.dumps([provider.token("ann"), provider.token("bob")]),
    }
    with running(workspace, env=env | AFRESH) as fleet:
        yield fleet


def faults(done):
    findings = json.loads(done.stdout)["findings"]
    return {
        (each["service"], each["guarantee"]): each["outcome"]
        for each in findings
        if each["outcome"] not in ("pass", "n/a")
    }


def test_each_broken_expert_fails_in_its_own_cell_and_no_other(broken):
    done = broken.cli("verify", "--json", check=False)
    assert faults(done) == dict.fromkeys(FLAWS.items(), "breach")
    assert done.returncode == 1


def test_an_orchestrator_that_sends_more_than_the_manifest_lists_is_caught(broken):
    manifest = broken.settings.root / "deploy/experts/open_crons.toml"
    deployed = manifest.read_text()
    manifest.write_text(deployed.replace('["language"]', "[]"))
    try:
        done = broken.cli("verify", "orchestrator", check=False)
    finally:
        manifest.write_text(deployed)
    assert done.stdout.splitlines()[1].split() == [
        "orchestrator",
        *["pass"] * 6,
        "n/a",
        "BREACH",
        "n/a",
    ]
    assert "orchestrator, context: open_crons was sent facts that it does not list" in done.stdout
    assert done.returncode == 1


async def test_a_providers_user_holds_the_scopes_of_all_their_roles(broken, provider):
    chat = SdkChat(broken.urls()["orchestrator"], provider.token(role=["clerk", "customer"]))
    output = await chat.send(task("open_crons", "visit"), task("open_crons", "erase", pages=[1]))
    assert statuses(output) == ["ok", "needs_approval"]


def test_what_cannot_be_checked_does_not_pass(broken, monkeypatch):
    monkeypatch.delitem(broken.shell, "BULKHEADS_PROBE_TOKENS")
    manifest = broken.settings.root / "deploy/experts/absent.toml"
    with providing() as gone:
        manifest.write_text(f'url = "http://127.0.0.1:{gone.server_port}"')
    try:
        done = broken.cli("verify", "orchestrator", "absent", "--json", check=False)
    finally:
        manifest.unlink()
    assert list(faults(done).values()) == ["unchecked"] * 16
    assert "set BULKHEADS_PROBE_TOKENS" in done.stdout
    assert "absent does not answer" in done.stdout
    assert done.returncode == 2


def test_only_the_orchestrators_process_holds_its_signing_key(broken):
    held = {name: each.handle().environ() for name, each in broken.processes().items()}
    assert [name for name, env in held.items() if "private." in str(env)] == ["orchestrator"]
    assert not any("BULKHEADS_PROBE_TOKENS" in env for env in held.values())
