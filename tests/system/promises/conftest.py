import pytest

from tests.fleets import running
from tests.system.promises.deeds import hats_workspace


@pytest.fixture
def user(request):
    return request.node.name


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, model_server):
    """`hats` and `caps` as real servers, with `model`. Tests mend what they break."""
    with running(hats_workspace(tmp_path_factory.mktemp("hats")), env=model_server.env) as fleet:
        yield fleet
