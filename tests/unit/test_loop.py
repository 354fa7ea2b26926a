"""Which services an edit restarts, and what `logs` picks from their files."""

import json

import pytest
from typer.testing import CliRunner

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli import app
from bulkheads_tools.local.logs import Logs
from bulkheads_tools.local.reloading import Edits
from tests.fleets import Fleet, make_workspace, write_service

TURN = "ab12" * 8


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def fleet(tmp_path):
    make_workspace(tmp_path, (), manifests={"desk": "", "till": ""})
    write_service(tmp_path / "services/desk", "desk", "import house.words\n")
    write_service(tmp_path / "services/till", "till", "")
    append(tmp_path / "shared/house/words.py", "from money import cents\n")
    append(tmp_path / "shared/money/__init__.py", "")
    return Fleet(tmp_path, runtime="dev")


@pytest.fixture
def run(fleet):
    def run(*arguments):
        env = {"BULKHEADS_WORKSPACE": str(fleet.settings.root)}
        return CliRunner().invoke(app, arguments, env=env, catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize(
    ("file", "text", "restarted"),
    [
        ("services/till/src/till/expert.py", "broken(", ["till"]),
        ("services/till/src/till/policy.md", "New.", ["till"]),
        ("services/till/.env", "OWN=1", ["till"]),
        ("services/orchestrator/src/orchestrator/graph.py", "\n", ["orchestrator"]),
        ("shared/house/words.py", "\n", ["desk"]),
        ("shared/money/__init__.py", "\n", ["desk"]),
        ("deploy/experts/till.toml", "history = true", ["orchestrator", "till"]),
        ("deploy/experts/till.toml", "# a comment", []),
        ("services/till/src/till/expert.py", "", []),
        ("services/till/src/till/.expert.py.swp", "x", []),
        ("services/till/src/till/__pycache__/expert.pyc", "x", []),
        ("services/till/tests/test_till.py", "x", []),
    ],
)
def test_an_edit_restarts_only_the_services_that_it_changes(fleet, file, text, restarted):
    edits = Edits(fleet, fleet.services())
    append(fleet.settings.root / file, text)
    assert sorted(edits.changed()) == restarted
    assert edits.changed() == []


def test_a_broken_manifest_is_named_and_no_edit_is_lost_meanwhile(fleet):
    edits, manifest = (
        Edits(fleet, fleet.services()),
        fleet.settings.root / "deploy/experts/till.toml",
    )
    good = manifest.read_text()
    append(manifest, "history = ")
    append(fleet.settings.root / "shared/house/words.py", "\n")
    assert "till.toml is not valid TOML" in str(next(edits.watch()))
    manifest.write_text(good)
    assert edits.changed() == ["desk"]


@pytest.fixture
def written(fleet):
    append(
        fleet.home / "logs/orchestrator.log",
        f"2030-01-01T10:00:01.000000Z [info     ] planned trace={TURN} [a] graph_id=g own=1\n"
        "2030-01-01T10:00:02.000000Z [info     ] idle\n"
        f"2030-01-01T10:00:04.000000Z [info     ] turn ended: trace={TURN} \x1b]0;title\x07\n",
    )
    broke = {"timestamp": "2030-01-01T10:00:03.000000Z", "level": "error"}
    broke |= {"event": f"task broke: trace={TURN}", "exception": "Traceback\nKeyError: 1"}
    append(fleet.home / "logs/till.2.log", json.dumps(broke) + "\n")


def test_one_turn_is_shown_across_the_services_in_order_with_its_tracebacks(written, run):
    lines = run("logs", "--trace", TURN[:8]).splitlines()
    assert [line.split()[0] for line in lines] == ["orchestrator", *["till.2"] * 3, "orchestrator"]
    assert lines[0].endswith("[a] own=1")
    assert lines[3].endswith("| KeyError: 1")
    assert "\x1b" not in lines[4]


def test_the_end_of_one_services_log_is_shown(written, run):
    lines = run("logs", "orchestrator", "--no-follow", "--last", "2").splitlines()
    assert [line.split("] ")[1][:4] for line in lines] == ["idle", "turn"]


def test_following_gives_each_whole_line_once_also_of_a_new_or_emptied_log(fleet, written):
    logs, log = Logs(fleet.home, fleet.services(), only_end=True), fleet.home / "logs/desk.log"
    assert len(logs.read()) == 4
    append(log, "first\nsec")
    assert [entry.text for entry in logs.read()] == ["first"]
    append(log, "ond\n")
    assert [entry.text for entry in logs.read()] == ["second"]
    log.write_text("third\n")
    assert [entry.text for entry in logs.read()] == ["third"]


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["logs", "tills"], "There is no service 'tills'"),
        (["logs", "desk"], "holds no such log"),
        (["logs", "--trace", "my-thread"], "is not a turn's id"),
        (["logs", "--trace", "ffff"], "No log on this machine has trace=ffff"),
        (["up", "--reload", "--detach"], "Drop --detach"),
        (["dev", "tills"], "There is no service 'tills'"),
    ],
)
def test_a_mistake_is_named(written, run, arguments, why):
    with pytest.raises(BulkheadsError, match=why):
        run(*arguments)
