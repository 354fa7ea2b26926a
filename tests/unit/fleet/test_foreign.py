"""What needs no foreign server. tests/system/teams has the rest."""

import json
import time
from contextlib import aclosing

import httpx
import pytest
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk.client import LangGraphClient

from bulkheads import BulkheadsError, Expert, Orchestrator, Task
from bulkheads.contract.unknown import Finding, UnknownWrite
from bulkheads.fleet import wire
from bulkheads.fleet.connection import Connection
from bulkheads.fleet.experts import ExpertClient
from bulkheads.fleet.foreign.agent import ForeignRequest
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Approval
from bulkheads.manifest import Manifest
from bulkheads.settings import Settings
from bulkheads.testing import run_orchestrator
from bulkheads_tools.scaffold.deploy.secrets import write_secrets

AGENT = {"url": "http://127.0.0.1:1", "protocol": "a2a", "description": "Forecasts the weather."}
OPEN = {"roles": {"customer": ["any"]}}


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"description": " "}, "needs a `description`"),
        ({"protocol": "langgraph"}, "`graph` and"),
        ({"claims": ["email"]}, "`claims` does not go with"),
        ({"history": True}, "`history` does not go with"),
        ({"protocol": "bulkheads"}, "`description` does not go with"),
        ({"token_env": "sk-the-key-itself"}, "token_env"),
    ],
)
def test_a_manifest_that_promises_too_much_or_says_too_little_is_refused(keys, named):
    with pytest.raises(ValueError, match=named):
        Manifest(**AGENT | keys)


def test_a_missing_extra_stops_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(wire, "find_spec", lambda _: None)
    settings = Settings.only(home=tmp_path, manifests=json.dumps({"weather": AGENT}))
    with pytest.raises(BulkheadsError, match=r"bulkheads-core\[a2a\]"):
        ExpertClient("orchestrator", settings)


async def test_the_planner_is_told_of_it_while_it_is_down_and_it_has_a_breaker(model):
    manifests = {"weather": AGENT | OPEN | {"limits": {"breaker_failures": 1, "retries": 0}}}
    model.script("Hello.")
    async with run_orchestrator(Orchestrator(), model=model, manifests=manifests) as chat:
        await chat.say("Hi")
        await chat.send({"expert": "weather", "instruction": "Oslo"})
        operator = chat.chat("olga", "operator")
        (health,) = await operator.request("GET", "/fleet")
        assert (await chat.request("DELETE", "/memory?user=demo"))["unreachable"] == []
        with pytest.raises(BulkheadsError, match="no revisions"):
            await operator.request("POST", "/rollouts/weather", json={"url": "http://127.0.0.1:2"})
    assert "# weather: Forecasts the weather." in model.requests[0]["messages"][0]["content"]
    assert (health["health"], health["breaker"] != "closed") == ("down", True)


async def test_a_write_is_sent_twice_or_settled_only_where_a_record_is_kept(tmp_path):
    manifests = {"weather": AGENT | OPEN, "hats": {"url": "http://127.0.0.1:1"}}
    settings = Settings.only(home=tmp_path, manifests=json.dumps(manifests))
    who, approval = Principal("ann", "customer"), Approval(key="k", digest="d", at=0)
    write = UnknownWrite(expert="weather", user="ann", key="k", effect="Pay", approved_at=0)
    async with aclosing(ExpertClient("orchestrator", settings)) as experts:
        resends = [experts.can_resend(name) for name in ("hats", "weather", "gone")]
        settled = await experts.settle(Task(expert="weather", operation="pay"), who, approval)
        closed = [
            await experts.close_unknown(write, Finding(made=m, by="o")) for m in (True, False)
        ]
    assert resends == [True, False, False]
    assert (settled.status, settled.code) == ("unknown", "cannot_tell")
    assert [each.status for each in closed] == ["ok", "failed"]


async def test_its_card_is_known_though_its_breaker_is_open(tmp_path):
    roles = {"roles": {"customer": ["shop"], "staff": ["any"]}}
    manifests = {"weather": AGENT | roles | {"limits": {"breaker_failures": 1}}}
    settings = Settings.only(home=tmp_path, manifests=json.dumps(manifests))
    async with aclosing(ExpertClient("orchestrator", settings)) as experts:
        experts.link("weather").breaker.record("down", None, time.monotonic())
        (card,), unseen = await experts.cards("customer")
    scopes = {op.name: op.scope for op in card.operations}
    assert (scopes, unseen) == ({"ask": "shop", "run_tools": "shop"}, [])


def test_a_pause_opens_only_for_its_user_and_its_agent():
    def request(expert="weather", user="ann"):
        return ForeignRequest(Task(expert=expert, instruction="x"), user, "key")

    ticket = request().ticket(["7"])
    assert request().pause(ticket) == ["7"]
    assert request(user="bob").pause(ticket) is request("trips").pause(ticket) is None
    for wrong in (ticket.replace('"7"', '"8"'), "7", "{}", "é", None, 7):
        assert request().pause(wrong) is None


@pytest.mark.parametrize("status", [404, 200])
async def test_a_server_that_is_no_expert_is_named_in_the_log(tmp_path, caplog, status):
    def connect(*_):
        transport = httpx.MockTransport(lambda _: httpx.Response(status, text="<html>"))
        http = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
        return Connection(LangGraphClient(http))

    manifests = json.dumps({"x": {"url": "http://127.0.0.1:1"} | OPEN})
    experts = ExpertClient(
        "orchestrator", Settings.only(home=tmp_path, manifests=manifests), connect
    )
    assert await experts.cards("customer") == ([], ["x"])
    assert "no Bulkheads expert. For another kind of agent, set `protocol`" in caplog.text
    if status == 404:
        result = await experts.send(Task(expert="x", operation="a"), Principal("ann", "customer"))
        assert result.answer == "x is not set up correctly."


def test_wrapping_a_deployed_graph_points_to_the_manifest():
    with pytest.raises(BulkheadsError, match='protocol = "langgraph"'):
        Expert("trips", "Books journeys.").wrap(RemoteGraph("agent"), scope="use")


def test_its_credential_has_a_line_in_its_callers_secrets_and_it_has_no_file(tmp_path):
    (tmp_path / "deploy/experts").mkdir(parents=True)
    keys = "".join(f'{k} = "{v}"\n' for k, v in (AGENT | {"token_env": "WEATHER_KEY"}).items())
    (tmp_path / "deploy/experts/weather.toml").write_text(keys)
    write_secrets(tmp_path)
    own = tmp_path / "deploy/secrets/orchestrator.env"
    own.write_text(own.read_text().replace("\nWEATHER_KEY=", "\nWEATHER_KEY=filled"))
    write_secrets(tmp_path)
    assert [line for line in own.read_text().split() if line.startswith("WEA")] == [
        "WEATHER_KEY=filled"
    ]
    assert not own.with_name("weather.env").exists()
