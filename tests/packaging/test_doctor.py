"""`doctor`: each fault is found, with its mend."""

import json
import socket

import pytest

from bulkheads.identity.keys import Keyring, new_private_key, public_half
from bulkheads.manifest import load_manifests
from bulkheads.testing import ScriptedModel
from bulkheads_tools.checks.doctor import files, live, models
from bulkheads_tools.local.process import free_ports
from bulkheads_tools.scaffold.deploy import write_deploy_files
from bulkheads_tools.scaffold.experts import add_expert
from bulkheads_tools.scaffold.project import write_project
from tests.fleets import Fleet, task
from tests.packaging.shell import edit


@pytest.fixture
def fleet(tmp_path):
    """A project with one expert, on ports that are free."""
    write_project(tmp_path, empty=True)
    add_expert(tmp_path, "shipping")
    port = free_ports(2)
    edit(tmp_path / "deploy/experts/shipping.toml", ":2025", f":{port + 1}")
    write_deploy_files(tmp_path)
    fleet = Fleet(tmp_path, {"BULKHEADS_URL": f"http://127.0.0.1:{port}"}, runtime="dev")
    fleet.settings.url = fleet.shell["BULKHEADS_URL"]
    yield fleet
    fleet.stop()


def said(findings):
    return "\n".join(f"{each.message} {each.mend}" for each in findings if each.level == "fault")


def faults(fleet):
    done = fleet.cli("doctor", "--json", check=False)
    found = [each for each in json.loads(done.stdout)["findings"] if each["level"] == "fault"]
    assert done.returncode == bool(found)
    return "\n".join(f"{each['message']} {each['mend']}" for each in found)


def test_a_new_project_is_well_and_a_deadline_above_the_requests_is_only_noted(fleet):
    (fleet.folder("orchestrator") / ".env").write_text("BULKHEADS_REQUEST_DEADLINE_SECONDS=20")
    report = " ".join(fleet.cli("doctor").stdout.split())
    assert "shipping has deadline_seconds = 30, but a request ends after 20 s." in report
    assert "Every service loads" in report
    assert "Not running: orchestrator, shipping" in report


def test_slips_in_settings_and_manifests_are_all_named(fleet, tmp_path):
    (tmp_path / ".env").write_text("BULKHEADS_MODLE=x\nBULKHEADS_MAX_TASKS=5\n")
    for name in fleet.services():
        (fleet.folder(name) / ".env").write_text(f"BULKHEADS_DATABASE_URL=sqlite:///{tmp_path}/a")
    manifest = tmp_path / "deploy/experts/shipping.toml"
    edit(manifest, "shipping:write", "shipping:wirte")
    edit(manifest, "\n\n", '\nhandoffs = ["shiping"]\n')
    (tmp_path / "services/stray").mkdir()
    (tmp_path / "services/stray/langgraph.json").touch()
    report = faults(fleet)
    assert (
        "BULKHEADS_MODLE, in .env or the shell, is read by nothing. Write BULKHEADS_MODEL" in report
    )
    assert "MAX_TASKS" not in report
    assert "have the same BULKHEADS_DATABASE_URL" in report
    assert 'add_note. Grant "shipping:write"' in report
    assert "hands off to shiping, which is no expert. Write shipping" in report
    assert "Add deploy/experts/stray.toml" in report
    assert "Run `bulkheads deploy-files`" in report


def test_a_services_own_settings_are_known_and_checked(fleet):
    with (fleet.folder("shipping") / "src/shipping/tables.py").open("a") as source:
        source.write(
            "from pydantic_settings import BaseSettings\n"
            "class Own(BaseSettings, env_prefix='BULKHEADS_'):\n"
            "    depots: int = 1\n"
        )
    (fleet.folder("shipping") / ".env").write_text("BULKHEADS_DEPOTS=2")
    assert faults(fleet) == ""
    (fleet.folder("shipping") / ".env").write_text("BULKHEADS_DEPOTS=many")
    assert "setting is wrong. depots" in faults(fleet)


def test_a_service_that_cannot_start_says_why(fleet):
    (fleet.folder("orchestrator") / ".env").write_text("BULKHEADS_MAX_TASKS=many")
    (fleet.folder("shipping") / "src/shipping/tables.py").write_text("import stripe_of_theirs")
    report = faults(fleet)
    assert "orchestrator cannot start. A BULKHEADS_ setting is wrong. max_tasks" in report
    assert "shipping cannot start. ModuleNotFoundError: No module named 'stripe_of" in report


@pytest.mark.parametrize("file", [".env", "deploy/experts/shipping.toml"])
def test_a_file_that_cannot_be_read_is_a_fault_and_no_crash(fleet, tmp_path, file):
    (tmp_path / file).write_text("one two\n")
    assert file in faults(fleet)


def test_damaged_keys_are_named(fleet):
    keyring, keys = Keyring(fleet.settings), fleet.home / "keys"
    for name in ("cut", "lonely", "open", "sound"):
        keyring.private_key(name)
    (keys / "cut.key").write_text("dev-private.abc")
    next(keys.glob("lonely.*.pub")).unlink()
    (keys / "open.key").chmod(0o644)
    assert [each.message for each in files.keys(fleet)] == [
        "cut.key is not a private key.",
        "The public half of lonely.key is missing.",
        "Others may read open.key.",
    ]


def test_a_taken_port_a_refused_key_and_a_dead_service_are_told_apart(fleet):
    def report():
        return said(live.reachability(fleet, load_manifests(fleet.settings)))

    with socket.create_server(("127.0.0.1", int(fleet.urls()["shipping"].rpartition(":")[2]))):
        assert "Something other than shipping" in report()
    key = new_private_key()
    trusted = json.dumps({"orchestrator": [public_half(key)]})
    fleet.extra["shipping"] = {"BULKHEADS_TRUSTED_KEYS": trusted}
    fleet.up(["shipping"])
    assert "shipping does not accept the orchestrator's key" in report()
    fleet.extra["orchestrator"] = {"BULKHEADS_SIGNING_KEY": key}
    assert report() == "Not running: orchestrator. Run `bulkheads up`."
    fleet.kill("shipping")
    assert "shipping was started, and does not answer" in report()


TRACK = {"tasks": [task("post", "track_parcel", parcel_id="P4711")]}


@pytest.mark.parametrize(
    ("reply", "mend"),
    [
        (ScriptedModel.tools(("plan", TRACK)), None),
        (f"<tool_call>{json.dumps({'name': 'plan', 'arguments': TRACK})}</tool_call>", None),
        ("I'll track it for you.", "could not plan: it answered in words"),
        (ScriptedModel.error(401), "Set OPENAI_API_KEY"),
        (ScriptedModel.error(404), "Check BULKHEADS_MODEL"),
    ],
)
def test_a_model_that_two_services_share_is_asked_once(reply, mend):
    with ScriptedModel(reply) as model:
        found = list(models.answers({"a": model.env, "b": model.env}))
    report = "".join(f"{each.message} {each.mend}" for each in found)
    assert len(model.requests) == 1
    assert mend in report if mend else not report


def test_a_model_that_is_down_is_named():
    with ScriptedModel() as model:
        pass
    assert "Start the model's server" in said(models.answers({"a": model.env}))
