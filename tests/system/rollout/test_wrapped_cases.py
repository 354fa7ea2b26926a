"""`rollout start --eval` on a wrapped graph, with each revision in its own process."""

import json
from pathlib import Path

from tests.fleets import make_workspace, running

EXPERTS = {"greeter": Path(__file__).with_name("greeter.py")}
MANIFESTS = {"greeter": '[roles]\ncustomer = ["greeter:use"]'}


def test_its_steps_run_as_throwaway_users_who_are_then_forgotten(tmp_path):
    workspace = make_workspace(tmp_path / "fleet", (), EXPERTS, MANIFESTS)
    visitors, cases = tmp_path / "visitors", tmp_path / "cases"
    cases.write_text(json.dumps({"user": "ann", "instruction": str(visitors), "tell": ["welcome"]}))
    with running(workspace) as fleet:
        candidate = "--path", workspace / "services/greeter"
        shown = fleet.cli("rollout", "start", "greeter", *candidate, "--eval", cases).stdout
        fleet.cli("rollout", "abort")
        users = visitors.read_text().split()
        memories = [fleet.json("memory", "show", "--user", user)["memory"] for user in users]
    assert "ran as a throwaway user who owns nothing: 1." in shown
    assert [user.startswith("rollout-case-") for user in users] == [True, True]
    assert [each["greeter"] for each in memories] == [{}, {}]
