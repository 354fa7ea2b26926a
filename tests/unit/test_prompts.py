"""What a service records of its model calls, and what `trace --prompts` makes of it."""

import json
import uuid
from contextlib import asynccontextmanager

import pytest
from langchain_openai import ChatOpenAI
from typer.testing import CliRunner

from bulkheads import Call, Expert, Task, prompt_files
from bulkheads.errors import BulkheadsError
from bulkheads.models.recording import recording
from bulkheads.prompt_files import Message, ModelCall
from bulkheads.settings import Settings
from bulkheads.testing.harness import ExpertHarness, make_service
from bulkheads_tools.cli import app
from bulkheads_tools.cli.prompts import with_prompts
from tests.envelopes import send_with
from tests.fleets import Fleet, eventually, make_workspace

ASK = Task(expert="desk", instruction="Look it up.")
expert = Expert("desk", "Looks things up for a test.", prompt="Be brief.")


@expert.read(scope="use")
async def look(call: Call, what: str) -> str:
    """Look."""
    return f"Found {what}."


@asynccontextmanager
async def desk(home, model):
    service = make_service(expert, home, {"url": "http://127.0.0.1"}, model, record_prompts=True)
    async with service.running():
        yield ExpertHarness(service, "ann")


def client(model):
    headers = {"extra_headers": {"X-Key": "key-7731"}}
    return ChatOpenAI(model="own", base_url=model.url, api_key="key-7731", model_kwargs=headers)


def recorded(home, trace):
    return eventually(lambda: prompt_files.read(home, {trace}), 30)


def call(trace="a" * 32, content="Hello", service="desk"):
    sent = {"options": {}, "messages": [Message(role="user", content=content)]}
    return ModelCall(trace_id=trace, service=service, revision="1", started_at=0, model="m", **sent)


async def test_the_record_is_what_the_models_server_received_and_answered(tmp_path, model):
    model.script(model.error(500, "key-7731"), model.tools(("look", {"what": "it"})), "Here.")
    async with desk(tmp_path, model) as harness:
        await send_with(harness, ASK, trace_id=(trace := uuid.uuid4().hex))
    await eventually(lambda: len(prompt_files.read(tmp_path, {trace})) == 3, 30)
    failed, first, last = calls = prompt_files.read(tmp_path, {trace})
    for each, request in zip(calls, model.requests, strict=True):
        sent = [(message["role"], message["content"] or "") for message in request["messages"]]
        assert [(message.role, message.content) for message in each.messages] == sent
        assert each.options["tools"] == request["tools"]
    assert (failed.reply, failed.error) == (None, "The call failed: HTTP 500.")
    assert first.reply.tool_calls[0]["args"] == {"what": "it"}
    assert (last.reply.content, last.error) == ("Here.", None)


async def test_an_authors_own_call_is_recorded_without_its_keys(tmp_path, model):
    model.script("Hi.")
    with recording("desk", Settings.only(home=tmp_path, record_prompts=True), "a" * 32):
        await client(model).ainvoke("Hello")
    (found,) = await recorded(tmp_path, "a" * 32)
    assert (found.model, found.reply.content) == ("own", "Hi.")
    path = tmp_path / "run/desk/prompts.jsonl"
    assert "key-7731" not in path.read_text()
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("settings", [{}, {"record_prompts": True, "env": "production"}])
async def test_nothing_is_recorded_unasked_or_in_production(tmp_path, model, settings):
    model.script("Hi.", "Hi.")
    for trace, own in (("a" * 32, settings), ("b" * 32, {"record_prompts": True})):
        with recording("desk", Settings.only(home=tmp_path, **own), trace):
            await client(model).ainvoke("Hello")
    await recorded(tmp_path, "b" * 32)  # they are written in order
    assert prompt_files.read(tmp_path, {"a" * 32}) == []


def test_the_files_stay_small_and_keep_the_latest_calls(tmp_path):
    traces = [uuid.uuid4().hex for _ in range(30)]
    prompt_files.append(tmp_path, [call(trace, "word " * 200_000) for trace in traces])
    prompt_files.append(tmp_path, [call(content="word " * 3_000_000)])
    assert sum(path.stat().st_size for path in tmp_path.glob("run/desk/*")) <= 20 * 2**20
    kept = [each.trace_id for each in prompt_files.read(tmp_path, set(traces))]
    assert len(kept) >= 10
    assert kept == traces[-len(kept) :]
    assert "too large to record" in prompt_files.read(tmp_path, {"a" * 32})[0].error


def test_a_file_in_a_prompt_is_given_by_its_size_and_a_torn_line_is_passed_over(tmp_path):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "AbC+" * 1000}}
    prompt_files.append(tmp_path, [call(content=[image])])
    with (tmp_path / "run/desk/prompts.jsonl").open("a") as file:
        file.write('{"trace_id": "aaa')
    (found,) = prompt_files.read(tmp_path, {"a" * 32})
    assert "base64,[4000 characters of base64]" in json.dumps(found.messages[0].content)


@pytest.mark.parametrize(
    ("made", "why"),
    [
        ({"orders": 0}, "No model was called in this turn"),
        ({"orders": 2}, "2 of the model calls of orders are not on record. A service keeps only"),
        ({"orders": None}, "orders has recorded no model call, and did not say whether"),
        ({"billing": 1}, "billing are not on record. It does not run from this project."),
    ],
)
def test_it_says_why_there_is_nothing_to_show(tmp_path, made, why):
    fleet = Fleet(make_workspace(tmp_path, ["orders"]), runtime="dev")
    spans = [
        {"expert": name, "usage": {"model_calls": count or 0, "estimated": count is None}}
        for name, count in made.items()
    ]
    (turn,) = with_prompts(fleet, [{"trace": {"id": "a" * 32, "spans": spans}}])
    (note,) = turn["prompt_notes"]
    assert why in note


@pytest.mark.parametrize(
    ("env", "why"),
    [
        ({"BULKHEADS_ENV": "production"}, "never recorded in production"),
        ({"BULKHEADS_URL": "http://127.0.0.1:1"}, "BULKHEADS_URL names another fleet"),
    ],
)
def test_the_command_refuses_a_fleet_that_keeps_none_here(tmp_path, env, why):
    env = env | {"BULKHEADS_WORKSPACE": str(make_workspace(tmp_path, ()))}
    with pytest.raises(BulkheadsError, match=why):
        CliRunner().invoke(app, ["trace", "--prompts"], env=env, catch_exceptions=False)
