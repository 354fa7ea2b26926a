"""A turn that was refused or has failed gives its code, and the name of the limit."""

import asyncio
import base64
import re
from typing import get_args

import httpx
import pytest
from langchain.agents.middleware import before_model
from langchain_core.exceptions import ModelTimeoutError

from bulkheads import Call, Expert, Handoff, Orchestrator, Refused
from bulkheads.fleet.connection import Connection
from bulkheads.manifest import Limits, Manifest
from bulkheads.orchestrator.conversation.causes import LIMITS, Cause
from bulkheads.orchestrator.settings import OrchestratorSettings
from bulkheads.testing import run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import ROOT, task

SECRET = "a-private-wish"
PNG = base64.b64encode(b"\x89PNG" + b"x" * 500).decode()


def post():
    expert = Expert("post", "Does as it is told.")

    @expert.read(scope="post:use")
    async def do(call: Call, what: str) -> str:
        """Answer, refuse, crash, hand over or hang."""
        if what == "hang":
            await asyncio.Event().wait()
        errors = {"refuse": Refused(SECRET), "crash": KeyError(SECRET), "pass": Handoff("x", "y")}
        if what in errors:
            raise errors[what]
        return SECRET

    @expert.write(scope="post:use")
    async def send(call: Call, what: str = "") -> None:
        """Needs a second person."""
        await call.confirm(f"{SECRET} {what}", approver_role="staff")

    return expert


def do(what, **more):
    return task("post", "do", what=what, **more)


async def causes(chat):
    """Those of its latest turn, as (code, limit, expert)."""
    ledger = await chat.chat("olga", "operator").request("GET", f"/ledger?id={chat.thread}")
    assert SECRET not in str(ledger)
    return [tuple(each.values()) for each in ledger[-1]["causes"]]


@pytest.fixture(scope="module")
async def fleet():
    settings = {"max_tasks": 3, "max_message_chars": 100, "max_nesting": 2, "max_input_bytes": 10}
    settings |= {"max_attachment_bytes": 100, "max_conversation_turns": 4}
    settings |= {"max_waiting_per_user": 1}
    manifests = {"post": {"attachments": ["image/png"]}}
    async with run_orchestrator(
        Orchestrator(), post(), settings=settings, manifests=manifests
    ) as chat:
        yield chat


@BOTH_WAYS
@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([do(SECRET)] * 4, ("too_many_tasks", "BULKHEADS_MAX_TASKS", None)),
        ([do(SECRET * 9), do("x")], ("message_too_long", "BULKHEADS_MAX_MESSAGE_CHARS", None)),
        ([do([[[SECRET]]])], ("nested_too_deep", "BULKHEADS_MAX_NESTING", None)),
        (
            [do("x", id="a"), do("y", after=["a"])],
            ("inputs_too_large", "BULKHEADS_MAX_INPUT_BYTES", None),
        ),
        ([do("x", after=[SECRET]) | {"expert": SECRET}], ("bad_request", None, None)),
        ([{"expert": SECRET}], ("bad_request", None, None)),
        ([do("x") | {"attach": [SECRET]}], ("bad_request", None, None)),
        ([task("nobody", "do")], ("unknown_expert", None, None)),
        ([task("post", "do")], ("wrong_arguments", None, "post")),
        ([do("refuse", id="a"), do("x", after=["a"])], ("refused_by_expert", None, "post")),
        ([do("x"), do("crash")], ("expert_failed", None, "post")),
        ([do("pass")], ("handoff_not_allowed", "handoffs", "post")),
        ([do("x")], None),
    ],
)
async def test_typed_tasks_give_their_cause(fleet, tasks, cause):
    chat = fleet.chat()
    output = await chat.send(*tasks)
    assert await causes(chat) == ([cause] if cause else [])
    assert not any("cause" in span for span in output["trace"]["spans"])


@BOTH_WAYS
async def test_a_message_a_file_a_role_and_a_full_conversation_give_theirs(fleet):
    stranger = fleet.chat(role="stranger")
    await stranger.send(do("x"))
    assert await causes(stranger) == [("not_allowed", None, "post")]

    chat, found = fleet.chat(), []
    file = {"type": "file", "base64": PNG, "filename": f"{SECRET}.png"}
    files = [[file | {"mime_type": kind}] for kind in ("image/png", "image/gif")]
    for message in (SECRET * 9, *files, " ", "Hello"):
        await chat.say(message)
        found.append((await causes(chat))[0][:2])
    assert found == [
        ("message_too_long", "BULKHEADS_MAX_MESSAGE_CHARS"),
        ("attachment_too_large", "BULKHEADS_MAX_ATTACHMENT_BYTES"),
        ("attachment_not_taken", "attachments"),
        ("bad_request", None),
        ("conversation_too_long", "BULKHEADS_MAX_CONVERSATION_TURNS"),
    ]


@BOTH_WAYS
async def test_a_write_that_is_refused_after_its_approval_gives_its_cause(fleet):
    chat = fleet.chat()
    chat.user = chat.thread
    for what, found in [
        ("first", []),
        ("second", [("too_many_waiting", "BULKHEADS_MAX_WAITING_PER_USER", None)]),
    ]:
        await chat.send(task("post", "send", what=what))
        await chat.decide("approve")
        assert await causes(chat) == found


async def test_a_late_approval_names_its_limit():
    settings = {"approval_seconds": 1e-6}
    async with run_orchestrator(Orchestrator(), post(), settings=settings) as chat:
        await chat.send(task("post", "send"))
        await chat.decide("approve")
        assert await causes(chat) == [("approval_expired", "BULKHEADS_APPROVAL_SECONDS", None)]


@pytest.mark.parametrize(
    ("request_seconds", "expert_seconds", "cause"),
    [
        (180, 0.2, ("expert_timed_out", "limits.deadline_seconds", "post")),
        (0.2, 30, ("request_timed_out", "BULKHEADS_REQUEST_DEADLINE_SECONDS", "post")),
    ],
)
async def test_a_timeout_names_the_deadline_that_came_first(request_seconds, expert_seconds, cause):
    async with run_orchestrator(
        Orchestrator(),
        post(),
        settings={"request_deadline_seconds": request_seconds},
        manifests={"post": {"limits": {"deadline_seconds": expert_seconds}}},
    ) as chat:
        await chat.send(do("hang"))
        assert await causes(chat) == [cause]


async def test_a_full_expert_names_its_slots():
    limits = {"max_in_flight": 1, "max_queued": 0, "deadline_seconds": 1}
    manifests = {"post": {"limits": limits}}
    async with run_orchestrator(Orchestrator(), post(), manifests=manifests) as chat:
        await chat.send(do("hang"), do("hang"))
        assert ("expert_busy", "limits.max_in_flight", "post") in await causes(chat)


async def test_an_expert_that_is_down_and_then_its_open_breaker_give_theirs(monkeypatch):
    async def refuse(*_, **__):
        raise httpx.ConnectError("refused")

    manifests = {"post": {"limits": {"breaker_failures": 1, "breaker_reset_seconds": 3600}}}
    async with run_orchestrator(Orchestrator(), post(), manifests=manifests) as chat:
        await chat.send(do("x"))
        with monkeypatch.context() as patch:
            patch.setattr(Connection, "send_task", refuse)
            await chat.send(do("y"))
            assert await causes(chat) == [("expert_unavailable", None, "post")]
            await chat.send(do("z"))
            assert await causes(chat) == [("breaker_open", "limits.breaker_failures", "post")]


async def test_a_conversation_of_too_many_bytes_names_that_limit():
    settings = {"max_conversation_bytes": 100}
    async with run_orchestrator(Orchestrator(), post(), settings=settings) as chat:
        for _ in range(2):
            await chat.send(do("x"))
        limit = "BULKHEADS_MAX_CONVERSATION_BYTES"
        assert await causes(chat) == [("conversation_too_large", limit, None)]


async def test_a_request_that_has_used_its_model_calls_names_that_limit(model):
    model.script({"tasks": [do("x")], "then": "plan"})
    settings = {"max_model_calls": 1}
    async with run_orchestrator(Orchestrator(), post(), model=model, settings=settings) as chat:
        await chat.say("Hello")
        assert await causes(chat) == [("too_many_model_calls", "BULKHEADS_MAX_MODEL_CALLS", None)]


@before_model
def doorman(state, runtime):
    errors = {"refuse": Refused, "crash": KeyError, "wait": ModelTimeoutError}
    if error := errors.get(state["messages"][-1].text):
        raise error(SECRET)


@BOTH_WAYS
async def test_the_planner_gives_its_cause_and_a_refusal_that_it_gets_round_has_none(model):
    def looking(what):
        return {"tasks": [do(what)], "then": "plan"}

    cases = [
        ("Hello", [model.error(401)], "model_failed"),
        ("Hello", [model.error(400, "content_filter")] * 2, "model_declined"),
        ("Hello", [{"tasks": [task("nobody", "do")]}] * 2, "no_valid_plan"),
        ("Hello", [looking("a"), looking("a")], "loop"),
        ("Hello", [*map(looking, "abc")], "too_many_rounds"),
        ("refuse", [], "refused_by_middleware"),
        ("wait", [], "model_timed_out"),
        ("crash", [], "orchestrator_failed"),
        ("Hello", [{"tasks": [do("refuse")]}, {"tasks": [do("x")]}], None),
    ]
    orchestrator, settings = Orchestrator(middleware=[doorman]), {"max_rounds": 3}
    async with run_orchestrator(orchestrator, post(), model=model, settings=settings) as fleet:
        for message, script, code in cases:
            model.script(*script)
            await (chat := fleet.chat()).say(message)
            assert await causes(chat) == ([(code, LIMITS.get(code), None)] if code else [])


def test_each_limit_is_a_real_setting_and_the_manual_has_it_beside_its_code():
    real = {f"BULKHEADS_{name.upper()}" for name in OrchestratorSettings.model_fields}
    real |= {*Manifest.model_fields, *(f"limits.{name}" for name in Limits.model_fields)}
    assert set(LIMITS.values()) <= real
    manual = (ROOT / "docs/operations.md").read_text().partition("| code | limit |")[2]
    rows = re.findall(r"^\| `(\w+)` \| (?:`(\S+)` )?\|", manual.partition("\n\n")[0], re.MULTILINE)
    assert dict(rows) == {code: LIMITS.get(code, "") for code in get_args(Cause)}
