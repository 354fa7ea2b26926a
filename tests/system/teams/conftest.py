"""One fleet with sealed experts and foreign agents. Its tests may kill the foreign ones."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import tomlkit

from bulkheads_tools.local.process import Process, as_module, free_ports, port_is_free, stop
from tests.fleets import ROOT, SHELL, eventually, make_workspace, running
from tests.forking import AFRESH
from tests.packaging.shell import QUIET
from tests.stand_ins.leaking import MANIFESTS

HERE = Path(__file__).parent
ROLES = {"roles": {"customer": ["use"]}}
KEYS = {"TRIPS_KEY": "trips-key", "BULKHEADS_WEATHER_KEY": "weather-key"}


class Outsider:
    """A server of another team."""

    def __init__(self, folder, command, env, **manifest):
        self.port, self._notes = free_ports(1), folder / "notes.jsonl"
        self.url = f"http://127.0.0.1:{self.port}"
        self.manifest = ROLES | manifest | {"url": self.url, "description": "Works elsewhere."}
        env = SHELL | QUIET | env | {"NOTES": str(self._notes), "LANGSMITH_TRACING": "false"}
        command = [sys.executable, *command, str(self.port)]
        self.process = Process.start("outsider", self.url, command, folder, env, folder / "log")
        self.forget()

    def forget(self):
        self._notes.write_text("")

    def noted(self, key):
        events = map(json.loads, self._notes.read_text().splitlines())
        return [each[key] for each in events if key in each]


@pytest.fixture(scope="package")
async def outsiders(tmp_path_factory, model_server):
    folder = tmp_path_factory.mktemp("trips")
    shutil.copy(HERE / "plain_agent.py", folder)
    config = {"dependencies": ["."], "graphs": {"agent": "./plain_agent.py:graph"}}
    others = ("fares", "menu", "guarded", "letters", "silent", "hasty")
    config["graphs"] |= {name: f"./plain_agent.py:{name}" for name in others}
    config["auth"] = {"path": "./plain_agent.py:auth"}
    (folder / "langgraph.json").write_text(json.dumps(config))
    dev = [*as_module("langgraph_cli"), "dev", "--no-browser", "--no-reload"]
    dev += ["--n-jobs-per-worker", "4"]
    own = {"protocol": "langgraph", "graph": "agent", "token_env": "TRIPS_KEY", "user_tasks": True}
    trips = Outsider(folder, [*dev, "--port"], model_server.env, **own)
    own = {"protocol": "a2a", "token_env": "BULKHEADS_WEATHER_KEY"}
    weather = Outsider(tmp_path_factory.mktemp("weather"), [str(HERE / "a2a_agent.py")], {}, **own)
    try:
        await eventually(lambda: not any(port_is_free(each.port) for each in (trips, weather)))
        yield {"trips": trips, "weather": weather}
    finally:
        stop([trips.process, weather.process])


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, model_server, outsiders):
    experts = dict.fromkeys(MANIFESTS, ROOT / "tests/stand_ins/desk.py")
    manifests = {name: tomlkit.dumps(keys | ROLES) for name, keys in MANIFESTS.items()}
    workspace = make_workspace(tmp_path_factory.mktemp("teams"), (), experts, manifests)
    foreign = {name: each.manifest for name, each in outsiders.items()}
    foreign["polled"] = foreign["weather"] | {"url": f"{outsiders['weather'].url}/polled"}
    for name, manifest in foreign.items():
        (workspace / f"deploy/experts/{name}.toml").write_text(tomlkit.dumps(manifest))
    with running(workspace, env=model_server.env | KEYS | AFRESH) as fleet:
        yield fleet


@pytest.fixture
def trips(outsiders):
    outsiders["trips"].forget()
    return outsiders["trips"]


@pytest.fixture
def weather(outsiders):
    outsiders["weather"].forget()
    return outsiders["weather"]
