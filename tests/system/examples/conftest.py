import pytest

from tests.fleets import ROOT
from tests.system.examples.serving import example_fleet, install_javascript


@pytest.fixture(scope="package")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, examples, model_server):
    with example_fleet(tmp_path_factory.mktemp("examples"), examples, model_server) as fleet:
        yield fleet


@pytest.fixture(scope="package")
def javascript(tmp_path_factory, examples):
    return install_javascript(tmp_path_factory.mktemp("javascript"), examples)
