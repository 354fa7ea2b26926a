"""`update`, in a project that pins an earlier build."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import pytest

from bulkheads import BulkheadsError
from bulkheads.testing import ScriptedModel
from bulkheads_tools.scaffold.experts import add_expert
from bulkheads_tools.scaffold.project import write_project
from bulkheads_tools.scaffold.update import update_project
from tests.fleets import UV
from tests.packaging.shell import append, attempt, contents, copy_checkout, differences, edit, run

PERSONA = "You are Alder, of Alder & Co."
CARD = "4111 1111 1111 1111"
EXPERTS = ("shipping", "billing")


@pytest.fixture(scope="module")
def newer_wheel(tmp_path_factory):
    """The same version number, with another library and another Compose file."""
    checkout = copy_checkout(tmp_path_factory.mktemp("newer"))
    append(checkout / "shared/bulkheads/errors.py", "NEWER = True\n")
    edit(checkout / "shared/tools/bulkheads_tools/scaffold/deploy/compose.py", "redis:7", "redis:8")
    run(UV, "build", "--wheel", checkout)
    return next(checkout.glob("dist/*.whl"))


def model_requests(project, shell):
    """Start the fleet, and return what its models are sent for a request to both experts."""

    def answer(request):
        if request.get("tools") and request["messages"][-1]["role"] != "tool":
            return ScriptedModel.tools(("list_notes", {}))
        return "Nothing is noted."

    plan = {"tasks": [{"expert": name, "instruction": f"Is {CARD} noted?"} for name in EXPERTS]}
    with ScriptedModel(plan, answer) as model:
        options = {"env": shell | model.env, "cwd": project}
        try:
            run("bulkheads", "up", "--detach", "--port", "0", **options)
            run("bulkheads", "ask", "--user", "ana", f"Do my notes name {CARD}?", **options)
        finally:
            run("bulkheads", "down", **options)
    return [json.dumps(request["messages"]) for request in model.requests]


def assert_persona_and_redaction(requests):
    plan, *later = requests
    assert "Do my notes name [REDACTED_CREDIT_CARD]?" in plan
    for name in EXPERTS:
        own = [each for each in later if f"notes about {name}" in each and "Is [REDACTED" in each]
        assert len(own) == 2  # before its tool's result, and after it
    assert all(PERSONA in each for each in requests)
    assert not any(CARD in each for each in requests)


def test_a_persona_and_redaction_reach_every_model_call_and_outlast_an_update(
    wheel, newer_wheel, install, set_up, shell, tmp_path
):
    options = {"env": shell, "cwd": tmp_path}
    install(wheel)
    run("bulkheads", "init", "--empty", ".", **options)
    for name in EXPERTS:
        run("bulkheads", "new-expert", name, **options)
    house = tmp_path / "shared/house/__init__.py"
    edit(house, "You are our company's assistant.", PERSONA)
    edit(house, "import AgentMiddleware", "import AgentMiddleware, PIIMiddleware")
    edit(house, "= []", '= [PIIMiddleware("credit_card")]')
    assert_persona_and_redaction(model_requests(tmp_path, shell))  # before there is a .venv

    install(newer_wheel)
    assert "This project pins Bulkheads" in attempt("bulkheads", "status", **options).stderr
    set_up(tmp_path)
    assert attempt("bulkheads", "status", **options).stderr == ""  # it runs the pinned build
    before = contents(tmp_path)
    said = run("bulkheads", "update", **options)
    changed = differences(before, contents(tmp_path))
    assert all(name in said for name in changed)
    generated = {"pyproject.toml", "shared/pyproject.toml", "uv.lock"}
    generated |= {"deploy/compose.yaml", "deploy/aegra/compose.yaml"}
    assert {name for name in changed if not name.startswith(".wheels/")} == generated
    run(tmp_path / ".venv/bin/python", "-c", "from bulkheads.errors import NEWER")
    assert_persona_and_redaction(model_requests(tmp_path, shell))
    run("make", "lint", env=shell | {"CI": "1"}, cwd=tmp_path)
    assert "Nothing has changed" in run("bulkheads", "update", **options)


def test_every_config_gets_the_locked_servers_version(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(UV).parent}{os.pathsep}{os.environ['PATH']}")
    write_project(tmp_path, empty=False)
    configs = [tmp_path / "langgraph.json", *tmp_path.glob("services/*/langgraph.json")]
    before = [json.loads(path.read_text()) for path in configs]
    line = f'"api_version": "{version("langgraph-api")}",'
    edit(configs[0], line, "")
    edit(configs[1], line, '"api_version": "0.9.1",')
    changed = update_project(tmp_path).changes.keys() & configs
    assert changed == set(configs[:2])
    assert [json.loads(path.read_text()) for path in configs] == before


def test_a_new_expert_gets_the_locked_servers_version(tmp_path):
    write_project(tmp_path, empty=True)
    locked = 'name = "langgraph-api"\nversion = "{}"'
    edit(tmp_path / "uv.lock", locked.format(version("langgraph-api")), locked.format("0.99.1"))
    add_expert(tmp_path, "shipping")
    config = json.loads((tmp_path / "services/shipping/langgraph.json").read_text())
    assert config["api_version"] == "0.99.1"


@pytest.mark.parametrize(
    ("file", "old", "new", "why"),
    [
        ("deploy/experts/orders.toml", "url", "ulr", "orders.toml"),
        ("shared/pyproject.toml", "dependencies = [", 'dependencies = ["pydantic<1", ', "uv lock"),
        ("pyproject.toml", "[tool.uv]", "[tool.uv", "Cannot edit"),
        ("pyproject.toml", "[tool.uv.workspace]", "[tool.other]", "workspace"),
        ("services/reports/langgraph.json", "{", "", "reports/langgraph.json is not valid JSON"),
    ],
)
def test_an_update_that_fails_changes_nothing(tmp_path, monkeypatch, file, old, new, why):
    monkeypatch.setenv("PATH", f"{Path(UV).parent}{os.pathsep}{os.environ['PATH']}")
    write_project(tmp_path, empty=False)
    (wheel,) = tmp_path.glob(".wheels/bulkheads-core/*.whl")
    wheel.rename(wheel.with_name("an_earlier_build.whl"))
    edit(tmp_path / "langgraph.json", version("langgraph-api"), "0.9.1")
    edit(tmp_path / file, old, new)
    before = contents(tmp_path)
    with pytest.raises(BulkheadsError, match=f"(?s){why}.*Nothing was changed"):
        update_project(tmp_path)
    assert contents(tmp_path) == before
