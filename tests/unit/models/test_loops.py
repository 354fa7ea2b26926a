"""The planner and an expert's agent, through each provider's real client."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from bulkheads import Orchestrator
from bulkheads.models.meter import Meter
from bulkheads.models.model import Model
from bulkheads.models.roles import tool_use
from bulkheads.settings import Settings
from bulkheads.testing import run_expert, run_orchestrator
from tests.fleets import reply, task
from tests.stand_ins import till
from tests.unit.models.servers.anthropic import Anthropic, ThinkingAnthropic
from tests.unit.models.servers.base import INPUT, OUTPUT, SIGNATURE, Says
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.completions import (
    AnthropicCompatible,
    Azure,
    DeepSeek,
    GeminiCompatible,
    Gemma,
    Mistral,
    OpenAI,
)
from tests.unit.models.servers.gemini import Gemini
from tests.unit.models.servers.ollama import Ollama
from tests.unit.models.servers.responses import Responses

NATIVE = [OpenAI, Responses, Azure, Anthropic, ThinkingAnthropic, Bedrock, Gemini, Ollama]
COMPATIBLE = [DeepSeek, GeminiCompatible, Mistral, Gemma]
IMAGE = {"type": "image", "base64": "cGljdHVyZQ==", "mime_type": "image/png"}


def on(*servers):
    return pytest.mark.parametrize("server", servers, indirect=True)


def visit(number, then):
    return {"tasks": [task("tests", "visit", number=number)], "then": then}


def plans(number, then):
    return Says(calls=[("plan", visit(number, then))])


async def ask(chat, messages):
    return await Model(chat).ask(Meter(Settings.only(), 5), "Help.", messages)


@on(*NATIVE, *COMPATIBLE)
async def test_an_agent_finishes_a_tool_loop(server, chat):
    both = Says("Looking.", [("visit", {"number": 1}), ("look", {})])
    server.script(both, Says(calls=[("visit", {"number": 2})]), "All is well.")
    async with run_expert(till.expert, model=chat) as expert:
        result = await expert.ask("Visit twice")
    assert (result.status, result.answer) == ("ok", "All is well.")
    last = json.dumps(server.requests[-1])
    assert all(each in last for each in ("Visit 1 at", "dollars", "Visit 2 at"))

    used = result.usage
    assert (used.input_tokens, used.output_tokens, used.estimated) == (3 * INPUT, 3 * OUTPUT, False)
    assert used.model_calls == len(server.requests)
    assert not server.refusals
    assert server.streams == (3 if getattr(chat, "streaming", True) else 0)
    if type(server) in (Responses, ThinkingAnthropic, Gemini):
        assert last.count(SIGNATURE) == 2


@on(*NATIVE, *COMPATIBLE)
async def test_the_planner_finishes_a_tool_loop_and_goes_on_in_later_turns(server, chat):
    server.script(plans(1, "plan"), "Once.", plans(2, "show"), "Welcome.")
    async with run_orchestrator(Orchestrator(), till.expert, model=chat) as user:
        outputs = [await user.say(text) for text in ("Visit", "Again", "Thanks")]
    assert list(map(reply, outputs)) == ["Once.", "Visit 2 at tests.", "Welcome."]
    last = json.dumps(server.requests[-1])
    assert all(each in last for each in ("Visit 1 at", "Once.", "Visit 2 at", "Thanks"))
    assert [each["cost"]["output_tokens"] for each in outputs] == [2 * OUTPUT, OUTPUT, OUTPUT]
    assert not server.refusals
    as_text = (ThinkingAnthropic, DeepSeek, GeminiCompatible, Gemma)
    assert ("You called" in last) == (type(server) in as_text)


@on(OpenAI, Responses, AnthropicCompatible, Anthropic)
@pytest.mark.parametrize("format", ["json_object", "json_schema"])
async def test_a_plan_as_json_is_asked_for_in_a_form_that_the_server_takes(server, chat, format):
    server.script(json.dumps(visit(1, "show")))
    settings = {"plan_format": format}
    async with run_orchestrator(Orchestrator(), till.expert, model=chat, settings=settings) as user:
        assert [reply(await user.say("Visit")) for _ in range(2)] == ["Visit 1 at tests."] * 2
    last = server.requests[-1]
    asked = last.get("response_format") or last.get("text", {}).get("format", {})
    assert asked.get("type") == (format if type(server) in (OpenAI, Responses) else None)
    assert not server.refusals


@on(*NATIVE, *COMPATIBLE)
async def test_any_order_of_roles_is_taken_with_its_content_blocks(server, chat):
    server.script("Seen.")
    messages = [
        *(AIMessage("Hello."), HumanMessage("One."), AIMessage("Wait.")),
        *(tool_use("plan", {}, "Two."), HumanMessage("Three.")),
        *(HumanMessage([{"type": "text", "text": "Four."}, IMAGE]), HumanMessage("Five.")),
    ]
    assert await ask(chat, messages) == "Seen."
    sent = json.dumps(server.requests[-1])
    parts = ("Hello.", "One.", "Wait.", "Two.", "Three.", "Four.", IMAGE["base64"], "Five.")
    assert all(each in sent for each in parts)


@on(Gemini)
async def test_gemini_is_asked_for_free_objects_as_json_text(server):
    written = {"expert": "tests", "operation": "visit", "arguments": '{"number": 7}'}
    plan = {"tasks": [written], "remember": '{"time_zone": "Asia/Tokyo"}'}
    server.script(Says(calls=[("plan", plan)]))
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        assert reply(await user.say("Visit")) == "Visit 7 at tests."
        await user.say("Again")
    assert "Asia/Tokyo" in json.dumps(server.requests[-1]["systemInstruction"])
    assert json.dumps(server.requests[0]["tools"]).count("A JSON object.") == 2
