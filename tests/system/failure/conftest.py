import pytest

from tests.fleets import make_workspace, running
from tests.system.failure.faults import make_faulty
from tests.system.failure.tills import till_workspace


@pytest.fixture(scope="session")
def tills(tmp_path_factory, model_server):
    """The orchestrator and three tills, with `model`. A test that kills one starts it again."""
    workspace = till_workspace(
        tmp_path_factory.mktemp("tills"),
        *("alpha", "beta", "gamma"),
        limits="deadline_seconds = 120\nbreaker_failures = 1000",
    )
    make_faulty(workspace, "gamma")
    with running(workspace, env=model_server.env) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def fragile_shop(tmp_path_factory):
    """The sample shop, to break and mend. Reports has a short deadline."""
    workspace = make_workspace(tmp_path_factory.mktemp("fragile"))
    reports = workspace / "deploy/experts/reports.toml"
    limits = "deadline_seconds = 2\nbreaker_reset_seconds = 6"
    reports.write_text(reports.read_text().replace("deadline_seconds = 15", limits))
    make_faulty(workspace, "reports")
    with running(workspace, env={"BULKHEADS_EMBEDDINGS": "none"}) as fleet:
        yield fleet
