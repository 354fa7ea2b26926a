"""Which services start under the server's settings that move runs elsewhere."""

import subprocess
import sys

import pytest

from bulkheads.errors import BulkheadsError
from bulkheads.server.placement import check_placement
from tests.fleets import SHELL

ON_THE_PLATFORM = {"LANGSMITH_HOST_PROJECT_ID": "0b0f6c1e-8f0a-4a57-9d55-3f4c1f2a7e10"}


def start(service, **environment):
    check_placement(service, environment)


@pytest.mark.parametrize(
    ("name", "advice"), [("N_JOBS_PER_WORKER", "queue.enabled=false"), ("WORKER_COUNT", "Unset")]
)
def test_an_expert_starts_without_workers_and_the_orchestrator_does_not(name, advice):
    start("orchestrator", **{name: "10"})
    start("orders", **{name: "0"})
    with pytest.raises(BulkheadsError, match=f"{name}=0.*MAX_RUNS.*{advice}"):
        start("orchestrator", **{name: "0"})


def test_the_platform_may_split_the_orchestrator_which_then_says_what_it_cannot_see(caplog):
    start("orchestrator", N_JOBS_PER_WORKER="128", **ON_THE_PLATFORM)
    assert not caplog.text
    start("orchestrator", N_JOBS_PER_WORKER="0", **ON_THE_PLATFORM)
    assert "/fleet/metrics" in caplog.text


@pytest.mark.parametrize("service", ["orchestrator", "orders"])
@pytest.mark.parametrize("value", ["true", "True", "1"])
def test_isolated_loops_are_refused_even_on_the_platform(service, value):
    start(service, BG_JOB_ISOLATED_LOOPS="false")
    with pytest.raises(BulkheadsError, match=r"BG_JOB_ISOLATED_LOOPS.*Unset it"):
        start(service, BG_JOB_ISOLATED_LOOPS=value, **ON_THE_PLATFORM)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        ("orchestrator.server", "N_JOBS_PER_WORKER", "0"),
        ("orders.graph", "BG_JOB_ISOLATED_LOOPS", "true"),
    ],
)
def test_the_refusal_comes_when_the_server_loads_the_service(module, name, value, tmp_path):
    env = SHELL | {name: value, "BULKHEADS_HOME": str(tmp_path)}
    command = [sys.executable, "-c", f"import {module}"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert f"will not start with {name}" in done.stderr
