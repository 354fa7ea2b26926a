"""What is generated into `deploy/`: in step with the manifests, and acceptable to its tools."""

import json
import shutil
import subprocess
from fnmatch import fnmatchcase
from itertools import permutations
from pathlib import Path

import pytest
import yaml

from bulkheads_tools.scaffold.deploy import stale_deploy_files, write_deploy_files
from bulkheads_tools.scaffold.deploy.secrets import write_secrets
from tests.fleets import ROOT, SHELL, SHOP, Fleet, make_workspace, need

SERVICES = ["orchestrator", *(name.replace("_", "-") for name in SHOP)]
EDGES = {("orchestrator", expert) for expert in SERVICES[1:]} | {("reports", "orders")}


def all_values():
    paths = ROOT.glob("deploy/helm/*.values.yaml")
    return {
        path.name.split(".")[0].replace("_", "-"): yaml.safe_load(path.read_text())
        for path in paths
    }


def test_the_committed_files_match_the_manifests():
    assert stale_deploy_files(ROOT) == [], "Run `bulkheads deploy-files`."


def test_a_changed_manifest_fails_the_check_and_a_removed_expert_loses_its_values(tmp_path):
    write_deploy_files(make_workspace(tmp_path))
    (tmp_path / "deploy/helm/mine.values.yaml").write_text("ingress: {hostname: shop.example}")
    (tmp_path / "deploy/experts/knowledge_base.toml").unlink()
    done = Fleet(tmp_path).cli("deploy-files", "--check", check=False)
    assert done.returncode == 1
    assert "deploy/compose.yaml" in done.stderr

    assert tmp_path / "deploy/helm/knowledge_base.values.yaml" in write_deploy_files(tmp_path)
    kept = {path.name.split(".")[0] for path in tmp_path.glob("deploy/helm/*.values.yaml")}
    assert kept == {"orchestrator", "orders", "reports", "mine"}


def test_an_expert_that_runs_elsewhere_keeps_its_address_and_gets_no_container(tmp_path):
    write_deploy_files(make_workspace(tmp_path, shop=[], manifests={"far": ""}))
    services = yaml.safe_load((tmp_path / "deploy/compose.yaml").read_text())["services"]
    assert set(services) == {"orchestrator", "redis-orchestrator", "postgres"}
    assert "http://127.0.0.1:1" in services["orchestrator"]["environment"]["BULKHEADS_MANIFESTS"]


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    """The containers as Compose itself reads them, secrets included. It needs no engine."""
    need("docker-compose")
    root = make_workspace(tmp_path_factory.mktemp("compose"))
    shutil.copy(ROOT / "deploy/compose.yaml", root / "deploy")
    write_secrets(root)
    command = ["docker-compose", "--file", root / "deploy/compose.yaml", "config"]
    done = subprocess.run(command, env=SHELL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = yaml.safe_load(done.stdout)["services"]
    return {name.removeprefix("expert-"): container for name, container in found.items()}


def test_compose_exposes_only_the_orchestrator_and_confines_every_container(compose):
    assert [name for name, container in compose.items() if "ports" in container] == ["orchestrator"]
    for container in compose.values():
        assert container["user"] not in ("0", "root")
        assert {"healthcheck", "mem_limit", "cpus"} <= set(container)


def test_compose_joins_only_the_manifests_edges(compose):
    joined = {
        frozenset((one, other))
        for one, other in permutations(set(compose) - {"postgres"}, 2)
        if set(compose[one]["networks"]) & set(compose[other]["networks"])
    }
    assert joined == set(map(frozenset, EDGES | {(name, f"redis-{name}") for name in SERVICES}))


def test_compose_gives_each_service_its_own_secrets_and_the_containers_addresses(compose):
    env = {name: compose[name]["environment"] for name in SERVICES}
    for variable in ("BULKHEADS_DATABASE_URL", "POSTGRES_URI", "REDIS_URI"):
        assert len({each[variable] for each in env.values()}) == len(SERVICES)
    assert set(json.loads(env["orders"]["BULKHEADS_TRUSTED_KEYS"])) == {"orchestrator", "reports"}
    manifests = json.loads(env["reports"]["BULKHEADS_MANIFESTS"])
    assert manifests["orders"]["url"] == "http://expert-orders:8000"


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
    policies = list(yaml.safe_load_all((ROOT / "deploy/helm/network-policies.yaml").read_text()))

    def may(source, target):
        rules = [p["spec"] for p in policies if selects(p["spec"]["podSelector"], pods[target])]
        peers = [peer for spec in rules for rule in spec["ingress"] for peer in rule["from"]]
        return not peers or any(selects(peer["podSelector"], pods[source]) for peer in peers)

    allowed = {(a, b) for a, b in permutations(pods, 2) if b != "ingress-controller" and may(a, b)}
    own_redis = {(name, f"redis-{name}") for name in SERVICES}
    assert allowed == EDGES | own_redis | {("ingress-controller", "orchestrator")}
