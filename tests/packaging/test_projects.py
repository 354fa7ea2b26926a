"""`init`, `new-expert` and `remove-expert`."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from bulkheads import BulkheadsError
from bulkheads.manifest import read_manifests
from bulkheads_tools.local.process import free_ports
from bulkheads_tools.scaffold import experts
from bulkheads_tools.scaffold.deploy import stale_deploy_files
from bulkheads_tools.scaffold.project import write_project
from bulkheads_tools.scaffold.workspace import locked
from tests.fleets import ROOT, SHOP, UV, Fleet
from tests.packaging.shell import OUTSIDE, contents, run

LONGEST = "a_" + "b" * 38


def check(project, *command):
    """Run one of the project's tools on the project's code, with the checkout's packages."""
    sources = [project / "shared", *project.glob("services/*/src")]
    env = OUTSIDE | {"PYTHONPATH": os.pathsep.join(map(str, sources))}
    return run(f"{sys.prefix}/bin/{command[0]}", *command[1:], env=env, cwd=project)


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    write_project(folder := tmp_path_factory.mktemp("pristine"), empty=False)
    return folder


@pytest.fixture
def project(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "my project")


def test_new_experts_pass_the_projects_own_checks(project):
    for name in ("shipping", LONGEST):
        experts.add_expert(project, name)
    urls = [manifest.url for manifest in read_manifests(project).values()]
    assert len(set(urls)) == len(urls) == 5
    assert stale_deploy_files(project) == []
    check(project, "ruff", "check")
    check(project, "ruff", "format", "--check")
    check(project, "lint-imports")
    assert "2 passed" in check(project, "pytest", "-k", f"test_{LONGEST}")  # and all are collected
    workflow = yaml.safe_load((project / ".github/workflows/ci.yml").read_text())
    commands = [step["run"] for step in workflow["jobs"]["test"]["steps"] if "run" in step]
    planned = "".join(run(*command.split(), "--dry-run", cwd=project) for command in commands)
    assert "mypy" in planned
    assert "pytest" in planned


def test_the_shops_experts_get_the_projects_middleware(pristine):
    for name in SHOP:
        source = (pristine / f"services/{name}/src/{name}/expert.py").read_text()
        assert "    middleware=house.MIDDLEWARE,\n)" in source


def test_a_new_expert_is_served_as_the_shops_are(project):
    experts.add_expert(project, "shipping")
    wanted = (ROOT / "services/reports/langgraph.json").read_text().replace("reports", "shipping")
    assert (project / "services/shipping/langgraph.json").read_text() == wanted


def test_removing_a_new_expert_leaves_the_project_as_it_was(project, tmp_path):
    before = contents(project)
    experts.add_expert(project, "shipping")
    changed = {name for name, content in contents(project).items() if before.get(name) != content}
    assert not [name for name in changed if name.startswith(("services/orchestrator", "shared"))]
    experts.remove_expert(project, "shipping", tmp_path / "kept")
    assert contents(project) == before
    assert {"shipping.toml", "shipping/src/shipping/expert.py"} <= {*contents(tmp_path / "kept")}


def test_without_the_three_experts_it_is_the_empty_template(project, tmp_path):
    fleet = Fleet(project, {"PATH": f"{Path(UV).parent}:{OUTSIDE['PATH']}"}, runtime="dev")
    try:
        fleet.up(["orders"], port=free_ports(4))
        orders = fleet.processes()["orders"]
        others = [
            fleet.start("orders", f"http://127.0.0.1:{free_ports(1)}", name=name)
            for name in ("orders.2", "orders-candidate")
        ]
        assert "what called it: reports" in fleet.cli("remove-expert", "orders").stderr
        assert not any(each.handle() for each in [orders, *others])
    finally:
        fleet.stop()
    assert (project / ".bulkheads/data/orders.db").stat().st_size
    assert "needs orders" in fleet.cli("demo", check=False).stderr
    assert "There are: knowledge_base" in fleet.cli("remove-expert", "orders", check=False).stderr
    for name in SHOP[1:]:
        fleet.cli("remove-expert", name)
    assert locked(project, "editable") == {"bulkheads-core", "house", "orchestrator"}

    write_project(empty := tmp_path / "empty", empty=True)
    for folder in ("deploy", "shared"):
        assert contents(project / folder) == contents(empty / folder)
    assert [path.name for path in (project / "services").iterdir()] == ["orchestrator"]
    for command in (["ruff", "check"], ["lint-imports"]):
        check(project, *command)


def test_other_manifests_forget_a_removed_expert(project, tmp_path):
    for name in ("reports", "knowledge_base"):
        experts.remove_expert(project, name, tmp_path / "kept")
    orders = read_manifests(project)["orders"]
    assert (orders.callers, orders.handoffs) == ({}, [])


@pytest.mark.parametrize(
    ("why", "names"),
    [
        ("lower-case letters", ["", "Shipping", "my-expert", "../up", "9lives", "货运", "a" * 41]),
        ("are taken", ["orchestrator", "users"]),
        ("cannot name a Python package", ["class", "desk_", "a__b"]),
        ("would hide", ["email", "redis", "yaml", "aegra_api", "bulkheads", "tests", "postgres"]),
        ("would hide", ["house", "bulkheads_tools"]),
        ("exists already", ["orders"]),
    ],
)
def test_a_bad_name_is_explained_and_writes_nothing(pristine, why, names):
    before = contents(pristine)
    for name in names:
        with pytest.raises(BulkheadsError, match=why):
            experts.add_expert(pristine, name)
    assert contents(pristine) == before


def test_a_failure_midway_puts_every_file_back(project, tmp_path):
    (project / "deploy/helm/orchestrator.values.yaml").unlink()
    (project / "deploy/helm/orchestrator.values.yaml").mkdir()  # so that it cannot be written
    before = contents(project)
    with pytest.raises(IsADirectoryError):
        experts.add_expert(project, "shipping")
    assert not (project / "services/shipping").exists()
    with pytest.raises(IsADirectoryError):
        experts.remove_expert(project, "reports", tmp_path / "kept")
    assert contents(project) == before


def test_init_never_writes_over_what_is_there(tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    for target in (tmp_path, tmp_path / "README.md"):
        with pytest.raises(BulkheadsError, match="not an empty folder"):
            write_project(target, empty=False)
    assert contents(tmp_path) == {"README.md": b"Mine"}


def test_an_init_that_fails_leaves_nothing(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("The disk is full")

    monkeypatch.setattr("bulkheads_tools.scaffold.project.write_deploy_files", full_disk)
    (tmp_path / "old/.git").mkdir(parents=True)
    for name in ("new", "old"):
        with pytest.raises(OSError, match="disk is full"):
            write_project(tmp_path / name, empty=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".git", "old"]
