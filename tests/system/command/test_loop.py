"""An author's loop on real servers: `up --reload`, `logs`, `trace --prompts` and `make dev`."""

import json
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest

from bulkheads.errors import BulkheadsError
from bulkheads_tools.local.process import Process, free_ports, stop
from tests.fleets import (
    COMMAND,
    ROOT,
    Fleet,
    eventually,
    is_planning,
    make_workspace,
    reply,
    task,
    write_service,
)

DESK = '''
import logging

from house import GREETING

from bulkheads import Call, Expert

expert = Expert("desk", "Greets people at the door.", prompt="You are the desk.")


@expert.read(scope="use")
async def greet(call: Call) -> str:
    """Greet."""
    logging.getLogger("desk").warning("Somebody is at the door.")
    return GREETING
'''
WAVE = '''
@expert.read(scope="use")
async def wave(call: Call) -> str:
    """Wave."""
    return "Waved."
'''


@pytest.fixture
def fleet(tmp_path, model_server):
    make_workspace(tmp_path, (), manifests={"desk": 'sealed = true\nroles.customer = ["use"]'})
    write_service(tmp_path / "services/desk", "desk", DESK)
    (tmp_path / "shared/house").mkdir(parents=True)
    (tmp_path / "shared/house/__init__.py").write_text('GREETING = "hello-7731"')
    fleet = Fleet(tmp_path, model_server.env)
    yield fleet
    fleet.discard()


@contextmanager
def in_background(fleet, *arguments):
    """Run a command, and give a function that reads what it has printed."""
    log = fleet.settings.root / f"{arguments[0]}.out"
    process = Process.start("", "", [*COMMAND, *arguments], log.parent, fleet.shell, log)
    try:
        yield log.read_text
    finally:
        stop([process])


async def test_an_author_edits_breaks_and_fixes_a_service_while_the_others_stay_up(fleet, model):
    def script(request):
        if is_planning(request):
            return model.tools(("plan", {"tasks": [{"expert": "desk", "instruction": "Greet."}]}))
        last = request["messages"][-1]
        return last["content"] if last["role"] == "tool" else model.tools(("greet", {}))

    model.script(script)
    source = fleet.folder("desk") / "src/desk/expert.py"
    with in_background(fleet, "up", "--reload", "--port", str(free_ports(2))) as said:
        await eventually(lambda: "Ctrl-C" in said())
        orchestrator, chat = fleet.processes()["orchestrator"], fleet.chat()
        assert "bulkheads down" in fleet.cli("up", "--reload", check=False).stderr

        with in_background(fleet, "logs", "desk", "--last", "1") as followed:
            await eventually(followed)
            output = await chat.say("Good morning")
            await eventually(lambda: "Somebody is at the door." in followed())
        assert "hello-7731" in reply(output)
        await chat.send(task("desk", "greet"))
        logged = fleet.cli("logs", "--trace", output["trace"]["id"][:8]).stdout.splitlines()
        assert {line.split()[0] for line in logged} == {"orchestrator", "desk"}
        assert sum("Somebody is at the door." in line for line in logged) == 1

        shown = fleet.cli("trace", chat.thread, "--prompts").stdout
        for words in ("Good morning", "You are the desk.", "hello-7731", "No model was called"):
            assert words in shown
        turns = fleet.json("trace", chat.thread, "--prompts")["turns"]
        calls = [call for turn in turns for call in turn["prompts"]]
        assert [call["service"] for call in calls] == ["orchestrator", "desk", "desk"]
        assert len(model.requests) == 3
        assert "hello-7731" not in (fleet.home / "run/orchestrator/prompts.jsonl").read_text()

        source.write_text(f"{DESK}\nmisspelt")
        await eventually(lambda: "It starts again at your next edit." in said())
        assert "NameError: name 'misspelt' is not defined" in said()

        source.write_text(DESK + WAVE)
        await eventually(lambda: said().count("✓ desk") == 2)
        assert "wave" in json.dumps(await chat.request("GET", "/cards"))

        (fleet.settings.root / "shared/house/__init__.py").write_text('GREETING = "Welcome."')
        await eventually(lambda: said().count("✓ desk") == 3)
        assert "Welcome." in reply(await chat.send(task("desk", "greet")))
        assert orchestrator.handle()
    assert fleet.processes() == {}
    assert not orchestrator.handle()


def test_an_expert_that_is_defined_wholly_in_graph_py_stops_the_start(fleet):
    served = "graph, app, auth = expert.compile(), expert.app(), expert.auth()"
    (fleet.folder("desk") / "src/desk/graph.py").write_text(DESK + served)
    with pytest.raises(BulkheadsError, match=r"desk is defined in graph\.py.*Move the definition"):
        fleet.up(["desk"], port=free_ports(2))


def test_a_column_with_no_migration_stops_the_start(fleet):
    def declare(*columns):
        declared = ", ".join(f"sa.Column({name!r}, sa.String)" for name in columns)
        tables = f"import sqlalchemy as sa\ntables = sa.Table('guests', sa.MetaData(), {declared})"
        source = DESK.replace("prompt=", "tables=tables.metadata, prompt=")
        (fleet.folder("desk") / "src/desk/expert.py").write_text(tables + source)

    declare("name")
    fleet.up(["desk"], port=free_ports(2))
    declare("name", "age")
    (outcome,) = fleet.restart(["desk"])
    assert "The code declares guests.age, which the database lacks." in str(outcome)
    assert "replace it with `migrations=`" in str(outcome)


async def test_make_dev_takes_from_the_projects_env_file_what_up_takes(fleet):
    root, port = fleet.settings.root, free_ports(1)
    manifest = root / "deploy/experts/desk.toml"
    manifest.write_text(manifest.read_text().replace("127.0.0.1:1", f"127.0.0.1:{port}"))
    (root / ".env").write_text("BULKHEADS_REVISION=from-env\nBULKHEADS_WEBHOOK_SECRET=not-yours")
    dry_run = ["make", "-nf", ROOT / "Makefile", "-o", "setup", "dev", "SERVICE=desk"]
    assert 'bulkheads" dev desk' in subprocess.check_output(dry_run, text=True)

    with in_background(fleet, "dev", "desk"):
        url = f"http://127.0.0.1:{port}"
        assert (await eventually(lambda: fleet.health(url)))["revision"] == "from-env"
        assert httpx.get(f"{url}/info").is_success  # Studio needs it, and `up` closes it
        servers = [each for each in psutil.Process().children() if str(port) in each.cmdline()]
        assert ["BULKHEADS_WEBHOOK_SECRET" in each.environ() for each in servers] == [False]
