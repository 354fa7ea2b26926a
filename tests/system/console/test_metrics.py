"""What Prometheus scrapes."""

from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bulkheads.admin.metrics import Metrics
from bulkheads.fleet.experts import ExpertClient
from bulkheads.orchestrator.conversation.events import Span
from bulkheads.settings import Settings
from tests.fleets import statuses, task
from tests.system.console.pages import get


def scrape(fleet):
    """Each sample's value, by its name and then its labels' values in their names' order."""
    families = text_string_to_metric_families(get(fleet, "/fleet/metrics", "monitor").text)
    samples = [sample for family in families for sample in family.samples]
    return Counter({(s.name, *dict(sorted(s.labels.items())).values()): s.value for s in samples})


async def test_calls_are_counted_by_expert_revision_and_status_with_no_users_word(fleet, model):
    model.script("Thirty days.")
    before = scrape(fleet)
    output = await fleet.chat().send(
        task("orders", "list_orders"),
        task("orders", "get_customer"),
        task("orders", "private_words"),
        task("private_words", "list_orders"),
        {"expert": "knowledge_base", "instruction": "private_words"},
    )
    assert statuses(output) == ["ok", "ok", "refused", "refused", "ok"]
    orders, articles = (output["results"][n]["revision"] for n in (0, -1))
    after = scrape(fleet)
    grown = after - before
    assert grown["bulkheads_calls_total", "orders", orders, "ok"] == 2
    assert grown["bulkheads_calls_total", "orders", orders, "refused"] == 1
    assert grown["bulkheads_call_seconds_count", "orders", orders, "ok"] == 2
    assert grown["bulkheads_model_calls_total", "knowledge_base", articles] == 1
    tokens = grown["bulkheads_tokens_total", "input", "knowledge_base", articles]
    assert tokens == model.usage["input_tokens"]
    assert not {"private_words", "demo"} & {label for sample in after for label in sample}


@pytest.mark.parametrize("path", ["/fleet/metrics", "/fleet/cards/orders"])
def test_only_a_monitor_or_an_operator_may_read_it(fleet, path):
    roles = (None, "customer", "monitor", "operator")
    assert [get(fleet, path, role).status_code for role in roles] == [401, 403, 200, 200]


def test_ever_new_revisions_do_not_make_ever_more_series():
    metrics = Metrics(ExpertClient("orchestrator", Settings.only(manifests="{}")))
    for n in range(500):
        span = {"expert": "orchestrator", "status": "ok", "started_at": 0, "ms": 1}
        metrics.observe(Span(kind="plan", revision=f"r{n}", **span))
    lines = metrics.scrape().decode().splitlines()
    counted = [line for line in lines if line.startswith("bulkheads_calls_total")]
    assert len(counted) == 51
    assert counted[-1].endswith('revision="other",status="ok"} 450.0')
