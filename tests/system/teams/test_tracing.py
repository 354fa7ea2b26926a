"""What a sealed expert says reaches no tracer, and an open fleet's turn is one trace."""

import asyncio

import pytest
import tomlkit

from bulkheads_tools.local.process import free_ports
from tests.fleets import DEFAULTS, ROOT, Fleet, eventually, make_workspace, reply, task
from tests.forking import AFRESH
from tests.stand_ins.talking import MANIFESTS, WAYS, script, talk
from tests.stand_ins.tracer import OTLP, Tracer, serving

PARENT = "20260101T000000000000Z0192a4c0-0000-7000-8000-000000000001"
CALLERS_OWN_TRACING = {
    "langsmith_tracing": {"project_name": "mine"},
    "headers": {"langsmith-trace": PARENT, "baggage": "langsmith-project=mine"},
}


class TracedFleet(Fleet):
    def environment(self, *arguments, **options):
        env = super().environment(*arguments, **options)
        if DEFAULTS["runtime"] == "dev":  # it turns tracing on by itself, when it finds a key
            del env["LANGSMITH_TRACING"]
        return env


@pytest.fixture
def tracer():
    with serving(Tracer()) as tracer:
        yield tracer


@pytest.fixture
def traced_fleet(request, tmp_path, model_server, tracer):
    keys, extra = getattr(request, "param", (MANIFESTS, None))
    experts = dict.fromkeys(keys, ROOT / "tests/stand_ins/talker.py")
    roles = {"roles": {"customer": ["use"]}}
    manifests = {name: tomlkit.dumps(each | roles) for name, each in keys.items()}
    env = model_server.env | tracer.env | AFRESH | {"LANGSMITH_TRACING": "true"}
    env |= {"OTEL_TARGETS": "GENERIC", "OTEL_EXPORTER_OTLP_ENDPOINT": tracer.url + OTLP}
    env |= {"OTEL_BSP_SCHEDULE_DELAY": "100"}
    fleet = TracedFleet(make_workspace(tmp_path, (), experts, manifests), env, extra)
    try:
        fleet.up((), port=free_ports(len(fleet.services())))
        yield fleet
    finally:
        fleet.discard()


async def use_every_way_in(fleet, name):
    chat = fleet.chat(f"{name}-user", on_text=lambda *_: None)
    await talk(chat, name)
    edit = {"messages": [{"role": "assistant", "content": f"{name}-edit-7731"}]}
    await chat.client.threads.update_state(chat.thread, edit, as_node="answer")
    assert f"{name}-thread-7731" in reply(await chat.send(task(name, "threaded")))

    given = {"tasks": [task(name, "look_up", way="direct")]}
    for mode in ("values", "events"):
        parts = chat.client.runs.stream(
            chat.thread, "orchestrator", input=given, stream_mode=mode, **CALLERS_OWN_TRACING
        )
        assert f"{name}-direct-7731" in str([each async for each in parts])
        await eventually(lambda: is_idle(chat))


async def is_idle(chat):
    return (await chat.client.threads.get(chat.thread))["status"] == "idle"


async def test_a_sealed_experts_marker_is_in_nothing_that_a_tracer_receives(
    traced_fleet, tracer, model
):
    model.script(script)
    await asyncio.gather(*(use_every_way_in(traced_fleet, name) for name in MANIFESTS))

    # The others' markers show that the stand-in would have seen it.
    wanted = {"/runs": WAYS | {"thread"}}
    if DEFAULTS["runtime"] == "aegra":  # its own tracer follows LangChain, and not `traceable`
        wanted[OTLP] = {"direct", "error", "job", "effect", "tool", "model", "reply", "thread"}
    for path, ways in wanted.items():
        for name, each in {"benefits": ways, "travel": ways, "planner": {"model"}}.items():
            await eventually(lambda: tracer.markers(name, path) >= each, 30)  # noqa: B023

    await asyncio.to_thread(traced_fleet.stop)  # each process sends what it still holds
    assert tracer.markers("payroll") == set()


PROJECTS = {name: {"LANGSMITH_PROJECT": name} for name in ("orchestrator", "travel")}


@pytest.mark.parametrize("traced_fleet", [({"travel": {}}, PROJECTS)], indirect=True)
async def test_an_experts_runs_are_in_the_trace_of_the_orchestrators(traced_fleet, tracer, model):
    model.script(script)
    chat = traced_fleet.chat()
    await chat.send(task("travel", "look_up", way="direct"))
    await chat.send(task("travel", "change"))
    await chat.decide("approve")
    await chat.say("ask travel")
    await asyncio.to_thread(traced_fleet.stop)  # each process sends what it still holds

    runs = {run["id"]: run for run in tracer.runs()}

    def path(run):
        above = path(runs[run["parent_run_id"]]) if run.get("parent_run_id") else []
        return [*above, run["name"]]

    at_expert = [run for run in runs.values() if any("travel" in name for name in path(run))]
    assert {runs[run["trace_id"]]["name"] for run in at_expert} == {"orchestrator"}
    assert {run["session_name"] for run in at_expert} == {"orchestrator"}
    ends = {(path(run)[1], *path(run)[-2:]) for run in at_expert}
    assert ends >= {
        ("run_tasks", "travel.look_up", "marker"),
        ("run_tasks", "travel.change", "marker"),
        ("approve", "travel.change", "marker"),
        ("run_tasks", "look_up", "marker"),
    }
    assert "ChatOpenAI" in {run["name"] for run in at_expert}
