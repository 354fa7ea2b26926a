"""Projects that the first release wrote, with their own copies of the library and orchestrator."""

import shutil
import sys
from pathlib import Path

import pytest

from bulkheads import BulkheadsError
from bulkheads_tools.local.process import free_ports
from bulkheads_tools.scaffold.project import write_project
from bulkheads_tools.scaffold.update import update_project
from tests.fleets import UV
from tests.packaging.shell import OUTSIDE, append, attempt, contents, differences, edit, run
from tests.public.release import released_files

ORCHESTRATOR = "services/orchestrator/src/orchestrator"


@pytest.fixture(scope="module")
def made_by_release(tmp_path_factory):
    """Runs the release's own `init` and `new-expert`."""
    release = tmp_path_factory.mktemp("release")
    for name, content in released_files().items():
        (release / name).parent.mkdir(parents=True, exist_ok=True)
        (release / name).write_bytes(content)
    env = OUTSIDE | {"PYTHONPATH": str(release / "shared")}
    env["PATH"] = f"{Path(UV).parent}:{env['PATH']}"

    def make(*flags):
        folder = tmp_path_factory.mktemp("released")
        for arguments in (["init", ".", *flags], ["new-expert", "shipping"]):
            run(sys.executable, "-m", "bulkheads", *arguments, env=env, cwd=folder)
        return folder

    return make


@pytest.fixture(scope="module")
def pristine(made_by_release):
    return made_by_release("--empty")


@pytest.fixture
def project(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "our project")


def test_it_runs_untouched_and_then_converted_on_the_same_data(
    project, wheel, install, set_up, shell
):
    options = {"env": shell, "cwd": project}

    def ask(text):
        try:
            run("bulkheads", "up", "--detach", "--port", free_ports(3), **options)
            return run("bulkheads", "ask", "--user", "ana", "--yes", text, **options)
        finally:
            run("bulkheads", "down", **options)

    install(wheel)
    assert "update" not in run("bulkheads", "--help", **options)  # this is the release's command
    assert "Done" in ask('Add the note "Call back on Monday"')

    set_up(project)
    before = contents(project)
    assert "Converted this project" in run("bulkheads", "update", **options)
    changed = differences(before, contents(project))
    assert not [name for name in changed if name.startswith((".bulkheads", "services/shipping"))]
    assert "Call back on Monday" in ask("Show my shipping notes")
    run("bulkheads", "new-expert", "billing", **options)
    assert "5 passed" in run("make", "lint", "test", env=shell | {"CI": "1"}, cwd=project)


def test_the_releases_shop_passes_its_own_tests_once_converted(
    made_by_release, wheel, install, set_up, shell
):
    project = made_by_release()
    install(wheel)
    assert attempt("bulkheads", "update", env=shell, cwd=project).stderr == ""
    set_up(project)
    # The release's own sniffing took a lone GBK word for Chinese. Today that needs `encoding`.
    flags = "PYTEST_FLAGS=-k 'not (one_foreign_word and gbk)'"
    report = run("make", "test", flags, env=shell, cwd=project)
    assert " passed" in report
    assert "orders: These writes did not reach their confirm" in report


def test_a_converted_project_has_the_files_of_a_new_one(project, tmp_path):
    for folder in ("shared/bulkheads/cli", ORCHESTRATOR):
        run(sys.executable, "-m", "compileall", project / folder)
    update_project(project)
    write_project(tmp_path / "new", empty=True)
    converted, new = contents(project), contents(tmp_path / "new")
    kept = {name for name in converted.keys() - new.keys() if "shipping" not in name}
    assert {name for name in kept if not name.startswith(".bulkheads")} == {"LICENSE"}
    for name in new:
        if name.startswith(("services", "shared", "tests", "Makefile", "README", "langgraph")):
            assert converted[name] == new[name], name
    assert sorted(path.name for path in (project / "shared").iterdir()) == [
        "house",
        "pyproject.toml",
    ]
    assert not (project / "docs").exists()


def test_edits_to_the_library_or_the_orchestrator_are_named_and_nothing_changes(project):
    append(project / "shared/bulkheads/settings.py", "# Ours.\n")
    edit(project / "shared/pyproject.toml", '"redis>=6"', '"redis>=7"')
    (project / ORCHESTRATOR / "persona.py").touch()
    (project / ORCHESTRATOR / "metrics.py").unlink()
    before = contents(project)
    with pytest.raises(BulkheadsError, match="Nothing was changed") as raised:
        update_project(project)
    assert [line.strip() for line in str(raised.value).splitlines()[1:-1]] == [
        f"removed: {ORCHESTRATOR}/metrics.py",
        f"added: {ORCHESTRATOR}/persona.py",
        "changed: shared/bulkheads/settings.py",
        "changed: shared/pyproject.toml",
    ]
    assert contents(project) == before


def test_other_line_ends_and_a_services_settings_are_no_edit(project):
    for pattern in ("*.py", "*.toml", "*.json", "*.js", "*.md"):
        for path in project.rglob(pattern):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (settings := project / "services/orchestrator/.env").write_text("BULKHEADS_MAX_TASKS=5")
    assert update_project(project).converted
    assert not (project / "shared/bulkheads").exists()
    assert settings.read_text() == "BULKHEADS_MAX_TASKS=5"


def test_the_owners_other_edits_stay_and_a_lost_import_is_named(project, wheel, install, shell):
    own = ["README.md", "Makefile", "docs/deploy.md", "tests/test_fleet.py", "pyproject.toml"]
    for name in own:
        append(project / name, "# Ours.\n")
    install(wheel)
    done = attempt("bulkheads", "update", env=shell, cwd=project)
    assert done.returncode == 0, done.stderr
    assert "tests/test_fleet.py imports bulkheads.local.fleet" in done.stderr
    assert all("# Ours.\n" in (project / name).read_text() for name in own)


def test_a_conversion_that_fails_puts_every_file_back(project):
    edit(project / "deploy/experts/shipping.toml", "url", "ulr")
    before = contents(project)
    with pytest.raises(BulkheadsError, match=r"(?s)shipping\.toml.*Nothing was changed"):
        update_project(project)
    assert contents(project) == before
    assert not (project / "shared/house").exists()


def test_an_expert_with_the_shared_packages_name_stops_the_conversion(project):
    (project / "services/house").mkdir()
    with pytest.raises(BulkheadsError, match="rename services/house first"):
        update_project(project)
