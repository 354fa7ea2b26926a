"""What a sealed expert says reaches no tracer, from any server of its fleet."""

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
def traced_fleet(tmp_path, model_server, tracer):
    experts = dict.fromkeys(MANIFESTS, ROOT / "tests/stand_ins/talker.py")
    roles = {"roles": {"customer": ["use"]}}
    manifests = {name: tomlkit.dumps(keys | roles) for name, keys in MANIFESTS.items()}
    env = model_server.env | tracer.env | AFRESH | {"LANGSMITH_TRACING": "true"}
    env |= {"OTEL_TARGETS": "GENERIC", "OTEL_EXPORTER_OTLP_ENDPOINT": tracer.url + OTLP}
    env |= {"OTEL_BSP_SCHEDULE_DELAY": "100"}
    fleet = TracedFleet(make_workspace(tmp_path, (), experts, manifests), env)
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
