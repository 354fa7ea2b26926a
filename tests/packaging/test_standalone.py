"""An expert in a repository of its own, from `new-expert --standalone` to its rollout."""

import shutil
import tomllib
from contextlib import contextmanager

import pytest

from bulkheads_tools.local.process import Process, free_ports, stop
from tests.fleets import Fleet, eventually
from tests.packaging import aegra_images, images
from tests.packaging.shell import append, attempt, contents, differences, edit, run

CLASHING = "humanize"


@pytest.fixture(scope="module")
def written(wheel, install, shell, tmp_path_factory):
    """The fleet's folder, the expert's, and the fleet's files that the command has changed."""
    install(wheel)
    folder = tmp_path_factory.mktemp("standalone")
    fleet, own = folder / "fleet", folder / "their billing"
    run("bulkheads", "init", fleet, "--empty", env=shell)
    run("uv", "add", "--no-sync", "--package=orchestrator", f"{CLASHING}>=4", env=shell, cwd=fleet)
    before = contents(fleet)
    run("bulkheads", "new-expert", "billing", "--standalone", own, env=shell, cwd=fleet)
    return fleet, own, differences(before, contents(fleet))


@pytest.fixture(scope="module")
def own(written, set_up, shell):
    _, own, _ = written
    run("uv", "add", "--no-sync", f"{CLASHING}<4", env=shell, cwd=own)
    append(own / "src/billing/graph.py", f'\n__import__("{CLASHING}")\n')
    set_up(own)
    return own


@contextmanager
def served(fleet, folder, port, env):
    url, log = f"http://127.0.0.1:{port}", folder.parent / f"{port}.log"
    command = [".venv/bin/langgraph", "dev", "--no-browser", "--no-reload", "--port", str(port)]
    process = Process.start(
        "billing", url, [*command, "--n-jobs-per-worker", "8"], folder, env, log
    )
    try:
        fleet.wait([process])
        yield url
    finally:
        stop([process])


def test_the_fleet_keeps_only_the_manifest_and_the_team_gets_no_private_key(written):
    fleet, own, changed = written
    assert {name.partition("/")[0] for name in changed} == {"deploy", ".bulkheads"}
    assert "deploy/experts/billing.toml" in changed
    files = contents(own)
    assert {"uv.lock", "langgraph.json", ".github/workflows/ci.yml"} <= files.keys()
    (public,) = (fleet / ".bulkheads/keys").glob("orchestrator.*.pub")
    assert public.read_text().strip() in files[".env"].decode()
    assert [name for name, content in files.items() if b"private." in content] == []


def test_its_folder_is_outside_the_fleets_and_keeps_the_teams_own_files(written, shell):
    fleet, own, _ = written
    inside = attempt("bulkheads", "new-expert", "tax", "--standalone", "tax", env=shell, cwd=fleet)
    assert "inside the fleet's project" in inside.stderr
    for name in ("notes.md", "gone.toml"):
        (own / "deploy/experts" / name).touch()
    run("bulkheads", "keys", "--standalone", own, env=shell, cwd=fleet)
    kept = {each.name for each in (own / "deploy/experts").iterdir()}
    assert kept == {"billing.toml", "notes.md"}


def test_it_is_installed_alone_at_a_version_that_the_fleet_forbids(written, own, shell):
    def locked(folder):
        packages = tomllib.loads((folder / "uv.lock").read_text())["package"]
        return {each["name"]: each["version"] for each in packages}

    theirs, ours = locked(own), locked(written[0])
    assert theirs[CLASHING] < "4" <= ours[CLASHING]
    assert theirs["bulkheads-core"] == ours["bulkheads-core"]
    assert theirs.keys().isdisjoint({"orchestrator", "house"})
    assert "2 passed" in run("make", "lint", "test", env=shell | {"CI": "1"}, cwd=own)
    assert "Nothing has changed" in run("bulkheads", "update", env=shell, cwd=own)


def test_its_image_builds_from_what_its_dockerfile_copies(own, shell, image_folder):
    images.build(own, own / "langgraph.json", image := image_folder / "standalone", shell)
    assert images.command_line_code(image) == []
    assert list(image.rglob(".env")) == []
    run(image / "venv/bin/python", "-c", "import billing", cwd=image, env=shell)


def test_its_own_dockerfile_puts_it_on_aegra(own, shell, tmp_path):
    image = aegra_images.build(own, own / "Dockerfile", tmp_path / "image", shell=shell)
    assert list(image.root.rglob("bulkheads_tools*")) == list(image.root.rglob(".env")) == []
    assert image.path(image.env["AEGRA_CONFIG"]).is_file()
    aegra_images.python_says(image, f"import aegra_api, billing.expert, {CLASHING}")


async def test_it_passes_verify_refuses_a_breaking_change_and_is_rolled_out(written, own, shell):
    fleet, port = Fleet(written[0]), free_ports(3)
    edit(written[0] / "deploy/experts/billing.toml", ":2025", f":{port + 1}")
    fleet.cli("keys", "--standalone", own)
    env = shell | {"BULKHEADS_DATABASE_URL": f"sqlite:///{own.parent}/billing.db"}
    changed = shutil.copytree(own, own.with_name("next"), symlinks=True)
    changed_env = env | {"PYTHONPATH": str(changed / "src")}
    source = changed / "src/billing/expert.py"

    def check_card():
        ci = {"BULKHEADS_URL": fleet.urls()["orchestrator"]}
        ci["BULKHEADS_TOKEN"] = fleet.token("ci", "monitor")
        return attempt("bulkheads", "check-card", "billing", env=changed_env | ci, cwd=changed)

    def says_the_new_words():
        """An operation stays on stable until it is compared, and its difference is accepted."""
        fleet.cli("rollout", "accept", check=False)
        said = fleet.json("call", "billing", "list_notes", "--user", "ann")
        return said["answer"] == "Noted: Pay"

    try:
        fleet.up(port=port)
        with served(fleet, own, port + 1, env):
            assert "No breach found" in fleet.cli("verify", "billing").stdout

            edit(source, "note: str)", "note: str, due: str)")
            refused = check_card()
            assert refused.returncode == 1
            assert "add_note has a new required argument due" in refused.stderr
            edit(source, "due: str", 'due: str = ""')
            edit(source, "Reply(answer,", 'Reply(f"Noted: {answer}",')
            assert "It takes every call" in check_card().stdout

            note = ("--user", "ann", "--args", '{"note": "Pay"}', "--yes")
            fleet.cli("call", "billing", "add_note", *note)  # an empty list is no comparison
            with served(fleet, changed, port + 2, changed_env) as url:
                started = fleet.json("rollout", "start", "billing", "--url", url)
                assert started["revision"] != started["stable_revision"]
                while fleet.json("rollout", "promote", "--force")["stage"] != 100:
                    pass
                await eventually(says_the_new_words)
    finally:
        fleet.discard()
