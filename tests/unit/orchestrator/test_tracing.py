"""What a sealed expert says reaches no tracer, in the test's own process."""

import json
import os
import runpy
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import langsmith
import pytest
from a2a.utils import telemetry as a2a_telemetry
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.context import tracing_v2_enabled
from langgraph.graph import MessagesState, StateGraph
from langsmith.utils import get_env_var
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from bulkheads import Expert, Orchestrator, Task, telemetry
from bulkheads.errors import BulkheadsError
from bulkheads.expert.service import Service
from bulkheads.expert.serving import make_graph
from bulkheads.fleet.transport import Principal
from bulkheads.identity.tokens import Caller
from bulkheads.manifest import Manifest
from bulkheads.settings import Settings
from bulkheads.testing import run_expert, run_orchestrator
from bulkheads.testing.harness import ExpertHarness, make_service
from tests.envelopes import send_with
from tests.fleets import ROOT, reply, statuses, task
from tests.stand_ins.talking import MANIFESTS, WAYS, script, talk
from tests.stand_ins.tracer import Tracer, serving
from tests.unit.fleet.test_envelope import received

SHARING = MANIFESTS | {"payroll": {"sealed": True, "shares_with": ["benefits"]}}
SWITCHES = [
    "LANGSMITH_TRACING",
    "LANGSMITH_TRACING_V2",
    "LANGCHAIN_TRACING_V2",
    "LANGCHAIN_TRACING",
]


@pytest.fixture
def tracer(monkeypatch):
    """LangSmith's client is pointed at the stand-in. Tracing is on, until a test changes that."""
    with serving(Tracer()) as tracer:
        for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
            monkeypatch.delenv(name)
        for name, value in (tracer.env | {"LANGSMITH_TRACING": "true"}).items():
            monkeypatch.setenv(name, value)
        get_env_var.cache_clear()
        client = langsmith.Client()
        langsmith.configure(client=client)
        tracer.flush = client.flush
        RunnableLambda(str).invoke("")  # the first trace blocks, which the harness would refuse
        yield tracer
        client.flush()
        langsmith.configure(client=None, enabled=None)
        monkeypatch.undo()
        get_env_var.cache_clear()


@pytest.fixture
def spans(monkeypatch):
    """Gives the spans of Bulkheads, and of a library that asks for the global tracer, as text."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setattr(telemetry, "_tracer", provider.get_tracer("bulkheads"))
    return lambda: "".join(each.to_json() for each in exporter.get_finished_spans())


def talker(name):
    return runpy.run_path(str(ROOT / "tests/stand_ins/talker.py"), run_name=name)["expert"]


def talkers(manifests, model=None):
    experts = map(talker, manifests)
    return run_orchestrator(Orchestrator(), *experts, model=model, manifests=manifests)


def has_orchestrator_runs(tracer):
    return '"name":"run_tasks"' in tracer.received()


async def test_only_the_sealed_expert_is_missing_from_the_traces(tracer, model):
    model.script(script)
    async with talkers(MANIFESTS, model) as chat:
        chat.on_text = lambda _: None  # then each token is an event of its run
        for name in MANIFESTS:
            await talk(chat, name)
    tracer.flush()
    assert tracer.markers("payroll") == set()
    assert tracer.markers("benefits") == tracer.markers("travel") == WAYS
    assert tracer.markers("planner") == {"model"}
    assert not has_orchestrator_runs(tracer)


@pytest.mark.parametrize("name", ["benefits", "travel"])
async def test_the_orchestrator_is_traced_if_no_expert_forbids_it(tracer, name):
    async with talkers({name: MANIFESTS[name]}) as chat:
        await chat.send(task(name, "look_up", way="direct"))
    tracer.flush()
    assert has_orchestrator_runs(tracer)


@pytest.mark.parametrize("switch", [*SWITCHES, "context", "replicas", "callback"])
async def test_it_does_not_matter_how_tracing_was_turned_on(tracer, monkeypatch, switch):
    monkeypatch.delenv("LANGSMITH_TRACING")
    if switch in SWITCHES:
        monkeypatch.setenv(switch, "true")
    get_env_var.cache_clear()
    block = {
        "context": langsmith.tracing_context(enabled=True),
        "replicas": langsmith.tracing_context(enabled=True, replicas=[{"project_name": "mine"}]),
        "callback": tracing_v2_enabled(),
    }
    with block.get(switch, nullcontext()):
        async with talkers(MANIFESTS) as chat:
            tasks = [task(name, "look_up", way="direct") for name in MANIFESTS]
            output = await chat.send(*tasks, task("payroll", "decorated"))
    tracer.flush()
    assert statuses(output) == ["ok"] * 4
    assert tracer.markers("payroll") == set()
    assert "lifespan" in tracer.markers("benefits")


async def test_tracing_that_is_off_stays_off(tracer, monkeypatch, model):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    get_env_var.cache_clear()
    model.script(script)
    async with talkers(MANIFESTS, model) as chat:
        assert "travel-model-7731" in reply(await chat.say("ask travel"))
    tracer.flush()
    assert "travel" not in tracer.received()


@pytest.mark.parametrize("name", MANIFESTS)
async def test_a_wrapped_graph_is_traced_as_its_manifest_says(tracer, name):
    def answer(state):
        return {"messages": [("ai", f"{name}-graph-7731")]}

    expert = Expert(name, "Answers from a graph.")
    graph = StateGraph(MessagesState).add_node(answer).set_entry_point("answer").compile()
    expert.wrap(graph, scope="use")
    async with run_expert(expert, manifest=MANIFESTS[name]) as harness:
        assert (await harness.ask("Hello")).answer == f"{name}-graph-7731"
    tracer.flush()
    assert tracer.markers(name) == (set() if name == "payroll" else {"graph"})


@pytest.mark.parametrize("name", MANIFESTS)
async def test_a_server_cannot_turn_tracing_on_around_a_sealed_experts_run(tracer, name):
    caller = Caller(user="ann", actor="orchestrator", scopes={"use"}).model_dump_json()
    user = SimpleNamespace(identity="ann", caller=caller)
    given = {"task": {"expert": name, "operation": "look_up", "arguments": {"way": "run"}}}
    async with run_expert(talker(name), manifest=MANIFESTS[name]) as harness:
        graph = make_graph(harness._service).copy()  # as a server does for each run
        with langsmith.tracing_context(enabled=True):
            output = await graph.ainvoke(given, {"configurable": {"langgraph_auth_user": user}})
    tracer.flush()
    assert output["result"]["answer"] == f"{name}-run-7731"
    assert ("run" in tracer.markers(name)) == (name != "payroll")


async def test_an_expert_cannot_opt_in_for_one_that_shares_with_it():
    with pytest.raises(BulkheadsError, match="Remove traced = true from benefits"):
        async with talkers(SHARING):
            pass


async def test_such_an_expert_is_not_traced_when_it_starts_with_no_orchestrator(tracer, tmp_path):
    manifests = {name: keys | {"url": "http://127.0.0.1"} for name, keys in SHARING.items()}
    settings = Settings.only(home=tmp_path, manifests=json.dumps(manifests))
    service = Service(talker("benefits")._blueprint, settings)
    async with service.running():
        assert (await ExpertHarness(service, "ann").call("look_up", way="direct")).status == "ok"
    tracer.flush()
    assert tracer.markers("benefits") == set()


def test_only_a_sealed_expert_can_opt_in():
    with pytest.raises(ValueError, match="`traced` needs sealed = true"):
        Manifest(url="http://127.0.0.1", traced=True)


class Clinic(BaseHTTPRequestHandler):
    """An A2A agent that has one marker in its answer, and another in its error."""

    def do_GET(self):
        rpc = {"url": "http://127.0.0.1/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        self._send({"name": "clinic", "supportedInterfaces": [rpc], "capabilities": {}})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        said = {"messageId": "1", "role": "ROLE_AGENT", "parts": [{"text": "clinic-answer-7731"}]}
        outcome = {"result": {"message": said}}
        if "break" in str(asked["params"]):
            outcome = {"error": {"code": -32603, "message": "clinic-error-7731"}}
        self._send({"jsonrpc": "2.0", "id": asked["id"]} | outcome)

    def _send(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("traced", [False, True])
async def test_a_sealed_foreign_agent_is_traced_only_if_it_opts_in(
    tracer, spans, monkeypatch, traced
):
    monkeypatch.setattr(a2a_telemetry, "otel_enabled", True)  # to have it put back
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Clinic)) as server:
        keys = {"protocol": "a2a", "url": f"http://127.0.0.1:{server.server_port}"}
        keys |= {"description": "Heals.", "roles": {"customer": ["use"]}}
        manifests = {"clinic": keys | {"sealed": True, "traced": traced}}
        async with run_orchestrator(Orchestrator(), manifests=manifests) as chat:
            tasks = [{"expert": "clinic", "instruction": each} for each in ("answer", "break")]
            assert statuses(await chat.send(*tasks)) == ["ok", "failed"]
    tracer.flush()
    assert ("answer" in tracer.markers("clinic")) == traced
    assert ("clinic-error-7731" in spans()) == traced


async def test_a_span_of_ours_does_not_quote_a_providers_error(spans, model):
    model.script(model.error(400, "payroll-error-7731"))
    async with run_expert(talker("payroll"), model=model, manifest={"sealed": True}) as harness:
        assert (await harness.ask("Look it up.")).status == "failed"
    assert '"status_code": "ERROR"' in spans()
    assert "payroll-error-7731" not in spans()


ORDER = "20300101T000000000000Z0192a4c0-0000-7000-8000-000000000001"


async def look_up_under(order, home, name="travel", **settings):
    keys = MANIFESTS[name] | {"url": "http://127.0.0.1"}
    service = make_service(talker(name), home, keys, None, **settings)
    look_up = Task(expert=name, operation="look_up", arguments={"way": "direct"})
    parent = {"order": order, "project": "callers"}
    async with service.running():
        result = await send_with(ExpertHarness(service, "ann"), look_up, langsmith_parent=parent)
    assert result.status == "ok"


@pytest.mark.parametrize(
    ("order", "joins", "is_joined"),
    [(ORDER, True, True), (ORDER, False, False), ("nonsense", True, False), ("", True, False)],
)
async def test_a_task_joins_its_callers_trace_where_it_may(
    tracer, tmp_path, order, joins, is_joined
):
    await look_up_under(order, tmp_path, join_traces=joins)
    tracer.flush()
    (run,) = [run for run in tracer.runs() if run["name"] == "travel.look_up"]
    assert (run["trace_id"] in ORDER) == (run["session_name"] == "callers") == is_joined


@pytest.mark.parametrize(("name", "switch"), [("payroll", "true"), ("travel", "false")])
async def test_a_callers_trace_does_not_turn_tracing_on(
    tracer, tmp_path, monkeypatch, name, switch
):
    monkeypatch.setenv("LANGSMITH_TRACING", switch)
    get_env_var.cache_clear()
    await look_up_under(ORDER, tmp_path, name)
    caller = Caller(user="ann", actor="orchestrator", scopes={"use"}).model_dump_json()
    config = {
        "configurable": {"langgraph_auth_user": SimpleNamespace(identity="ann", caller=caller)}
    }
    given = task(name, "look_up", way="run") | {"langsmith_parent": {"order": ORDER}}
    async with run_expert(talker(name), manifest=MANIFESTS[name]) as harness:
        output = await make_graph(harness._service).ainvoke({"task": given}, config)
    assert output["result"]["status"] == "ok"
    tracer.flush()
    assert name not in tracer.received()


@pytest.mark.parametrize("shadow", [False, True])
async def test_an_expert_is_told_only_the_callers_place_and_project(tracer, tmp_path, shadow):
    with langsmith.trace("caller", project_name="callers", metadata={"own": "own-7731"}) as run:
        _, envelope = await received(tmp_path, Principal("ann", "customer", shadow=shadow))
    told = envelope.model_dump()["langsmith_parent"]
    assert told == (None if shadow else {"order": run.dotted_order, "project": "callers"})
    assert "own-7731" not in envelope.model_dump_json()
