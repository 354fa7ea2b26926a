"""`deploy/compose.yaml`, as Compose itself reads it."""

import json
import shutil
import subprocess
from itertools import permutations

import pytest
import yaml

from bulkheads_tools.scaffold.deploy.secrets import write_secrets
from tests.fleets import ROOT, SHELL, make_workspace, need
from tests.unit.deploy.test_deploy_files import EDGES, SERVICES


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
