"""No sum is given as exact while a price or a count is missing."""

import asyncio
import json
from contextlib import aclosing, suppress

import httpx
import pytest
from langchain.agents.middleware import ModelFallbackMiddleware, wrap_model_call

from bulkheads import Expert, Orchestrator, Result, Task
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.foreign.agent import ForeignAgent
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval
from bulkheads.models.meter import Meter
from bulkheads.settings import Settings
from bulkheads.testing import run_orchestrator
from bulkheads_tools.cli.ledger import usage_table
from bulkheads_tools.cli.terminal import out
from bulkheads_tools.cli.turns import show_bill
from bulkheads_tools.cli.waterfall import draw
from tests.fleets import eventually
from tests.stand_ins import till
from tests.unit.cost.test_cached_tokens import PRICES, Provider, metered, provider
from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.base import Raw
from tests.unit.models.servers.completions import Azure, OpenAI
from tests.unit.models.servers.gemini import Gemini
from tests.unit.models.servers.ollama import Ollama

IN_WORDS = {"expert": "tests", "instruction": "Hi"}


class Hanging(Provider):
    """A model that is sent its request, and never answers."""

    is_asked: bool = False

    async def _agenerate(self, *_, **__):
        self.is_asked = True
        await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("prices", "details", "money", "estimated"),
    [
        ({}, {"cache_read": 1_500, "cache_creation": 100}, None, False),
        (PRICES, {"cache_read": 1_500, "cache_creation": 0}, 0.0023, False),
        ({"price_input": 2, "price_output": 0}, {}, 0.004, False),
        ({"price_input": 2}, {}, 0.004, True),
        ({"price_output": 10}, {}, 0.001, True),
        ({"price_cached_input": 1}, {}, 0, True),
        ({"price_input": 2, "price_output": 10}, {"cache_read": 1_500}, 0.005, True),
        (PRICES, {"cache_creation": 1_000}, 0.0055, True),
        (PRICES, {"flex_cache_creation": 1_000, "flex": 2_000}, 0.0055, True),
        (PRICES, {"cache_creation": 0, "ephemeral_5m_input_tokens": 1_000}, 0.0055, True),
        (PRICES, {"cache_creation": 1_000, "ephemeral_1h_input_tokens": 1_000}, 0.007, True),
        (PRICES | {"price_cache_write": 3}, {"cache_creation": 1_000}, 0.006, False),
        (PRICES, {"audio": 100}, 0.005, True),
    ],
)
def test_tokens_that_have_no_price_make_an_estimate(prices, details, money, estimated):
    usage = metered(prices, **details)
    assert (usage.money, usage.estimated) == (pytest.approx(money), estimated)


@pytest.mark.parametrize("kind", [OpenAI, Azure, Anthropic, Gemini, Ollama])
@pytest.mark.parametrize("is_named", [True, False])
async def test_only_the_model_of_the_settings_has_exact_prices(kind, is_named):
    with kind() as server:
        server.script(Raw(400, server.error(400, "No.")), "Hi.")
        meter = Meter(Settings.only(model=server.model if is_named else "other", **PRICES), 3)
        chat = server.chat().with_config(callbacks=[meter])
        await asyncio.gather(chat.ainvoke("Hi"), return_exceptions=True)
        await chat.ainvoke("Hi")
    await asyncio.gather(chat.ainvoke("Hi"), return_exceptions=True)  # it is down now
    assert (meter.usage.model_calls, meter.usage.estimated) == (3, not is_named)


@pytest.mark.parametrize("prices", [PRICES, {}])
async def test_a_fallbacks_tokens_have_no_exact_price(prices):
    fallback = Orchestrator(middleware=[ModelFallbackMiddleware(provider())])
    with OpenAI() as server:
        server.script(Raw(401, server.error(401, "No.")))
        async with run_orchestrator(fallback, model=server.chat(), settings=prices) as chat:
            cost = (await chat.say("Hi"))["cost"]
    assert (cost["input_tokens"], cost["estimated"]) == (2_000, bool(prices))


async def test_a_model_that_middleware_chooses_from_the_start_has_no_exact_price(model):
    @wrap_model_call
    async def choose(request, handler):
        return await handler(request.override(model=provider()))

    choosing = Orchestrator(middleware=[choose])
    async with run_orchestrator(choosing, model=model, settings=PRICES) as chat:
        cost = (await chat.say("Hi"))["cost"]
    assert (cost["model_calls"], cost["estimated"]) == (1, True)


@pytest.mark.parametrize("prices", [PRICES, {}])
async def test_a_service_with_no_prices_makes_the_money_of_others_an_estimate(model, prices):
    model.script({"tasks": [IN_WORDS]}, "Hello.")
    async with run_orchestrator(Orchestrator(), till.expert, model=model, settings=prices) as chat:
        cost = (await chat.say("Hi"))["cost"]
        total = (await chat.chat(role="operator").request("GET", "/ledger/summary"))["total"]
    assert not any(each["estimated"] for each in cost["by_expert"].values())
    for each in (cost, total):
        assert (bool(each["money"]), each["estimated"]) == (bool(prices), bool(prices))
    with out.capture() as shown:
        out.print(usage_table("", {"all": total}))
    assert ("a price or a count of tokens is missing" in shown.get()) == bool(prices)


async def test_a_model_call_that_is_cut_off_has_an_unknown_cost():
    model, meter = Hanging(messages=iter([])), Meter(Settings.only(), 1)
    call = asyncio.create_task(model.ainvoke("Hi", {"callbacks": [meter]}))
    await eventually(lambda: model.is_asked)
    call.cancel()
    await asyncio.wait([call])
    assert (meter.usage.model_calls, meter.usage.estimated) == (1, True)


async def test_an_abandoned_task_has_an_unknown_cost_wherever_it_is_shown():
    model = Hanging(messages=iter([]))
    expert = Expert("tests", "Waits.", model=model)

    @expert.read(scope="any")
    async def look(call) -> str:
        """Look."""

    async with run_orchestrator(Orchestrator(), expert) as chat:
        asking = asyncio.create_task(chat.send(IN_WORDS))
        await eventually(lambda: model.is_asked)
        asking.cancel()
        with suppress(asyncio.CancelledError):
            await asking
        (turn,) = await eventually(lambda: chat.chat(role="operator").request("GET", "/ledger"))
    with out.capture() as shown:
        draw(turn)
        show_bill(turn | {"planner": None})
    assert (turn["cost"]["estimated"], shown.get().count("unknown")) == (True, 2)


class Failing(Connection):
    """An expert whose first try ends in this error."""

    def __init__(self, error):
        self.errors = [error]

    async def send_task(self, task, token, **_):
        if self.errors:
            raise self.errors.pop()
        return Result.of(task, "ok")


def client(home, manifest, connect=Connection.open):
    manifest = {"url": "http://tests.invalid", "roles": {"customer": ["any"]}} | manifest
    settings = Settings.only(home=home, manifests=json.dumps({"tests": manifest}))
    return ExpertClient("orchestrator", settings, connect)


@pytest.mark.parametrize(
    ("task", "error", "estimated"),
    [
        ({"instruction": "Hi"}, TimeoutError(), True),
        ({"instruction": "Hi"}, httpx.ReadError(""), True),
        ({"instruction": "Hi"}, httpx.ConnectError(""), False),
        ({"operation": "ask"}, httpx.ReadError(""), True),
        ({"operation": "run_tools"}, httpx.ReadError(""), True),
        ({"operation": "look"}, TimeoutError(), False),
    ],
)
async def test_a_lost_reply_hides_the_cost_of_a_task_that_may_use_a_model(
    tmp_path, task, error, estimated
):
    experts = client(tmp_path, {}, lambda *_: Failing(error))
    approval = Approval(key="k", digest="d", at=0) if "run_tools" in task.values() else None
    result = await experts.send(Task(expert="tests", **task), Principal("a", "customer"), approval)
    assert result.usage.estimated == estimated


async def test_a_foreign_agents_cost_is_unknown(tmp_path, monkeypatch):
    async def answer(_, request):
        return Result.of(request.task, "ok", "Sunny.")

    monkeypatch.setattr(ForeignAgent, "_work", answer)
    manifest = {"protocol": "langgraph", "graph": "agent", "description": "Forecasts."}
    async with aclosing(client(tmp_path, manifest)) as experts:
        result = await experts.send(Task(**IN_WORDS), Principal("ann", "customer"))
    assert (result.answer, result.usage.estimated) == ("Sunny.", True)
