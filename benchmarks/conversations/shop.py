"""The shop's real orchestrator and experts in this process, on the retail data."""

import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import date
from typing import Any

from langchain_core.language_models import BaseChatModel

from benchmarks.conversations.cases import Case, Json
from benchmarks.conversations.chats import ShopTools
from benchmarks.peers import Team
from bulkheads.contract import Card
from bulkheads.testing import ScriptedModel, run_orchestrator
from bulkheads.testing.harness import ExpertHarness
from bulkheads.testing.orchestrator import OrchestratorHarness
from knowledge_base.expert import expert as knowledge_base
from orchestrator.graph import orchestrator
from orders.expert import expert as orders
from reports.expert import expert as reports
from tests.fleets import ROOT


@asynccontextmanager
async def run_shop(
    model: ScriptedModel | BaseChatModel, **settings: Any
) -> AsyncIterator[OrchestratorHarness]:
    experts = (knowledge_base, orders, reports)
    manifests = {
        each.name: tomllib.loads((ROOT / f"deploy/experts/{each.name}.toml").read_text())
        for each in experts
    }
    async with run_orchestrator(
        orchestrator, *experts, model=model, sample=False, manifests=manifests, settings=settings
    ) as shop:
        yield shop


async def team_of(shop: OrchestratorHarness, model_url: str) -> Team:
    """For the peers: the cards, the experts and the instructions that our orchestrator has."""
    cards = [Card.model_validate(each) for each in await shop.request("GET", "/cards")]
    instructions = f"{orchestrator._blueprint.instructions}\nToday is {date.today()}."
    return Team(model_url, cards, ShopTools(shop.experts), instructions)


def records_of(case: Case) -> Json:
    """The catalogue, and the one customer with their orders, as the importer reads them."""
    own = {id: each for id, each in case.shop["orders"].items() if each["user_id"] == case.customer}
    return {"products": case.shop["products"], "users": {case.customer: case.user}, "orders": own}


async def state(expert: ExpertHarness, case: Case) -> Json:
    """What the customer has now, in the form of the case's `after`."""
    customer = (await expert.call("get_customer")).data
    methods = customer["payment_methods"]
    found = {}
    for order_id, fields in case.after["orders"].items():
        order = (await expert.call("get_order", order_id=order_id)).data
        order |= order["address"] | {"item_ids": sorted(i["item_id"] for i in order["items"])}
        found[order_id] = {name: order.get(name) for name in fields}
    return {
        "default_address1": customer["address"]["address1"],
        "default_zip": customer["address"]["zip"],
        "gift_cards": {id: each["balance"] for id, each in methods.items() if "balance" in each},
        "orders": found,
    }
