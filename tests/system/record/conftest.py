from pathlib import Path

import pytest

from bulkheads.testing import ScriptedModel
from tests.fleets import make_workspace, running
from tests.system.failure.tills import TILL
from tests.system.production.test_replicas import SHORT_LEASE
from tests.system.record.talk import planner

MANIFEST = """
attachments = ["image/*"]
[roles]
customer = ["till"]
[callers]
clerk = ["till"]
[limits]
deadline_seconds = 120
breaker_failures = 1000
"""


@pytest.fixture(scope="package")
def tills(tmp_path_factory):
    """The orchestrator and one till. A test that kills either starts it again."""
    folder = tmp_path_factory.mktemp("record")
    added = Path(__file__).with_name("desk.py").read_text().replace("from tests.", "# ")
    (folder / "alpha.py").write_text(TILL.read_text() + added)
    workspace = make_workspace(folder, (), {"alpha": folder / "alpha.py"}, {"alpha": MANIFEST})
    with ScriptedModel(planner) as model:
        own = model.env | SHORT_LEASE | {"BULKHEADS_BUSY_TASKS_PER_SECOND": "1000"}
        with running(workspace, extra={"orchestrator": own}) as fleet:
            fleet.model = model
            yield fleet


@pytest.fixture(scope="module")
def replicated(tills):
    if tills.runtime == "aegra":
        tills.up(["orchestrator"], replicas=2)
    yield
    if tills.runtime == "aegra":
        tills.stop(["orchestrator.2"])


@pytest.fixture
def replicas(tills, replicated):
    """Two addresses of the orchestrator. On Aegra, each is a replica of its own."""
    if tills.runtime == "dev":
        return [tills.urls()["orchestrator"]] * 2
    return [tills.processes()[name].own_url for name in ("orchestrator", "orchestrator.2")]
