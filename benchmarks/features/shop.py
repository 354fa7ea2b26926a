"""The example shop as a real fleet, filled with made-up data of some size."""

import random
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.features import inputs
from benchmarks.features.interfaces import CALLER, ByAgUi, ByCommand, ByFleet, ByLangGraph, Json
from benchmarks.fleet import check_ok
from tests.fleets import Fleet, eventually, make_workspace, running, task

WAITING = 5
"""The usual number of requests in an approver's inbox."""
AG_UI, LANGGRAPH, FLEET, COMMAND = "`/ag-ui`", "LangGraph API", "`Fleet`", "command"

_FILES_MANIFEST = 'attachments = ["image/*"]\n[roles]\ncustomer = ["files:use"]\n'
_SCOPES = {
    "orders": ["orders:read", "orders:write"],
    "knowledge_base": ["knowledge_base:read"],
    "reports": ["reports:shop"],
    "files": ["files:use"],
}
_ENV = {
    "BULKHEADS_REQUESTS_PER_MINUTE": "1000000",
    "PYTHONDONTWRITEBYTECODE": "",  # or each command would compile its imports anew
}


def credit(order: inputs.Order) -> Json:
    """A write that staff must approve."""
    return task("orders", "goodwill_credit", order_id=order.id, dollars=35, reason="late")


class Shop:
    def __init__(self, fleet: Fleet, folder: Path, scale: int, seed: int) -> None:
        self.scale, self.chance, self._folder = scale, random.Random(f"{seed} {scale}"), folder
        self.ag_ui, self.langgraph = ByAgUi(fleet), ByLangGraph(fleet)
        self.command = ByCommand(fleet)
        self.interfaces = {
            AG_UI: self.ag_ui,
            LANGGRAPH: self.langgraph,
            FLEET: ByFleet(fleet),
            COMMAND: self.command,
        }
        orders, articles = self.new_path("orders.csv"), self.new_path("articles")
        self.orders = inputs.write_orders(orders, scale, self.chance)
        self.articles = inputs.write_articles(articles, scale, self.chance)
        self.command.load("orders", orders)
        self.command.load("knowledge_base", articles)
        self._untouched = list(self.orders)
        self.talker, self.thread = self.untouched_customer(), str(uuid.uuid4())

    def new_path(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder)) / name

    def any_customer(self) -> str:
        """They take turns, so that none is a busy user. None has pending work."""
        self._untouched.insert(0, self._untouched.pop())
        return self._untouched[0]

    def untouched_customer(self) -> str:
        """One whose orders no write has changed."""
        return self._untouched.pop()

    def new_staff(self) -> str:
        return inputs.made_name(self.chance)

    async def fill(self) -> None:
        """Fill the inbox and a conversation."""
        for _ in range(self.scale):
            self.ag_ui.sign_in(user := self.untouched_customer())
            credits = [credit(order) for order in self.orders[user][:WAITING]]
            results = await self.ag_ui.turn(str(uuid.uuid4()), tasks=credits)
            assert [each["status"] for each in results] == ["pending"] * WAITING, results
        # The last turn is a LangGraph run, which brings the thread up to date.
        ways = [self.ag_ui] * (inputs.TURNS * self.scale - 1) + [self.langgraph]
        for way, order in zip(ways, self.orders[self.talker], strict=True):
            way.sign_in(self.talker)
            read = task("orders", "get_order", order_id=order.id)
            check_ok({"results": await way.turn(self.thread, tasks=[read])})
        await self.catch_up()

    async def catch_up(self) -> None:
        """Wait for the work that follows an import: the search index, and reports' own copy."""
        await eventually(self._has_caught_up, 300)

    async def _has_caught_up(self) -> bool:
        experts, search = self.interfaces[FLEET], task("knowledge_base", "search", query="Returns")
        found = await experts.call(self.talker, "customer", search)
        sales = await experts.call(self.new_staff(), "staff", task("reports", "sales_summary"))
        is_indexed = found["status"] == "ok" and found["data"]["method"] == "meaning"
        return is_indexed and sales["status"] == "ok" and not sales["data"]["stale"]


@contextmanager
def running_shop(scale: int, seed: int, env: dict[str, str], runtime: str) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory(prefix="bulkheads-bench-") as name:
        files = {"files": Path(__file__).with_name("files_expert.py")}
        workspace = Path(name) / "workspace"
        make_workspace(workspace, experts=files, manifests={"files": _FILES_MANIFEST})
        for expert, scopes in _SCOPES.items():
            path = workspace / f"deploy/experts/{expert}.toml"
            before, _, callers = path.read_text().partition("[callers]\n")
            path.write_text(f"{before}\n[callers]\n{CALLER} = {scopes}\n{callers}")
        with running(workspace, env=_ENV | env, runtime=runtime, empty=True) as fleet:
            yield Shop(fleet, Path(name), scale, seed)
