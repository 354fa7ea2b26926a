import pytest

from tests.failure.faults import make_faulty
from tests.failure.tills import till_workspace
from tests.fleets import running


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
