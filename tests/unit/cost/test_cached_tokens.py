"""Cached input, from the provider's count to the turn's cost, the ledger and the metrics."""

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from rich.console import Console

from bulkheads import Orchestrator, Usage
from bulkheads.admin.metrics import Metrics
from bulkheads.fleet.experts import ExpertClient
from bulkheads.models.meter import Meter
from bulkheads.orchestrator.conversation.events import Span
from bulkheads.settings import Settings
from bulkheads.testing import run_orchestrator
from bulkheads_tools.cli.ledger import usage_table
from tests.stand_ins import till

PRICES = {"price_input": 2, "price_cached_input": 0.2, "price_output": 10}


class Provider(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def provider(**details):
    counts = {"input_tokens": 2_000, "output_tokens": 100, "total_tokens": 2_100}
    reply = AIMessage('{"reply": "Hi."}', usage_metadata=counts | {"input_token_details": details})
    return Provider(messages=iter([reply]))


def metered(prices, **details):
    meter = Meter(Settings.only(**prices), budget=1)
    provider(**details).invoke("Hi", {"callbacks": [meter]})
    return meter.usage


@pytest.mark.parametrize(
    ("details", "cached"),
    [
        ({}, 0),
        ({"cache_read": 1_500, "cache_creation": 300}, 1_500),
        ({"flex_cache_read": 1_500, "flex": 500}, 1_500),
        ({"cache_read": 9_000}, 2_000),
    ],
)
def test_cached_tokens_are_a_part_of_the_input(details, cached):
    usage = metered({}, **details)
    assert (usage.input_tokens, usage.cached_tokens, usage.money) == (2_000, cached, None)


@pytest.mark.parametrize(("price", "money"), [(0.2, 0.0023), (0, 0.002), (None, 0.005)])
def test_cached_input_has_its_own_price_or_that_of_other_input(price, money):
    usage = metered(PRICES | {"price_cached_input": price}, cache_read=1_500)
    assert usage.money == pytest.approx(money)


async def test_the_ledger_sums_cached_tokens():
    model = provider(cache_read=1_500)
    async with run_orchestrator(Orchestrator(), till.expert, model=model, settings=PRICES) as chat:
        cost = (await chat.say("Hi"))["cost"]
        total = (await chat.chat(role="operator").request("GET", "/ledger/summary"))["total"]
    for each in (cost, total):
        assert (each["cached_tokens"], each["money"]) == (1_500, pytest.approx(0.0023))


def test_the_metrics_count_cached_tokens():
    metrics = Metrics(ExpertClient("orchestrator", Settings.only(manifests="{}")))
    span = {"expert": "orchestrator", "status": "ok", "started_at": 0, "ms": 1}
    metrics.observe(Span(kind="plan", usage=metered({}, cache_read=1_500), **span))
    assert b'cached_tokens_total{expert="orchestrator",revision=""} 1500.0' in metrics.scrape()


def test_cost_shows_cached_tokens():
    used = Usage(input_tokens=2_000, cached_tokens=1_500).model_dump() | {"turns": 1}
    with (console := Console(width=100)).capture() as shown:
        console.print(usage_table("expert", {"orders": used}))
    assert [line.split()[4] for line in shown.get().splitlines()[1:]] == ["1,500"]
