import pytest

from tests.fleets import running
from tests.stand_ins.office_users import office_workspace


@pytest.fixture(scope="package")
def fleet(tmp_path_factory):
    """The orchestrator and `office` as real servers. A test that kills one starts it again."""
    with running(office_workspace(tmp_path_factory.mktemp("office"))) as fleet:
        yield fleet
