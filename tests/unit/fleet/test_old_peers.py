"""A service or a project that is too old is refused by name, before anything is done."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from bulkheads import BulkheadsError, Fleet, Orchestrator, Proposal
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import sign
from bulkheads.identity.verify import BadToken, TaskVerifier
from bulkheads.manifest import Manifest
from bulkheads.settings import Settings
from bulkheads.testing import run_orchestrator
from bulkheads.version import OLDEST_PEER, TOO_OLD, VERSION, is_too_old
from bulkheads_tools.cli import app
from orders.expert import expert as orders
from tests.fleets import make_workspace, reply, statuses, task
from tests.unit.rollouts.tills import rolling, till

CANCEL = task("orders", "cancel_order", order_id="#W1000001", reason="ordered by mistake")


@pytest.fixture
def old_server():
    """Its `/health` states no version, as that of 0.1.0 and 0.2.0. It notes what it is asked."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            server.asked.add(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"name": "orders", "revision": "r"}).encode())

        do_GET = do_POST = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = set(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("BULKHEADS_WORKSPACE", str(make_workspace(tmp_path, ["orders"])))
    monkeypatch.setenv("BULKHEADS_HOME", str(tmp_path / "home"))
    return lambda *arguments: CliRunner().invoke(app, arguments)


def test_versions_are_compared_by_their_numbers():
    assert not any(map(is_too_old, [VERSION, OLDEST_PEER, "0.10.0", "1.0.0rc1"]))
    assert all(map(is_too_old, [None, "", "new", "0.2.0", "0.2.99"]))


async def test_an_old_expert_is_sent_no_task(old_server, command, monkeypatch):
    manifest = {"url": old_server.url, "callers": {"clerk": ["orders:read"]}}
    monkeypatch.setenv("BULKHEADS_MANIFESTS", json.dumps({"orders": manifest}))
    async with Fleet("clerk") as fleet:
        results = [await fleet.call("orders", "list_orders") for _ in range(12)]
        results.append(await fleet.ask("orders", "Hello"))
        proposal = Proposal(operation="cancel", arguments={}, effect="Cancel", digest="d", key="k")
        assert (await fleet.apply("orders", proposal)).error == "TooOld"
    refusal = "unavailable", f"orders {TOO_OLD}.", 0
    assert {(each.status, each.answer, each.retries) for each in results} == {refusal}
    assert old_server.asked == {"/health"}


async def test_an_old_expert_is_named_to_operators_and_used_once_it_is_upgraded(monkeypatch):
    async with run_orchestrator(Orchestrator(), orders) as chat:
        with monkeypatch.context() as patch:
            patch.setattr("bulkheads.server.app.VERSION", "0.2.0")
            assert reply(await chat.send(CANCEL)) == f"orders {TOO_OLD}."
            fleet = await chat.chat("olga", "operator").request("GET", "/fleet")
            assert [each["health"] for each in fleet] == ["too old"]
            forgotten = await chat.request("DELETE", "/memory?user=demo")
            assert forgotten["unreachable"] == ["orders"]
        assert statuses(await chat.send(CANCEL)) == ["needs_approval"]


async def test_a_rollout_does_not_start_with_an_old_revision(monkeypatch):
    monkeypatch.setattr("bulkheads.server.app.VERSION", "0.2.0")
    async with rolling(till()) as rollout:
        with pytest.raises(BulkheadsError, match=TOO_OLD):
            await rollout.start()


@pytest.mark.parametrize("stated", [{}, {"version": "0.2.0"}])
async def test_an_expert_refuses_an_old_caller(tmp_path, stated):
    settings = Settings.only(home=tmp_path)
    manifest = Manifest(url="http://127.0.0.1:1", callers={"clerk": ["read"]})
    claims = {"iss": "clerk", "aud": "orders", "sub": "ann", "scope": "read"}

    async def check(more):
        token = sign(Keyring(settings).private_key("clerk"), claims | more, 60)
        headers = {"authorization": f"Bearer {token}"}
        return await TaskVerifier(settings, "orders", manifest).check(headers)

    assert (await check({"version": VERSION})).actor == "clerk"
    with pytest.raises(BadToken, match=f"The caller clerk {TOO_OLD}"):
        await check(stated)


@pytest.mark.parametrize("arguments", [["cost"], ["ask", "--user", "ann", "Hello"]])
def test_the_command_refuses_an_old_orchestrator(old_server, command, monkeypatch, arguments):
    monkeypatch.setenv("BULKHEADS_URL", old_server.url)
    assert str(command(*arguments).exception) == f"The orchestrator at {old_server.url} {TOO_OLD}."
    assert old_server.asked == {"/health"}


@pytest.mark.parametrize("check", [["doctor"], ["verify", "orders"]])
def test_the_checks_name_an_old_expert(old_server, command, tmp_path, check):
    (tmp_path / "deploy/experts/orders.toml").write_text(f'url = "{old_server.url}"')
    done = command(*check, "--json")
    assert (done.exit_code != 0, f"orders {TOO_OLD}." in done.stdout) == (True, True)


@pytest.mark.parametrize("name", ["update", "up"])
def test_a_project_with_its_own_copy_of_the_library_is_told_how_to_upgrade(command, tmp_path, name):
    (tmp_path / "shared/bulkheads").mkdir(parents=True)
    (tmp_path / "shared/bulkheads/__init__.py").touch()
    assert "Install 0.2.0 (commit d423e49)" in str(command(name).exception)


def test_the_command_prints_its_version(command):
    assert command("version").stdout == f"{VERSION}\n"
