"""The workload's experts as a real fleet, each service in its own process."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.workload import DESCRIPTIONS
from bulkheads.settings import ORCHESTRATOR
from tests.fleets import ROOT, Fleet, make_workspace, running

_MANIFEST = """
[roles]
few = ["first"]
many = ["first", "rest"]
timing = ["timing"]
"""
_ENV = {
    "PYTHONPATH": str(ROOT),
    "BULKHEADS_REQUESTS_PER_MINUTE": "1000000",
}


@contextmanager
def workload_fleet(env: dict[str, str] | None = None, **options: Any) -> Iterator[Fleet]:
    with tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as name:
        folder = Path(name)
        sources = {expert: folder / f"{expert}.py" for expert in DESCRIPTIONS}
        for expert, path in sources.items():
            path.write_text(
                f"from benchmarks.workload import make_expert\nexpert = make_expert({expert!r})\n"
            )
        manifests = dict.fromkeys(DESCRIPTIONS, _MANIFEST)
        workspace = make_workspace(folder / "workspace", (), sources, manifests)
        with running(workspace, env=_ENV | (env or {}), **options) as fleet:
            yield fleet


def checkpoints(fleet: Fleet) -> int:
    """How many all the `langgraph dev` servers hold now."""
    total = 0
    for path in fleet.home.glob("run/*/checkpoints.db"):
        with closing(sqlite3.connect(path)) as db:
            total += db.execute("SELECT count(*) FROM checkpoints").fetchone()[0]
    return total


async def streamed(client: Any, thread: str, **request: Any) -> dict[str, Any]:
    """A run through the LangGraph API. Returns its last values, with any `__interrupt__`."""
    values: dict[str, Any] = {}
    async for part in client.runs.stream(thread, ORCHESTRATOR, stream_mode="values", **request):
        if part.event == "error":
            raise AssertionError(f"A run failed: {part.data}")
        if part.event == "values":
            values = values | part.data if "__interrupt__" in part.data else part.data
    return values


def check_ok(output: dict[str, Any]) -> None:
    """A failure is quick and small, so it must never count as a turn."""
    if not output["results"] or any(each["status"] != "ok" for each in output["results"]):
        raise AssertionError(f"A turn did not succeed: {output['results'] or output}")
