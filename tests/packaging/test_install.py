"""The command, installed outside the checkout."""

import zipfile
from importlib.metadata import distributions

import pytest

from bulkheads_tools.scaffold.project import write_project
from bulkheads_tools.scaffold.template import template_files
from tests.fleets import ROOT, UV
from tests.packaging.decoy import decoy_index
from tests.packaging.shell import append, attempt, copy_checkout, run


def pip_install(venv, index, *arguments):
    """What pip would install. The environment has every third-party package already."""
    options = ("--dry-run", "--no-build-isolation", "--index-url", index.url)
    return attempt(UV, "tool", "run", "pip", "--python", venv, "install", *options, *arguments)


def test_the_demo_runs_in_an_empty_folder(wheel, install, shell, tmp_path):
    install(wheel)
    tour = run("bulkheads", "demo", env=shell, cwd=tmp_path)
    for shown in ("knowledge_base: ok", "reports: ok", "is cancelled", "reports: unavailable"):
        assert shown in tour
    assert "bulkheads init" in tour
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kind", ["wheel", "clone", "git_url"])
def test_installing_takes_none_of_our_names_from_an_index(kind, request, install, installed, index):
    source = request.getfixturevalue(kind)
    install(source)
    found = distributions(path=[str(each) for each in installed.glob("lib/*/site-packages")])
    assert [each.name for each in found if each.name.startswith("bulkheads")] == ["bulkheads"]
    assert "new-expert" in run(installed / "bin/python", "-m", "bulkheads", "--help")
    done = pip_install(installed, index, source)
    assert done.returncode == 0, done.stderr
    assert index.lookups == []


def test_pip_takes_no_strangers_package_for_a_part_of_a_project(
    wheel, install, installed, tmp_path
):
    """pip ignores `tool.uv.sources`, so it does ask the index. It must find nothing there."""
    install(wheel)
    write_project(tmp_path, empty=False)
    (tools,) = tmp_path.glob(".wheels/bulkheads-tools/*.whl")
    orders, shared = tmp_path / "services/orders", tmp_path / "shared"
    with decoy_index() as index:
        for part, missing in (
            (orders, "house"),
            (shared, "bulkheads-core"),
            (tools, "bulkheads-core"),
        ):
            refusal = pip_install(installed, index, part).stderr
            assert f"No matching distribution found for {missing}==" in refusal
        whole = pip_install(installed, index, orders, shared, tmp_path / ".wheels/bulkheads-core")
        assert "Would install bulkheads-core-0" in whole.stdout, whole.stderr
    assert index.downloads == []


def test_the_wheel_carries_every_file_of_the_packages_and_the_services_once(wheel):
    tracked = run("git", "ls-files", "-co", "--exclude-standard", "services", "shared", cwd=ROOT)
    with zipfile.ZipFile(wheel) as archive:
        for name in tracked.splitlines():
            place = name.removeprefix("shared/").removeprefix("tools/")
            if not place.startswith("bulkheads"):
                place = f"bulkheads_tools/template/{name}"
            assert archive.read(place) == (ROOT / name).read_bytes()
        assert not [name for name in archive.namelist() if "template/shared/bulkheads" in name]


def test_a_checkouts_secrets_stay_out_of_the_template(tmp_path):
    secrets = [".env", "services/a/.env", "services/a/prod.env", "deploy/secrets/a", "deploy/a.key"]
    for name in [*secrets, "services/a/langgraph.json"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list(map(str, template_files(tmp_path))) == ["services/a/langgraph.json"]


def test_in_a_clone_of_the_template_the_clones_own_code_runs(wheel, install, shell, tmp_path):
    install(wheel)
    clone = copy_checkout(tmp_path)
    append(clone / "shared/bulkheads/settings.py", "print('Our library')\n")
    append(clone / "shared/tools/bulkheads_tools/cli/terminal.py", "print('Our command')\n")
    said = run("bulkheads", "new-expert", "warehouse", env=shell, cwd=clone / "services")
    assert {"Our library", "Our command"} <= set(said.splitlines())
    # The template has no shared package of its own for the expert to import.
    sources = {"PYTHONPATH": str(clone / "services/warehouse/src")}
    run("python", "-c", "import warehouse.expert", env=shell | sources)
    assert "the template itself" in attempt("bulkheads", "update", env=shell, cwd=clone).stderr
