"""A shop of this folder's own, which its tests may restart and kill."""

import shutil
from pathlib import Path

import httpx
import pytest

from tests.fleets import SHOP, make_workspace, running


@pytest.fixture(scope="session")
def watched(tmp_path_factory, model_server):
    """The scripted shop with `tap.py` in each service. The knowledge base returns its steps."""
    workspace = make_workspace(tmp_path_factory.mktemp("watched"))
    for name in ("orchestrator", *SHOP):
        source = workspace / "services" / name / "src"
        shutil.copy(Path(__file__).with_name("tap.py"), source)
        served = source / name / "graph.py"
        served.write_text(f"{served.read_text()}\nimport tap\ntap.install(app)\n")
    manifest = workspace / "deploy/experts/knowledge_base.toml"
    manifest.write_text(f"return_steps = true\n{manifest.read_text()}")
    with running(workspace, env=model_server.env | {"BULKHEADS_EMBEDDINGS": "none"}) as fleet:
        yield fleet


@pytest.fixture
async def http():
    async with httpx.AsyncClient(timeout=120) as client:
        yield client
