"""Real fleets for system tests: a throwaway workspace, with each service in its own process."""

import asyncio
import inspect
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import jwt
import pytest

from bulkheads.errors import BulkheadsError
from bulkheads_tools.local import aegra
from bulkheads_tools.local.backing import program
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.process import free_ports
from bulkheads_tools.local.settings import CommandSettings
from tests.sdk_chat import SdkChat

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-c", "from bulkheads_tools.cli import main; main()"]
UV = shutil.which("uv") or str(ROOT / ".tools/bin/uv")
SHOP = ("orders", "knowledge_base", "reports")

# No test can reach a real model or database by accident, or hand its options to another pytest.
_KEPT_OUT = ("BULKHEADS_", "OPENAI_", "PYTEST_")
SHELL = {name: value for name, value in os.environ.items() if not name.startswith(_KEPT_OUT)}

DEFAULTS = {"runtime": "dev"}  # pytest's `--runtime` changes it

# Aegra fleets share these, with accounts of their own. Without them, each starts its own servers.
SERVERS = {
    name: os.environ[f"TEST_{name.upper()}"]
    for name in ("postgres_url", "redis_url")
    if os.environ.get(f"TEST_{name.upper()}")
}
POOLER = os.environ.get("TEST_POOLER_URL")
"""A PgBouncer in front of that Postgres. Each service reaches its own database through it."""


def _lacking(reason):
    """Skip the test. In CI, which installs everything, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(*programs):
    if missing := [name for name in programs if not program(name)]:
        _lacking(f"This needs programs that are not installed: {', '.join(missing)}.")


def _aegra_python():
    try:
        return aegra.install(ROOT)
    except BulkheadsError as error:
        _lacking(str(error))


def make_workspace(folder, shop=SHOP, experts=None, manifests=None, template=ROOT):
    """A workspace with the orchestrator, these of the shop's experts, and test experts.

    `experts` maps a name to a Python file that defines `expert`, or all of `graph`, `app` and
    `auth`. `manifests` maps a name to the TOML of its manifest, less the `url`. The services are
    copied from `template`.
    """
    (folder / "deploy/experts").mkdir(parents=True)
    skipped = shutil.ignore_patterns(".*", "__pycache__", "tests")
    for name in ("orchestrator", *shop):
        shutil.copytree(template / "services" / name, folder / "services" / name, ignore=skipped)
    for name in shop:
        shutil.copy(template / f"deploy/experts/{name}.toml", folder / "deploy/experts")
    for name, source in (experts or {}).items():
        write_service(folder / "services" / name, name, Path(source).read_text())
    for name, toml in (manifests or {}).items():
        (folder / f"deploy/experts/{name}.toml").write_text(f'url = "http://127.0.0.1:1"\n{toml}')
    return folder


def write_service(folder, name, source):
    package = folder / "src" / name
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "expert.py").write_text(source)
    (package / "graph.py").write_text(
        f"from {name}.expert import *\n"
        "if 'graph' not in globals():\n"
        "    graph, app, auth = expert.compile(), expert.app(), expert.auth()\n"
    )
    config = (ROOT / "services/orders/langgraph.json").read_text()
    (folder / "langgraph.json").write_text(config.replace("orders", name))


class Fleet(LocalFleet):
    """A local fleet, with a user's ways in."""

    def __init__(self, workspace, env=None, extra=None, runtime=None, servers=SERVERS):
        settings = {"workspace": workspace}
        if (runtime or DEFAULTS["runtime"]) == "aegra":
            if len(servers) < 2:
                need("initdb", "redis-server")
            settings |= {"runtime": "aegra", "aegra_python": _aegra_python(), **servers}
        variables = {f"BULKHEADS_{name.upper()}": str(value) for name, value in settings.items()}
        super().__init__(CommandSettings.only(**settings), SHELL | variables | (env or {}), extra)

    def environment(self, *arguments, **options):
        env = super().environment(*arguments, **options)
        if POOLER and (url := env.get("BULKHEADS_DATABASE_URL")):
            direct, pooled = (each.rpartition("@")[2] for each in (SERVERS["postgres_url"], POOLER))
            env["BULKHEADS_DATABASE_URL"] = url.replace(direct, pooled)
        return env

    def chat(self, user="demo", role="customer", **options):
        """A new thread on the orchestrator. Its `client` is a signed-in langgraph-sdk client."""
        return SdkChat(self.urls()["orchestrator"], self.token(user, role), **options)

    def cli(self, *arguments, check=True, **options):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            env=self.shell,
            capture_output=True,
            text=True,
            **({"stdin": subprocess.DEVNULL} if "input" not in options else {}) | options,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def discard(self):
        """Stop, and delete a private Postgres's data: under root, it is outside the workspace."""
        self.stop()
        shutil.rmtree((self.home / "backing/postgres").resolve(), ignore_errors=True)

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)


@contextmanager
def running(workspace, *, env=None, extra=None, empty=False, only=(), **options):
    """Start a workspace's services (or `only` some) on free ports, and stop them afterwards."""
    fleet = Fleet(workspace, env, extra, **options)
    try:
        fleet.up(only, port=free_ports(len(fleet.services())), empty=empty)
        yield fleet
    finally:
        fleet.discard()


def task(expert, operation, *, id=None, after=(), **arguments):
    typed = {"expert": expert, "operation": operation, "arguments": arguments}
    return typed | {"after": list(after)} | ({"id": id} if id else {})


def statuses(output):
    return [result["status"] for result in output["results"]]


def is_approval(token):
    return "approval" in jwt.decode(token, options={"verify_signature": False})


def reply(output):
    return output["messages"][-1]["content"]


def is_planning(request):
    """Whether a model's request is the planner's, and not that of an expert's agent."""
    return [tool["function"]["name"] for tool in request.get("tools", [])] == ["plan"]


def pending(output):
    interrupts = output.get("__interrupt__", [])
    return [action for each in interrupts for action in each["value"]["action_requests"]]


async def eventually(check, seconds=120):
    """Poll until `check()`, which may be a coroutine, gives something true, and return that."""
    async with asyncio.timeout(seconds):
        while True:
            found = check()
            if found := (await found if inspect.isawaitable(found) else found):
                return found
            await asyncio.sleep(0.1)
