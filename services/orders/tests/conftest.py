import os
from pathlib import Path

import pytest

from bulkheads.testing import run_expert
from orders.expert import expert


@pytest.fixture
async def shop():
    """The sample shop, as its customer `demo`."""
    async with run_expert(expert) as harness:
        yield harness


@pytest.fixture
async def empty():
    async with run_expert(expert, sample=False) as harness:
        yield harness


@pytest.fixture
def retail(pytestconfig):
    folder = Path(os.environ.get("RETAIL_DATA", pytestconfig.rootpath / "../shared/retail"))
    if not (folder / "db.json").exists():
        pytest.skip(f"τ²-bench's retail data is not in {folder}. Set RETAIL_DATA.")
    return folder
