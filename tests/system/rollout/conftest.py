"""One fleet for all rollouts: orchestrators that share a database, and an expert's revisions."""

import subprocess
from pathlib import Path

import pytest

from bulkheads_tools.local.process import free_ports
from tests.fleets import Fleet, make_workspace, need
from tests.system.rollout.candidates import KINDS, launch
from tests.system.rollout.driving import Operator

MANIFEST = '[roles]\ncustomer = ["jar:read", "jar:write"]\n'


class Redis:
    """It keeps nothing on disk, so a restart loses the counters."""

    def __init__(self):
        self.port = free_ports(1)

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="package")
def redis():
    need("redis-server")
    server = Redis()
    server.start()
    yield server
    server.kill()


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, redis):
    experts = {"jar": Path(__file__).with_name("jar.py")}
    workspace = make_workspace(tmp_path_factory.mktemp("rollout"), (), experts, {"jar": MANIFEST})
    env = {"BULKHEADS_REDIS_URL": f"redis://127.0.0.1:{redis.port}"}
    fleet = Fleet(workspace, env, runtime="dev")
    try:
        fleet.up(port=free_ports(2))
        others = [
            fleet.start("orchestrator", f"http://127.0.0.1:{free_ports(1)}", name=name, env=own)
            for name, own in {"replica": {}, "without-redis": {"BULKHEADS_REDIS_URL": ""}}.items()
        ]
        fleet.wait([*others, *(launch(fleet, "jar", kind) for kind in KINDS)])
        yield fleet
    finally:
        fleet.stop()


@pytest.fixture
async def operator(fleet):
    """Each test begins with no rollout running."""
    operator = Operator(fleet)
    yield operator
    await operator.post("/abort")
