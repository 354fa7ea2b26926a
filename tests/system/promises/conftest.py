import pytest

from tests.fleets import running
from tests.system.promises.deeds import hats_workspace
from tests.system.promises.in_process import joined, open_shop


@pytest.fixture(scope="session")
async def opened_shop(tmp_path_factory):
    async with open_shop(tmp_path_factory.mktemp("in-process")) as shop:
        yield shop


@pytest.fixture
def hat_shop(opened_shop):
    """The orchestrator, `hats` and `caps`, in this process."""
    opened_shop.lose_replies, opened_shop.after_proposal = False, []
    with joined(opened_shop):
        yield opened_shop


@pytest.fixture
def user(request):
    return request.node.name


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, model_server):
    """The same as real servers, with `model` and the default limits. Tests mend what they break."""
    with running(hats_workspace(tmp_path_factory.mktemp("hats")), env=model_server.env) as fleet:
        yield fleet
