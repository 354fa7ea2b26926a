"""The command, installed outside the checkout."""

import zipfile

import pytest

from bulkheads_tools.local.process import free_ports
from bulkheads_tools.scaffold.template import template_files
from tests.fleets import ROOT
from tests.packaging.conftest import run


@pytest.fixture
def git_url(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    repository = tmp_path_factory.mktemp("git") / "bulkheads.git"
    run("git", "init", "--bare", repository)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}")
    run(*git, "add", "--all", cwd=ROOT)
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=no")
    run(*git, *who, "commit", "--message=All", cwd=ROOT)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_demo_runs_in_an_empty_folder(source, request, install, tmp_path):
    shell = install(request.getfixturevalue(source)) | {"BULKHEADS_EMBEDDINGS": "none"}
    tour = run("bulkheads", "demo", env=shell, cwd=tmp_path)
    for shown in ("knowledge_base: ok", "reports: ok", "is cancelled", "reports: unavailable"):
        assert shown in tour
    assert "bulkheads init" in tour
    assert list(tmp_path.iterdir()) == []


def test_the_wheel_carries_every_file_of_the_services_and_the_library_once(wheel):
    tracked = run("git", "ls-files", "-co", "--exclude-standard", "services", "shared", cwd=ROOT)
    with zipfile.ZipFile(wheel) as archive:
        for name in tracked.splitlines():
            library = name.startswith("shared/bulkheads/")
            place = name.removeprefix("shared/") if library else f"bulkheads/template/{name}"
            assert archive.read(place) == (ROOT / name).read_bytes()
        assert not [name for name in archive.namelist() if "template/shared/bulkheads" in name]


def test_a_checkouts_secrets_stay_out_of_the_template(tmp_path):
    secrets = [".env", "services/a/.env", "services/a/prod.env", "deploy/secrets/a", "deploy/a.key"]
    for name in [*secrets, "services/a/langgraph.json"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(map(str, template_files(tmp_path))) == ["services/a/langgraph.json"]


def test_a_projects_services_run_on_its_own_library(install, wheel, tmp_path):
    shell = install(wheel)
    run("bulkheads", "init", "--empty", ".", env=shell, cwd=tmp_path)
    with (tmp_path / "shared/bulkheads/settings.py").open("a") as module:
        module.write("print('Our own copy', flush=True)\n")
    options = {"env": shell, "cwd": tmp_path / "services"}
    try:
        run("bulkheads", "up", "--detach", "--port", str(free_ports(1)), **options)
        assert "Our own copy" in (tmp_path / ".bulkheads/logs/orchestrator.log").read_text()
        assert "No expert" in run("bulkheads", "ask", "--user", "demo", "Hello", **options)
    finally:
        run("bulkheads", "down", **options)
