"""The commands that open the pages of the manual. The tutorial has a test of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fleets import ROOT, make_workspace, running

PRINTS = {
    "architecture": "knowledge_base@",
    "calling": "Cancel order #W1000001",
    "deploy": "deploy/secrets/orchestrator.env",
    "failures": "reports cannot be reached",
    "operations": "/console/#token=",
    "pending": "ledger-all.csv lists",
    "reference": '"ready": true',
    "security": "No breach found.",
    "shop": "Sales by product",
    "should-you-split": "Wait. Only contexts and permissions",
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    workspace = make_workspace(tmp_path_factory.mktemp("manual"))
    (workspace / "examples").symlink_to(ROOT / "examples")
    with running(workspace) as started:
        yield started


@pytest.mark.parametrize("page", PRINTS)
def test_a_page_opens_with_commands_that_run(fleet, page):
    opening = re.match(r"# .+\n\n```sh\n([^`]+)```", (ROOT / f"docs/{page}.md").read_text())
    script = opening[1].replace("http://127.0.0.1:2020", fleet.urls()["orchestrator"])
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=fleet.settings.root,
        env=fleet.shell | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        input="y\n",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert PRINTS[page] in done.stdout
