"""Two tiers: `make test-system` runs the tests that start servers, and `make test` all others."""

import gc
import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import pytest

from bulkheads.testing import ScriptedModel
from bulkheads.testing.orchestrator import OrchestratorHarness
from bulkheads_tools.local import fleet
from tests.both_ways import run_by_ag_ui
from tests.fleets import DEFAULTS, ROOT, SHOP
from tests.forking import Forked

SYSTEM_TIER = [ROOT / "tests/system", ROOT / "tests/packaging"]
SERVER_COMMAND = re.compile(
    r"^\S*\b(initdb|postgres|redis-server|chromium) |langgraph(_cli)? dev\b|aegra_server"
    r"|playwright.* run-driver|(bulkheads|main\(\)) (up|demo|rollout start)\b"
)
SLOWEST_FIRST = [
    *("packaging", "updates", "isolation", "release", "failure", "doctor", "rollout", "command"),
    *("promises", "shop", "production", "console", "examples", "teams", "pending", "helpdesk"),
    *("record", "orchestrator", "cost"),
]
APART = {
    "test_update": "updates",
    **dict.fromkeys(["test_doctor", "test_doctor_models"], "doctor"),
}
"""These are groups of their own, or one worker would be at `packaging` long after the rest."""
IN_QUICK_TIER = pytest.StashKey[bool]()

if not all((ROOT / "services" / name).is_dir() for name in SHOP):  # it has been removed
    collect_ignore = [
        "system",
        "packaging",
        "public",
        "unit/shop",
        "unit/deploy",
        "unit/evaluation",
    ]


def pytest_addoption(parser):
    parser.addoption(
        "--runtime", choices=["dev", "aegra"], default="dev", help="The server that fleets run on."
    )


def pytest_configure(config):
    DEFAULTS["runtime"] = config.getoption("runtime", "dev")
    gc.set_threshold(50_000)  # at Python's own, the collector takes a tenth of the time
    fleet.Process = Forked
    for marker in ("both_ways", "langgraph_only"):
        config.addinivalue_line("markers", f"{marker}: see tests/both_ways.py")

    def refuse_servers_in_the_quick_tier(event, arguments):
        if event == "subprocess.Popen" and config.stash.get(IN_QUICK_TIER, False):
            command = " ".join(map(str, arguments[1]))
            if SERVER_COMMAND.search(command):
                pytest.fail(f"A test that starts a server belongs in tests/system: {command}")

    sys.addaudithook(refuse_servers_in_the_quick_tier)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    item.config.stash[IN_QUICK_TIER] = is_quick(item)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Side by side, a system folder stays with one worker and its fleets, as a quick file does."""
    place = {name: number for number, name in enumerate(SLOWEST_FIRST)}

    def group(item):
        if item.path.stem in APART:
            return APART[item.path.stem]
        return item.path.stem if is_quick(item) else item.path.parent.name

    items.sort(key=lambda item: place.get(group(item), len(place)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if marked("both_ways") and not marked("langgraph_only"):
        metafunc.parametrize("way_in", ["langgraph", "ag-ui"], indirect=True)


@pytest.fixture(autouse=True)
def way_in(request):
    is_ag_ui = getattr(request, "param", None) == "ag-ui"
    by_ag_ui = mock.patch.object(OrchestratorHarness, "_run", run_by_ag_ui)
    with by_ag_ui if is_ag_ui else nullcontext():
        yield


def is_quick(item):
    return not any(map(item.path.is_relative_to, SYSTEM_TIER))


@pytest.fixture(scope="session")
def model_server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def model(model_server):
    """The scripted model, with an empty script."""
    model_server.script()
    return model_server


@pytest.fixture(scope="session")
def retail():
    """The folder of the τ²-bench retail data."""
    folder = Path(os.environ.get("RETAIL_DATA", ROOT.parent / "shared/retail"))
    if not (folder / "db.json").exists():
        pytest.skip(f"The τ²-bench retail data is not in {folder}. Set RETAIL_DATA.")
    return folder
