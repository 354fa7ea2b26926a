"""An author's model, instructions and middleware, on every model call that the kit makes."""

import json

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    PIIMiddleware,
    before_model,
    wrap_model_call,
)
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt

from bulkheads import BulkheadsError, Orchestrator, Refused
from bulkheads.testing import ScriptedModel, run_expert, run_orchestrator
from tests.fleets import reply, statuses
from tests.unit.orchestrator.wallet import ASK, CARD, SHOW, wallet

HELLO = {"reply": "Hello."}


def system(request):
    first, *others = request["messages"]
    assert first["role"] == "system"
    assert "system" not in [each["role"] for each in others]
    return first["content"]


async def test_the_persona_reaches_the_planning_and_the_translating_call(model):
    model.script({"tasks": [SHOW], "language": "German"}, "Arr.")
    async with run_orchestrator(
        Orchestrator(instructions="Be a pirate."), wallet(), model=model
    ) as chat:
        assert reply(await chat.say("My card?")) == "Arr."
    assert ["Be a pirate." in system(each) for each in model.requests] == [True, True]


async def by_tier(user, facts):
    return f"{user} is {facts.get('tier')}."


@pytest.mark.parametrize(
    "instructions", [by_tier, lambda user, facts: f"{user} is {facts['tier']}."]
)
async def test_instructions_may_depend_on_the_user_and_their_facts(model, instructions):
    model.script(HELLO)
    async with run_orchestrator(
        Orchestrator(instructions=instructions), model=model, user="ann"
    ) as chat:
        operator = chat.chat("olga", "operator")
        await operator.request("PATCH", "/facts", params={"user": "ann"}, json={"tier": "gold"})
        await chat.say("Hi")
    assert "ann is gold." in system(model.requests[0])


async def test_no_card_number_reaches_the_model_from_any_part_of_a_prompt(model):
    guarded = {"middleware": [PIIMiddleware("credit_card")]}
    model.script(
        *({"tasks": [SHOW], "then": "plan"}, {"tasks": [ASK], "language": "German"}),
        *("The saved one.", "Übersetzt."),
    )
    fleet = run_orchestrator(
        Orchestrator(**guarded),
        wallet(**guarded),
        model=model,
        manifests={"wallet": {"facts": ["preferences"]}},
    )
    async with fleet as chat:
        wish = {"preferences": f"Pay with {CARD}"}
        await chat.request("PATCH", "/facts", params={"user": "demo"}, json=wish)
        assert CARD in reply(await chat.send(SHOW))
        assert reply(await chat.say(f"Is it {CARD}?")) == "Übersetzt."

    assert CARD not in json.dumps(model.requests)
    # Facts, an earlier result and the message; a result too; facts and memory; the request.
    assert [json.dumps(each).count("REDACTED") for each in model.requests] == [3, 4, 2, 1]
    assert [each["role"] for each in model.requests[0]["messages"]] == [
        "system",
        "user",
        "user",
    ]
    assert "Pay with" in system(model.requests[0])


async def test_a_blocked_message_is_named_and_does_not_block_the_next(model):
    blocking = {"middleware": [PIIMiddleware("credit_card", strategy="block")]}
    model.script(HELLO)
    async with run_orchestrator(Orchestrator(**blocking), wallet(**blocking), model=model) as chat:
        assert "personal data (credit_card)" in reply(await chat.say(f"It is {CARD}"))
        assert statuses(await chat.send(ASK | {"instruction": CARD})) == ["refused"]
        assert model.requests == []
        assert reply(await chat.say("Hi")) == "Hello."


async def test_a_fallback_model_takes_over_and_every_try_is_billed(model):
    model.script(lambda _: model.error(503, retry_after=0))
    with ScriptedModel(
        {"tasks": [ASK]}, model.error(500, retry_after=0), "The saved one."
    ) as spare:
        other = ChatOpenAI(model="spare", base_url=spare.url, api_key="unused", max_retries=0)
        falling = {"middleware": [ModelFallbackMiddleware(other)]}
        async with run_orchestrator(
            Orchestrator(**falling), wallet(**falling), model=model
        ) as chat:
            output = await chat.say("My card?")
    assert reply(output) == "The saved one."
    assert output["cost"]["model_calls"] == len(model.requests) + len(spare.requests) == 9
    assert output["cost"]["input_tokens"] == spare.usage["input_tokens"]


async def test_a_call_that_middleware_makes_itself_is_billed(model):
    @before_model
    async def moderate(state, runtime):
        await GenericFakeChatModel(messages=iter(["Fine."])).ainvoke(state["messages"])

    model.script(HELLO)
    async with run_orchestrator(Orchestrator(middleware=[moderate]), model=model) as chat:
        assert (await chat.say("Hi"))["cost"]["model_calls"] == 2


@before_model(can_jump_to=["end"])
def answers_itself(state, runtime):
    return {"messages": [AIMessage("Not here.")], "jump_to": "end"}


@before_model
def refuses(state, runtime):
    raise Refused("Not here.")


@before_model
def breaks(state, runtime):
    raise KeyError("secret")


@before_model
def interrupts(state, runtime):
    interrupt("May I?")


@pytest.mark.parametrize(
    ("middleware", "words", "status"),
    [
        (answers_itself, "Not here.", "ok"),
        (refuses, "Not here.", "refused"),
        (breaks, "ran into a problem.", "failed"),
        (interrupts, "ran into a problem.", "failed"),
    ],
)
async def test_middleware_that_stops_a_call_still_ends_in_a_reply(model, middleware, words, status):
    given = {"middleware": [middleware]}
    async with run_orchestrator(Orchestrator(**given), wallet(**given), model=model) as chat:
        planned, sent = await chat.say("Hi"), await chat.send(ASK)
    assert (reply(planned)[-len(words) :], reply(sent)[-len(words) :]) == (words, words)
    assert (statuses(sent), model.requests) == ([status], [])


async def test_middleware_that_stops_the_translating_call_hides_no_result(model):
    @wrap_model_call
    async def only_once(request, handler):
        return AIMessage("Not here.") if model.requests else await handler(request)

    model.script({"tasks": [SHOW], "language": "German"})
    async with run_orchestrator(
        Orchestrator(middleware=[only_once]), wallet(), model=model
    ) as chat:
        assert CARD in reply(await chat.say("My card?"))


class Strict(GenericFakeChatModel):
    def _generate(self, messages, stop=None, run_manager=None):  # it takes no OpenAI option
        return super()._generate(messages)


async def test_any_langchain_model_can_plan():
    own = Strict(messages=iter([json.dumps(HELLO)]))
    async with run_orchestrator(Orchestrator(model=own)) as chat:
        output = await chat.say("Hi")
    assert (reply(output), output["planner"], output["cost"]["estimated"]) == (
        "Hello.",
        "model",
        True,
    )


async def test_a_model_may_be_named_with_its_provider(model, monkeypatch):
    for name, value in model.env.items():
        monkeypatch.setenv(name, value)
    model.script("The saved one.")
    async with run_expert(wallet(model="openai:small:8b")) as expert:
        assert (await expert.ask("Which card?")).answer == "The saved one."
    assert model.requests[0]["model"] == "small:8b"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"model": "nobody:nothing"}, "Cannot use the model 'nobody:nothing'"),
        ({"middleware": [print]}, "must list LangChain middleware"),
        ({"middleware": [HumanInTheLoopMiddleware({"pay": True})]}, "call.confirm"),
        ({"instructions": ["Be kind."]}, "must be text"),
        ({"facts": {"size": int}}, "must be a pydantic model"),
    ],
)
def test_an_authors_mistake_is_named_at_start_up(given, words, tmp_path, monkeypatch):
    monkeypatch.setenv("BULKHEADS_WORKSPACE", str(tmp_path))
    with pytest.raises(BulkheadsError, match=words):
        Orchestrator(**{"model": Strict(messages=iter([]))} | given).compile()
