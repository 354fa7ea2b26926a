import runpy
import tomllib
import uuid

import pytest

from bulkheads import Orchestrator
from bulkheads.testing import run_orchestrator
from knowledge_base.expert import expert as knowledge_base
from orders.expert import expert as orders
from reports.expert import expert as reports
from tests.fleets import ROOT, SHOP


def shop_with(model):
    """The sample shop under its own manifests."""
    files = {name: ROOT / f"deploy/experts/{name}.toml" for name in SHOP}
    manifests = {name: tomllib.loads(file.read_text()) for name, file in files.items()}
    experts = (reports, orders, knowledge_base)
    return run_orchestrator(Orchestrator(), *experts, model=model, manifests=manifests)


@pytest.fixture(scope="module")
async def shop():
    async with shop_with(None) as fleet:
        yield fleet


@pytest.fixture(scope="module")
async def scripted_shop(model_server):
    async with shop_with(model_server) as fleet:
        yield fleet


@pytest.fixture
async def fresh_shop(model_server):
    """For a test that uses up one of the sample's orders."""
    async with shop_with(model_server) as fleet:
        yield fleet


def till_fleet(model, **options):
    till, names = str(ROOT / "tests/stand_ins/till.py"), ("alpha", "beta", "gamma")
    experts = [runpy.run_path(till, run_name=name)["expert"] for name in names]
    manifests = {name: {"handoffs": ["alpha", "beta"]} for name in names}
    return run_orchestrator(Orchestrator(), *experts, model=model, manifests=manifests, **options)


@pytest.fixture(scope="module")
async def tills(model_server):
    async with till_fleet(model_server) as fleet:
        yield fleet


@pytest.fixture
def till(tills):
    """A new user's thread."""
    return tills.chat(uuid.uuid4().hex)
