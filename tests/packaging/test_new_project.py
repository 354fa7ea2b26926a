"""A new project, from `init` to its images, with the command from a wheel and from a git URL."""

import json
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from bulkheads.manifest import manifests_setting, read_manifests
from bulkheads.revision import imported
from bulkheads_tools.scaffold.project import write_project
from tests.packaging import aegra_images, images
from tests.packaging.shell import attempt, contents, differences, run

TOP_LEVEL = {
    *("langgraph.json", "Makefile", "pyproject.toml", "uv.lock", "README.md"),
    *("services", "shared", "deploy", "tests"),
}


@pytest.fixture(scope="module", params=["wheel", "git_url"])
def source(request):
    return request.param


@pytest.fixture(scope="module")
def written(source, request, install, shell, tmp_path_factory):
    """An empty project's folder, and the files that `init` left there."""
    install(request.getfixturevalue(source))
    folder = tmp_path_factory.mktemp(source) / "our project"
    said = run("bulkheads", "init", folder.name, "--empty", env=shell, cwd=folder.parent)
    manual = said.partition("The manual is in ")[2].splitlines()[0].removesuffix(".")
    assert (Path(manual) / "tutorial.md").is_file()
    return folder, contents(folder)


@pytest.fixture(scope="module")
def project(written, set_up, shell):
    """That project, once it has passed its own checks while empty and has been given an expert."""
    folder, _ = written
    set_up(folder)
    assert "1 passed" in run("make", "lint", "test", env=shell, cwd=folder)
    run("bulkheads", "new-expert", "shipping", env=shell, cwd=folder)
    return folder


def test_an_empty_project_holds_only_a_little_code(written):
    _, files = written
    assert {name.partition("/")[0] for name in files if not name.startswith(".")} == TOP_LEVEL
    assert sum(text.count(b"\n") for name, text in files.items() if name.endswith(".py")) <= 300
    assert [name for name in files if name.endswith((".js", ".mjs", ".ts", ".html"))] == []


def test_it_pins_the_build_that_wrote_it(written, source, clone):
    _, files = written
    packages = tomllib.loads(files["uv.lock"].decode())["package"]
    sources = {each["name"]: each["source"] for each in packages}
    core, tools = sources["bulkheads-core"], sources["bulkheads-tools"]
    wheels = [name for name in files if name.endswith(".whl")]
    if source == "wheel":
        assert len(wheels) == 2
        assert tools["path"] in wheels
        assert core == {"editable": ".wheels/bulkheads-core"}
    else:
        commit = run("git", "rev-parse", "HEAD", cwd=clone).strip()
        assert wheels == []
        for pin in (core["git"], tools["git"]):
            assert pin.startswith(clone.as_uri())
            assert pin.endswith(f"rev={commit}#{commit}")


def test_with_a_new_expert_it_passes_its_own_checks(project, shell):
    assert "3 passed" in run("make", "lint", "test", env=shell | {"CI": "1"}, cwd=project)


def test_its_fleet_runs_on_the_pinned_build_and_is_isolated(project, shell):
    def bulkheads(*arguments):
        return run("bulkheads", *arguments, env=shell, cwd=project / "services")

    try:
        bulkheads("up", "--detach", "--port", "0")
        assert "no shipping notes" in bulkheads("ask", "--user", "demo", "Show my shipping notes")
        assert "No breach found" in bulkheads("verify")
        pid = json.loads(bulkheads("status", "--json"))["services"][0]["pid"]
        assert str(project / ".venv") in run("ps", "-ww", "-o", "args=", "-p", pid)
    finally:
        bulkheads("down")


@pytest.mark.parametrize("service", ["orchestrator", "shipping"])
def test_an_image_builds_from_what_its_dockerfile_copies(project, service, shell, image_folder):
    # The orchestrator from the config at the root, whose Dockerfile is of another kind.
    folder = project if service == "orchestrator" else project / "services" / service
    image = image_folder / f"{project.parent.name}-{service}"
    images.build(project, folder / "langgraph.json", image, shell)
    assert [path.name for path in image.glob("deps/workspace/services/*")] == [service]
    assert images.command_line_code(image) == []
    code = f"import {service}.graph, house, bulkheads; print(house.__file__, bulkheads.__file__)"
    manifests = manifests_setting(read_manifests(project), service)
    env = shell | images.shared_bytecode(image) | {"BULKHEADS_MANIFESTS": manifests}
    found = run(image / "venv/bin/python", "-c", code, cwd=image, env=env).split()
    assert all(path.startswith(str(image)) for path in found)
    code = f"from bulkheads.revision import source_revision as of; print(of({service!r}))"
    here, there = (each / "bin/python" for each in (project / ".venv", image / "venv"))
    assert run(here, "-c", code) == run(there, "-c", code, env=env)


def test_an_image_for_aegra_builds_with_either_pin(project, shell, tmp_path):
    dockerfile, arguments = project / "deploy/aegra/Dockerfile", {"SERVICE": "shipping"}
    image = aegra_images.build(project, dockerfile, tmp_path / "image", arguments, shell)
    assert [path.name for path in image.root.glob("app/services/*")] == ["shipping"]
    assert list(image.root.rglob("bulkheads_tools*")) == []
    code = "import aegra_api, house, shipping.expert as module; print(module.__file__)"
    assert aegra_images.python_says(image, code).startswith(str(image.path()))
    code = "from bulkheads.revision import source_revision as of; print(of('shipping'))"
    assert aegra_images.python_says(image, code) == run(project / ".venv/bin/python", "-c", code)


def test_no_lock_of_it_can_take_an_older_server(project, shell):
    older = f"langgraph-api<{version('langgraph-api')}"
    done = attempt("uv", "lock", "--dry-run", "--upgrade-package", older, env=shell, cwd=project)
    assert "No solution found" in done.stderr


def test_its_own_command_says_that_it_cannot_update(project, shell):
    done = attempt(project / ".venv/bin/bulkheads", "update", env=shell, cwd=project)
    assert done.returncode == 1
    assert "Use the one that you installed" in done.stderr


def test_update_changes_the_kind_of_pin_and_back(project, source, wheel, git_url, install, shell):
    def installed():
        run("make", "setup", env=shell | {"CI": "1"}, cwd=project)
        return {each.name for each in project.glob(".venv/lib/*/site-packages/*.dist-info")}

    packages, before = installed(), contents(project)
    for other in (git_url, wheel) if source == "wheel" else (wheel, git_url):
        install(other)
        assert "Moved from Bulkheads" in run("bulkheads", "update", env=shell, cwd=project)
        assert bool(list(project.glob(".wheels/*/*.whl"))) == (other == wheel)
        now = installed()
    assert (now, len(now) > 50) == (packages, True)
    # The order of its sources may differ, and so may the locked versions of extras that it lacks.
    after = contents(project)
    assert differences(before, after) <= {"pyproject.toml", "uv.lock"}
    old, new = (tomllib.loads(each["pyproject.toml"].decode()) for each in (before, after))
    assert old == new


def test_a_project_with_the_shop_gives_the_tour(wheel, install, set_up, shell, tmp_path):
    install(wheel)
    run("bulkheads", "init", ".", env=shell, cwd=tmp_path)
    set_up(tmp_path)
    tour = run("make", "demo", env=shell, cwd=tmp_path)
    for shown in ("knowledge_base: ok", "reports: ok", "is cancelled", "reports: unavailable"):
        assert shown in tour
    run("make", "lint", "test", "PYTEST_FLAGS=--collect-only", env=shell, cwd=tmp_path)


def test_a_projects_files_import_only_public_names(tmp_path):
    write_project(tmp_path, empty=False)
    modules = {module for path in tmp_path.rglob("*.py") for module in imported(path)}
    ours = {module for module in modules if module.startswith("bulkheads")}
    assert ours == {"bulkheads", "bulkheads.testing"}
