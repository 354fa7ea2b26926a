"""What a model takes is declared. A refusal changes nothing, and names the setting that ends it."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI

from bulkheads import BulkheadsError, Expert, Orchestrator
from bulkheads.models.forms import formed
from bulkheads.models.model import Model
from bulkheads.models.providers import provider_name
from bulkheads.testing import run_expert, run_orchestrator
from tests.fleets import reply, task
from tests.stand_ins import till
from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.base import KEY, Raw, Says
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.completions import (
    AnthropicCompatible,
    Azure,
    DeepSeek,
    GeminiCompatible,
    Gemma,
    Mistral,
    OpenAI,
    Toolless,
)
from tests.unit.models.servers.gemini import Gemini
from tests.unit.models.servers.ollama import Ollama
from tests.unit.models.servers.responses import Responses
from tests.unit.models.test_loops import on, plans, visit

NOTHING = {"tool_calling": True}
"""A declaration that changes nothing."""


@on(DeepSeek, GeminiCompatible, Mistral, Gemma, Toolless, AnthropicCompatible)
async def test_following_the_log_leads_to_the_traits_that_a_server_needs(server, caplog):
    traits = {}
    is_json = isinstance(server, AnthropicCompatible)
    settings = {"plan_format": "json_object"} if is_json else {}
    for _ in range(len(server.traits) + 1):
        caplog.clear()
        server.script(*(json.dumps(visit(1, then)) for then in ("plan", "show")), "Welcome.")
        chat = server.chat(NOTHING | traits)
        async with run_orchestrator(
            Orchestrator(), till.expert, model=chat, settings=settings
        ) as u:
            said = [reply(await u.say(text)) for text in ("Visit", "Thanks")]
        for name in re.findall(r'Add "(\w+)": false to BULKHEADS_MODEL_TRAITS', caplog.text)[:1]:
            traits[name] = False
    assert (said[-1], traits) == ("Welcome.", server.traits)


@on(OpenAI)
@pytest.mark.parametrize("why", ["This model does not support tools", "System role not supported"])
async def test_one_refusal_changes_nothing_for_the_next_user(server, why):
    server.script(Raw(400, server.error(400, why)), "Hello.")
    async with run_orchestrator(Orchestrator(), till.expert, model=server.chat()) as user:
        assert "HTTP 400" in reply(await user.say("Hi"))
        assert reply(await user.chat().say("Hi")) == "Hello."
    first, second = server.requests
    assert (first == second, "tools" in second) == (True, True)


@on(Responses)
@pytest.mark.parametrize("is_in_code", [False, True])
async def test_a_model_that_has_tools_only_in_the_responses_api_goes_there(server, ask, is_in_code):
    server.script("Hello.")
    own = ChatOpenAI(model=server.model, **server.options())
    assert (await ask(own if is_in_code else server.chat())).answer == "Hello."
    assert [each["store"] for each in server.requests] == [False]


@on(Responses)
async def test_one_that_has_no_profile_is_told_the_option(server, ask, caplog):
    server.script("Hello.")
    chat = ChatOpenAI(model="a-gateways-name", **server.options())
    assert (await ask(chat)).status == "failed"
    assert ("use_responses_api" in caplog.text, "TRAITS" in caplog.text) == (True, False)


@on(OpenAI)
async def test_a_gateway_without_that_api_is_told_the_option_or_left_alone(server, ask, caplog):
    server.model, server.lacks = Responses.model, ("cache_marks",)
    server.script("Hello.")
    assert (await ask(server.chat(seed=1))).answer == "Hello."
    assert (await ask(server.chat(use_responses_api=False))).answer == "Hello."
    server.check = lambda *_: None
    server.script(Raw(404, server.error(404, "Not found.")))
    await ask(server.chat())
    assert '"use_responses_api": false' in caplog.text


@on(Azure)
async def test_so_is_a_version_of_azures_that_lacks_it(server, ask):
    server.script("Hello.")
    chat = server.chat(profile={"release_date": "2026-03-05", "reasoning_output": True})
    assert (await ask(chat)).answer == "Hello."


@on(DeepSeek)
async def test_reasoning_that_a_client_keeps_but_never_sends_back_does_not_count(server):
    call = {"name": "look", "args": {}, "id": "a"}
    thought = AIMessage("", tool_calls=[call], additional_kwargs={"reasoning_content": "Hm."})
    messages = [HumanMessage("Hi"), thought, ToolMessage("Seen.", tool_call_id="a")]
    request = formed(ModelRequest(model=server.chat(), messages=messages), "", None)
    assert [each.type for each in request.messages] == ["human", "human"]


@on(Bedrock)
def test_a_budget_for_thinking_is_seen_on_bedrock_too(server):
    fields = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    chats = server.chat(), server.chat(additional_model_request_fields=fields)
    assert [Model(each).traits.calls_without_reasoning for each in chats] == [True, False]


@on(Gemma)
async def test_a_fallback_model_has_traits_of_its_own(server):
    server.script(plans(1, "plan"), "Once.")
    with OpenAI() as first:
        first.script(Raw(400, first.error(400, "No.")))
        own = ChatOpenAI(
            base_url=server.url, api_key=KEY, metadata={"bulkheads_traits": server.traits}
        )
        orchestrator = Orchestrator(middleware=[ModelFallbackMiddleware(own)])
        async with run_orchestrator(orchestrator, till.expert, model=first.chat()) as user:
            assert reply(await user.say("Visit")) == "Once."
    assert first.requests[-1]["messages"][0]["role"] == "system"


@on(OpenAI)
@pytest.mark.parametrize("traits", [{"tools": False}, {"tool_calling": "no"}])
def test_a_wrong_trait_stops_the_start_and_the_right_ones_are_named(server, traits):
    with pytest.raises(BulkheadsError, match=f"{next(iter(traits))}.*The traits are tool_calling"):
        Model(server.chat(traits))


@on(Toolless)
@pytest.mark.parametrize("by", ["profile", "setting"])
async def test_a_model_with_no_tools_is_held_to_the_real_experts_and_operations(server, by):
    server.script(json.dumps(visit(1, "show")))
    profile = {"tool_calling": False}
    chat = ChatOpenAI(profile=profile, **server.options()) if by == "profile" else server.chat()
    async with run_orchestrator(Orchestrator(), till.expert, model=chat) as user:
        assert reply(await user.say("Visit")) == "Visit 1 at tests."
    (request,) = server.requests
    fits = Draft202012Validator(request["response_format"]["json_schema"]["schema"]).is_valid
    right = [task("tests", "add", dollars=3), {"expert": "tests", "instruction": "Look"}]
    wrong = [task("bank", "add"), task("tests", "pay"), task("tests", "refer", to="a")]
    wrong += [task("tests", "add", dollars="3"), task("tests", "add", cents=3)]
    assert [fits({"tasks": [each]}) for each in right + wrong] == [True] * 2 + [False] * 5
    assert (fits({"tasks": [], "reply": "Hi"}), fits({"reply": "Hi"})) == (True, False)
    assert fits({"tasks": right, "reply": "It is done."}) == (by == "profile")
    assert fits({"tasks": right, "remember": {}}) == (by == "profile")


@on(Ollama)
async def test_ollama_is_given_that_schema_too(server):
    server.script(json.dumps(visit(1, "show")))
    chat = server.chat({"tool_calling": False})
    async with run_orchestrator(Orchestrator(), till.expert, model=chat) as user:
        await user.say("Visit")
    assert '"enum": ["visit"]' in json.dumps(server.requests[0]["format"])


@on(OpenAI)
@pytest.mark.parametrize("most", [2, 20])
async def test_an_open_models_tool_lists_them_as_far_as_they_are_shown(server, most):
    server.script("Hello.")
    options = {"model": server.chat(), "settings": {"max_signatures": most}}
    async with run_orchestrator(Orchestrator(), till.expert, **options) as user:
        await user.say("Hi")
    plan = server.requests[0]["tools"][0]["function"]["parameters"]["properties"]
    fields = plan["tasks"]["items"]["properties"]
    assert fields["expert"]["enum"] == ["tests"]
    assert ("bounce" in fields["operation"].get("enum", ())) == (most == 20)


@on(Toolless)
async def test_its_expert_matches_words_offline_and_can_have_no_policy(server):
    server.script(Says("Never asked."))
    async with run_expert(till.expert, model=server.chat()) as expert:
        assert ((await expert.ask("Count a visit")).answer, server.requests) == (
            "Visit 0 at tests.",
            [],
        )
    with pytest.raises(BulkheadsError, match="needs a model that calls tools"):
        async with run_expert(Expert("desk", "Helps.", policy="Be kind."), model=server.chat()):
            pass


@pytest.mark.parametrize(
    ("server", "name"),
    [
        (OpenAI, "openai"),
        (Azure, "azure.ai.openai"),
        (Anthropic, "anthropic"),
        (Bedrock, "aws.bedrock"),
        (Gemini, "gcp.gemini"),
        (Ollama, "ollama"),
    ],
    indirect=["server"],
)
async def test_a_span_has_opentelemetrys_name_of_the_provider(server, ask, monkeypatch, name):
    from bulkheads import telemetry

    spans, model_span = [], telemetry.model_span
    monkeypatch.setattr(telemetry, "model_span", lambda *a: spans.append(a) or model_span(*a))
    server.script("Hello.")
    await ask(server.chat())
    ((provider, model),) = spans
    assert (provider, server.model.endswith(model.removeprefix("models/"))) == (name, True)


def test_an_authors_subclass_has_the_name_of_its_provider():
    class Mine(ChatOpenAI):
        pass

    assert provider_name(Mine(api_key=KEY)) == "openai"
