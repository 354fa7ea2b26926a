import re
import shutil
from pathlib import Path

from sqlalchemy import text

import orders
from bulkheads import Expert
from bulkheads.testing import run_expert
from orders.expert import expert as stable
from tests.fleets import ROOT


async def test_the_stable_revision_runs_on_a_database_that_a_candidate_migrated(tmp_path):
    folder = shutil.copytree(Path(orders.__file__).with_name("migrations"), tmp_path / "newer")
    documented = re.search(r"```python\n(.*?)```", (ROOT / "docs/rollouts.md").read_text(), re.S)
    (folder / "0004_delivery_note.py").write_text(documented[1])
    candidate = Expert("orders", "Keeps a note for the courier.", migrations=folder)
    shared = {"database_url": f"sqlite:///{tmp_path}/orders.db"}

    async with run_expert(stable, **shared) as running, run_expert(candidate, **shared):
        order_ids = (await running.call("get_customer")).data["orders"]
    async with run_expert(stable, **shared) as restarted:
        cancelled = [
            await restarted.write("cancel_order", order_id=each, reason="no longer needed")
            for each in order_ids
        ]
        assert "ok" in [result.status for result in cancelled]
        async with restarted.database.read() as db:
            assert await db.scalar(text("SELECT version_num FROM alembic_version")) == "0004"
            assert await db.scalar(text("SELECT count(delivery_note) FROM orders")) == 0
