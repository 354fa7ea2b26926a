"""The documented Helm command. To render it, put `helm` on PATH and set TEST_HELM_CHART."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from tests.fleets import ROOT
from tests.unit.deploy.test_deploy_files import DRAIN_SECONDS, SERVICES, all_values, applied

CHART = os.environ.get("TEST_HELM_CHART")
PROBES = {
    "readinessProbe": {"api-server": "/ready", "queue": "/ok"},
    "livenessProbe": {"api-server": "/health", "queue": "/ok?check_db=0"},
}


def documented_arguments(service):
    """What follows `helm upgrade --install` in the manual, for one service."""
    page = (ROOT / "docs/deploy.md").read_text().replace("\\\n", "")
    (line,) = re.findall(rf"^helm upgrade --install (bulkheads-{service} .*)", page, re.MULTILINE)
    return shlex.split(line)


@pytest.mark.parametrize("service", ["orders", "orchestrator"])
def test_the_command_sets_our_image_alone_and_a_host_where_there_is_an_ingress(service):
    given = dict(each.split("=") for each in documented_arguments(service) if "=" in each)
    assert ("ingress.hostname" in given) == all_values()[service]["ingress"]["enabled"]
    assert {key: value for key, value in given.items() if key.startswith("images.")} == {
        "images.apiServerImage.repository": f"REGISTRY/bulkheads-{service}",
        "images.apiServerImage.tag": "TAG",
    }


def accounts_with_no_token():
    accounts = applied("ServiceAccount")
    return {one["metadata"]["name"] for one in accounts if not one["automountServiceAccountToken"]}


@pytest.mark.parametrize("service", SERVICES)
def test_pods_use_our_accounts_since_the_charts_own_always_mount_a_token(service):
    for part in ("apiServer", "redis"):
        account = all_values()[service][part]["serviceAccount"]
        assert account["create"] is False
        assert account["name"] in accounts_with_no_token()


def test_the_orchestrator_has_no_queue_pods():
    assert all_values()["orchestrator"]["queue"] == {"enabled": False}


@pytest.mark.parametrize("service", SERVICES[1:])
def test_an_experts_queue_pods_are_set_up_as_its_api_pods_but_for_the_routes_they_lack(service):
    values = all_values()[service]
    api, queue = values["apiServer"], values["queue"]
    for probe, paths in PROBES.items():
        assert api["deployment"][probe].pop("exec") is None  # which removes the chart's
        for name, pods in [("api-server", api), ("queue", queue)]:
            assert pods["deployment"][probe].pop("httpGet") == {"path": paths[name], "port": 8000}
    del api["service"], api["deployment"]["lifecycle"]
    assert queue == api


@pytest.mark.parametrize("service", SERVICES)
def test_a_pod_has_time_to_pause_and_drain_and_redis_has_room(service):
    values = all_values()[service]
    api = values["apiServer"]["deployment"]
    program, pause = api["lifecycle"]["preStop"]["exec"]["command"]
    assert program == "sleep"
    assert api["terminationGracePeriodSeconds"] > int(pause) + DRAIN_SECONDS
    assert values["redis"]["deployment"]["resources"]["limits"]["memory"] == "1Gi"


@pytest.mark.skipif(not (CHART and shutil.which("helm")), reason="Needs helm and TEST_HELM_CHART.")
@pytest.mark.parametrize(
    ("service", "queue"), [("orchestrator", False), ("orders", False), ("orders", True)]
)
def test_helm_renders_the_command(service, queue):
    release, _, *rest = documented_arguments(service)
    command = ["helm", "template", release, CHART, *rest, "--set", f"queue.enabled={queue}"]
    pods = {
        each["metadata"]["name"].removeprefix(f"{release}-"): each["spec"]["template"]
        for each in yaml.safe_load_all(subprocess.check_output(command, cwd=ROOT))
        if each and each["kind"] == "Deployment"
    }
    assert {pod["spec"]["serviceAccountName"] for pod in pods.values()} <= accounts_with_no_token()
    (redis,) = pods.pop("redis")["spec"]["containers"]
    assert re.fullmatch(r"(docker\.io/)?redis:[\w.-]+", redis["image"])
    assert set(pods) == ({"api-server", "queue"} if queue else {"api-server"})
    for name, pod in pods.items():
        (container,) = pod["spec"]["containers"]
        assert container["image"] == f"REGISTRY/{release}:TAG"
        assert pod["metadata"]["labels"]["bulkheads/service"] == service
        assert {"name": "BULKHEADS_ENV", "value": "production"} in container["env"]
        assert container["envFrom"] == [{"secretRef": {"name": release}}]
        for probe, paths in PROBES.items():
            assert container[probe]["httpGet"]["path"] == paths[name]
            assert not container[probe].get("exec")
        assert pod["spec"].get("terminationGracePeriodSeconds", 30) > DRAIN_SECONDS
