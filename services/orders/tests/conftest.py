import json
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
def load(shop, tmp_path):
    """Import a table (text) or a JSON export into the sample shop."""

    async def load(content, replace=True, **options):
        is_table = isinstance(content, str)
        path = tmp_path / ("orders.csv" if is_table else "shop.json")
        path.write_text(content if is_table else json.dumps(content))
        return await shop.load(path, replace=replace, **options)

    return load


@pytest.fixture
def retail(pytestconfig):
    folder = Path(os.environ.get("RETAIL_DATA", pytestconfig.rootpath / "../shared/retail"))
    if not (folder / "db.json").exists():
        pytest.skip(f"τ²-bench's retail data is not in {folder}. Set RETAIL_DATA.")
    return folder
