"""What is generated into `deploy/`: in step with the manifests, and acceptable to its tools."""

import json
import subprocess
import sys
import tomllib
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path

import pytest
import yaml

from bulkheads_tools.scaffold.deploy import stale_deploy_files, write_deploy_files
from tests.fleets import ROOT, SHOP, Fleet, make_workspace
from tests.stand_ins.provider import providing

DRAIN_SECONDS = 180
SERVICES = ["orchestrator", *(name.replace("_", "-") for name in SHOP)]
EDGES = {("orchestrator", expert) for expert in SERVICES[1:]} | {("reports", "orders")}


def all_values():
    paths = ROOT.glob("deploy/helm/*.values.yaml")
    return {
        path.name.split(".")[0].replace("_", "-"): yaml.safe_load(path.read_text())
        for path in paths
    }


def applied(kind):
    """The objects of one kind that the manual has `kubectl apply` create."""
    objects = yaml.safe_load_all((ROOT / "deploy/helm/network-policies.yaml").read_text())
    return [each for each in objects if each["kind"] == kind]


def test_the_committed_files_match_the_manifests():
    assert stale_deploy_files(ROOT) == [], "Run `bulkheads deploy-files`."


def test_a_changed_manifest_fails_the_check_and_a_removed_expert_loses_its_values(tmp_path):
    write_deploy_files(make_workspace(tmp_path))
    (tmp_path / "deploy/helm/mine.values.yaml").write_text("ingress: {hostname: shop.example}")
    (tmp_path / "deploy/experts/knowledge_base.toml").unlink()
    done = Fleet(tmp_path).cli("deploy-files", "--check", check=False)
    assert done.returncode == 1
    assert "deploy/compose.yaml" in done.stderr
    assert "deploy/aegra/compose.yaml" in done.stderr

    assert tmp_path / "deploy/helm/knowledge_base.values.yaml" in write_deploy_files(tmp_path)
    kept = {path.name.split(".")[0] for path in tmp_path.glob("deploy/helm/*.values.yaml")}
    assert kept == {"orchestrator", "orders", "reports", "mine"}


def test_an_expert_that_runs_elsewhere_keeps_its_address_and_gets_no_container(tmp_path):
    write_deploy_files(make_workspace(tmp_path, shop=[], manifests={"far": ""}))
    services = yaml.safe_load((tmp_path / "deploy/compose.yaml").read_text())["services"]
    assert set(services) == {"orchestrator", "redis-orchestrator", "postgres"}
    assert "http://127.0.0.1:1" in services["orchestrator"]["environment"]["BULKHEADS_MANIFESTS"]


def test_every_config_and_the_template_pin_the_server_that_the_tests_run_on():
    locked = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    (version,) = {each["version"] for each in locked if each["name"] == "langgraph-api"}
    template = ROOT / "shared/tools/bulkheads_tools/scaffold/files/expert/langgraph.json.tmpl"
    for path in [ROOT / "langgraph.json", *ROOT.glob("services/*/langgraph.json"), template]:
        assert json.loads(path.read_text())["api_version"] == version, path
    # With no floor, `uv lock --upgrade` goes back to a server that allows a newer OpenTelemetry.
    tools = tomllib.loads((ROOT / "shared/tools/pyproject.toml").read_text())
    assert f"langgraph-api>={version}" in tools["project"]["dependencies"]


def containers():
    return yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]


@pytest.mark.parametrize("service", SERVICES)
def test_a_container_has_time_to_drain_and_its_redis_has_room(service):
    server = containers()[service if service == "orchestrator" else f"expert-{service}"]
    assert int(server["stop_grace_period"].removesuffix("s")) > DRAIN_SECONDS
    assert containers()[f"redis-{service}"]["mem_limit"] == "1g"


@pytest.mark.parametrize(("status", "exit_code"), [(200, 0), (503, 1), (None, 1)])
def test_a_container_is_healthy_only_while_it_is_ready(status, exit_code):
    _, _, flag, program = containers()["orchestrator"]["healthcheck"]["test"]
    assert "'/ready'" in program
    with providing() as server:  # it answers any path with its status
        server.status = status
        command = [sys.executable, flag, program.replace("8000", str(server.server_port))]
        assert subprocess.run(command, capture_output=True, check=False).returncode == exit_code
        assert server.fetches == 1


def leaves(value, path=()):
    if not isinstance(value, dict):
        return [".".join(path)]
    return [leaf for key, inner in value.items() for leaf in leaves(inner, (*path, key))]


def test_the_helm_values_use_only_keys_that_the_chart_has():
    known = Path(__file__).with_name("chart_keys.txt").read_text().splitlines()
    patterns = [name.replace("*", ".*") for name in known]
    used = {leaf for values in all_values().values() for leaf in leaves(values)}
    assert used
    assert {leaf for leaf in used if not any(fnmatchcase(leaf, p) for p in patterns)} == set()


def test_the_helm_values_expose_only_the_orchestrator():
    for name, values in all_values().items():
        assert values["ingress"]["enabled"] == (name == "orchestrator")
        assert values["apiServer"]["service"]["type"] == "ClusterIP"
        assert not values["studio"]["enabled"]


def selects(selector, labels):
    absent = [each["key"] for each in selector.get("matchExpressions", [])]
    return selector.get("matchLabels", {}).items() <= labels.items() and not labels.keys() & absent


def test_the_network_policies_allow_only_the_manifests_edges():
    pods = {"ingress-controller": {}}
    for name, values in all_values().items():
        pods[name] = values["apiServer"]["deployment"]["labels"]
        pods[f"redis-{name}"] = values["redis"]["deployment"]["labels"]
    policies = applied("NetworkPolicy")

    def may(source, target):
        rules = [p["spec"] for p in policies if selects(p["spec"]["podSelector"], pods[target])]
        peers = [peer for spec in rules for rule in spec["ingress"] for peer in rule["from"]]
        return not peers or any(selects(peer["podSelector"], pods[source]) for peer in peers)

    allowed = {(a, b) for a, b in permutations(pods, 2) if b != "ingress-controller" and may(a, b)}
    own_redis = {(name, f"redis-{name}") for name in SERVICES}
    assert allowed == EDGES | own_redis | {("ingress-controller", "orchestrator")}
