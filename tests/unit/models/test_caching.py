"""What all users share is marked as each provider wants it, before what is a user's own."""

import json

import pytest
from langchain.agents.middleware import TodoListMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware.prompt_caching import BedrockPromptCachingMiddleware

from bulkheads import Call, Expert, Orchestrator
from bulkheads.testing import run_expert, run_orchestrator
from tests.stand_ins import till
from tests.unit.models.servers.anthropic import Anthropic
from tests.unit.models.servers.bedrock import Bedrock
from tests.unit.models.servers.responses import Responses
from tests.unit.models.test_loops import on

MARKS = ("prompt_cache_breakpoint", "cache_control", "cachePoint")


def marked_parts(request):
    """The parts of the system prompt that end at a mark."""
    parts = [""]
    for block in request.get("system") or request["input"][0]["content"]:
        parts[-1] += block.get("text", "")
        parts += [""] * any(mark in block for mark in MARKS)
    return parts[:-1]


async def two_users(server, orchestrator, **settings):
    server.script("Hello.")
    options = {"model": server.chat(), "settings": settings}
    async with run_orchestrator(orchestrator, till.expert, **options) as fleet:
        for user, text in (("ann", "Count a visit"), ("bob", "Double the dollars")):
            chat = fleet.chat(user)
            await chat.request(
                "PATCH", f"/facts?user={user}", json={"preferences": f"Call me {user}."}
            )
            await chat.say(text)
    return [marked_parts(each) for each in server.requests]


@on(Responses, Anthropic, Bedrock)
async def test_a_users_facts_follow_the_first_mark(server):
    (shared, anns), (same, bobs) = await two_users(server, Orchestrator(instructions="Be kind."))
    assert (shared == same, "Be kind." in shared, "bounce(" in shared) == (True, True, True)
    assert ("Call me ann" in anns, "Call me bob" in bobs) == (True, True)
    last = server.requests[-1]
    if isinstance(server, Anthropic):
        assert last["cache_control"] == {"type": "ephemeral"}
    if isinstance(server, Bedrock):
        assert "cachePoint" in last["messages"][-1]["content"][-1]


@on(Responses, Anthropic, Bedrock)
async def test_a_shortlist_and_a_users_own_instructions_spoil_nothing_before_them(server):
    orchestrator = Orchestrator(instructions=lambda user, _: f"Greet {user}.")
    (shared, anns, _), (same, bobs, _) = await two_users(server, orchestrator, max_signatures=2)
    assert (shared == same, "You assist" in shared) == (True, True)
    assert all(each in anns for each in ("Greet ann.", "visit("))
    assert all(each in bobs for each in ("Greet bob.", "double!("))


@on(Responses, Anthropic, Bedrock)
async def test_an_agents_prompt_is_marked_before_the_date(server):
    server.script("Hello.")
    async with run_expert(till.expert, model=server.chat()) as expert:
        await expert.ask("Hi")
    shared, own = marked_parts(server.requests[0])
    assert (shared.startswith("Keeps dollars"), own.startswith("Today is")) == (True, True)


@pytest.mark.parametrize(
    ("server", "theirs"),
    [(Anthropic, AnthropicPromptCachingMiddleware), (Bedrock, BedrockPromptCachingMiddleware)],
    indirect=["server"],
)
async def test_the_lifetime_that_an_author_chose_is_on_every_mark(server, theirs):
    orchestrator = Orchestrator(instructions=lambda user, _: user, middleware=[theirs(ttl="1h")])
    (shared, _, _), (same, _, _) = await two_users(server, orchestrator)
    sent = json.dumps(server.requests[0])
    assert (shared == same, sent.count('"ttl": "1h"')) == (True, sum(map(sent.count, MARKS)))


@on(Anthropic)
async def test_with_an_authors_marks_there_are_still_no_more_than_four(server):
    server.script("Hello.")
    expert = Expert(
        "desk", "Helps.", middleware=[AnthropicPromptCachingMiddleware(), TodoListMiddleware()]
    )
    expert.read(scope="use")(hours)
    async with run_expert(expert, model=server.chat()) as desk:
        assert ((await desk.ask("Hi")).answer, server.refusals) == ("Hello.", [])


async def hours(call: Call) -> str:
    """Tell the opening hours."""
    return "Nine to five."


@on(Responses, Anthropic, Bedrock)
async def test_marks_can_be_turned_off(server, ask):
    server.script("Hello.")
    await ask(server.chat({"cache_marks": False}))
    assert not any(mark in json.dumps(server.requests[0]) for mark in MARKS)


@on(Responses)
async def test_an_older_model_of_openais_is_sent_none(server, ask):
    server.script("Hello.")
    server.model = "gpt-5.5"
    assert (await ask(server.chat())).answer == "Hello."
    assert "prompt_cache" not in json.dumps(server.requests[0])
