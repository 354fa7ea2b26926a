"""What reaches a caller's `messages` stream, and when."""

import pytest
from langchain.agents.middleware import PIIMiddleware, after_model

from bulkheads import Orchestrator
from bulkheads.models.streaming import RETRACTION
from bulkheads.testing import ScriptedModel, run_orchestrator
from tests.fleets import is_planning, reply
from tests.unit.orchestrator.listening import Listener, earn_trust, slowly, words
from tests.unit.orchestrator.talk import add, look, plan, prompt, said
from tests.unit.orchestrator.wallet import CARD, wallet


@pytest.fixture(scope="module", autouse=True)
async def trusted(tills, model_server):
    await earn_trust(tills, model_server, "alpha", "beta")


async def test_the_planners_words_come_while_it_writes_and_are_billed(till, model):
    heard = Listener(till)
    model.script(model.writing(heard.awaited("Hello ", "there", ".")))
    output = await till.say("Hi")
    assert (heard, reply(output)) == (["Hello ", "there", ".", ""], "Hello there.")
    assert {key: output["cost"][key] for key in model.usage} == model.usage


async def test_no_model_is_asked_to_stream_for_a_caller_who_does_not(till, model):
    model.script(plan(words("alpha")), "Done.")
    assert reply(await till.say("Go")) == "Done."
    assert [each.get("stream", False) for each in model.requests] == [False, False]


async def test_an_agents_answer_follows_the_planners_words_and_comes_before_an_effect(till, model):
    heard = Listener(till)
    model.script(
        plan(words("alpha"), add(5, "beta"), reply="Sure."),
        model.tools(("visit", {})),
        model.writing(heard.awaited("I ", "went.")),
    )
    output = await till.say("Go, and add five")
    assert heard == ["Sure.\n\nI ", "went.", "\n\nWaiting for your approval: Add $5 at beta"]
    await till.decide("approve")
    assert "".join(heard) == reply(output) + "Added $5 at beta."


async def test_plans_lookups_and_words_before_a_tool_call_never_come(till, model, monkeypatch):
    monkeypatch.setattr("bulkheads.models.streaming.HOLD_SECONDS", 60)
    heard = Listener(till)
    model.script(
        model.writing(["Let me look."], then=look(words("alpha"))),
        "A private lookup.",
        plan(words("beta")),
        model.writing(["Let me check."], then=model.tools(("visit", {}))),
        "All is well.",
    )
    await till.say("Is all well?")
    assert heard == ["All ", "is ", "well.", ""]


@pytest.mark.parametrize(
    "pieces",
    [
        ["<think>A secret", "</think>\n\nHello", "."],
        ["[THINK]A secret", "[/THINK]Hello."],
        ["Hello.", "<think>A secret", " more</think>"],
        ['{"reply": ', '"Hello."}'],
        ['Sure: {"reply": ', '"Hello."}'],
    ],
)
async def test_reasoning_and_a_plan_in_json_never_come(till, model, pieces):
    heard = Listener(till)
    model.script(model.writing(slowly(*pieces)))
    assert reply(await till.say("Hi")) == "".join(heard) == "Hello."


async def test_the_words_after_an_opened_thought_come_while_they_are_written(till, model):
    heard = Listener(till)
    model.script(model.writing(heard.awaited("<think>A secret.</think>\n\nHello", ".")))
    await till.say("Hi")
    assert heard == ["Hello", ".", ""]


@pytest.mark.parametrize(
    "earlier",
    [
        [],
        [plan(reply="Hi.")],
        [{"reply": "Hi."}],
        [ScriptedModel.ended("Let me think", "length")],
        ["It ends with </think> and so on."],
        ["Hi.", "Hm.</think>Hi.", "Hi."],
    ],
    ids=["nothing", "a tool call", "JSON", "cut off", "a doubtful tag", "once a thought"],
)
async def test_a_model_that_may_think_with_no_opening_tag_is_not_streamed(model, earlier):
    model.script(*earlier, model.writing(slowly("A secret. ", "</think>Hello.")))
    async with run_orchestrator(Orchestrator(), wallet(), model=model) as chat:
        for _ in earlier:
            await chat.say("Hi")
        heard = Listener(chat)
        await chat.say("Hi")
    assert heard == ["Hello."]


@pytest.mark.parametrize("ends_in_question", [False, True])
async def test_a_trusted_models_first_hidden_thought_is_not_kept(model, ends_in_question):
    async with run_orchestrator(Orchestrator(), wallet(), model=model) as chat:
        await earn_trust(chat, model, "wallet")
        heard = Listener(chat)
        last = model.tools(("ask_user", {"question": "Who?"})) if ends_in_question else None
        model.script(
            model.writing(heard.awaited("A secret.", "</think>"), then=model.tools(("none", {}))),
            model.writing(slowly("Another.", "</think>Who?"), then=last),
        )
        assert reply(await chat.send(words("wallet"))) == "Who?"
    assert heard.text == f"A secret.{RETRACTION}Who?"


async def test_a_thought_that_fills_the_experts_cap_is_not_kept(model):
    manifests = {"wallet": {"limits": {"answer_chars": 100}}}
    async with run_orchestrator(Orchestrator(), wallet(), model=model, manifests=manifests) as chat:
        await earn_trust(chat, model, "wallet")
        heard = Listener(chat)
        model.script(model.writing(heard.awaited("A secret. " * 20, "</think>Hello.")))
        assert reply(await chat.send(words("wallet"))) == "Hello."


async def test_words_that_the_provider_then_filters_are_not_kept(till, model):
    heard = Listener(till)
    model.script(model.writing(heard.awaited("A secret"), then=model.ended("", "content_filter")))
    assert "secret" not in reply(await till.say("Hi"))
    assert heard[:2] == ["A secret", RETRACTION]


async def test_the_planners_streamed_preamble_stays_in_the_message(till, model):
    heard = Listener(till)
    model.script(
        model.writing(heard.awaited("Let me look."), then=look(words("alpha"))),
        "A private lookup.",
        "All is well.",
    )
    assert reply(await till.say("Well?")) == heard.text == "Let me look.\n\nAll is well."


@pytest.mark.parametrize(
    ("last", "told"),
    [
        ('{"visits": 1}', '{"visits": 1}'),
        (
            ScriptedModel.tools(("add", {"dollars": 5})),
            "Waiting for your approval: Add $5 at alpha",
        ),
    ],
)
async def test_an_agents_streamed_preamble_stays_in_the_message(till, model, last, told):
    heard = Listener(till)
    model.script(model.writing(heard.awaited("One moment."), then=model.tools(("visit", {}))), last)
    assert reply(await till.send(words("alpha"))) == heard.text == f"One moment.\n\n{told}"


async def test_a_second_try_follows_the_words_that_broke_off(till, model):
    heard = Listener(till)
    model.script(model.writing(heard.broken("You get $1")), "You get $129.")
    assert reply(await till.say("How much?")) == heard.text == "You get $1 …\n\nYou get $129."


async def test_a_repaired_plans_reply_follows_the_first_tries_words(till, model):
    heard = Listener(till)
    model.script(model.writing(heard.awaited("Wait."), then=plan(words("nobody"))), "I cannot.")
    assert reply(await till.say("Go")) == heard.text == "Wait.\n\nI cannot."


async def test_kept_words_of_a_sealed_expert_stay_from_the_planner(model):
    manifests = {"wallet": {"sealed": True}}
    async with run_orchestrator(Orchestrator(), wallet(), model=model, manifests=manifests) as chat:
        await earn_trust(chat, model, "wallet")
        model.script(model.tools(("ask_user", {"question": "Who?"})))
        await chat.send(words("wallet"))
        heard, back = Listener(chat), model.tools(("hand_back", {}))
        model.script(model.writing(heard.awaited("A secret."), then=back), "Hello.", "Bye.")
        kept = reply(await chat.say("Hi"))
        history = [{"role": "assistant", "content": kept}, {"role": "user", "content": "Thanks"}]
        assert reply(await chat.chat().say("", messages=history)) == "Bye."
    assert kept == "A secret.\n\nHello."
    assert "secret" not in prompt(model.requests[-1])


async def test_parallel_answers_do_not_interleave(till, model):
    def answer(request):
        name = request["messages"][-1]["content"]
        if is_planning(request):
            return plan(words("alpha", "A"), words("beta", "B"))
        return model.writing(slowly(f"{name}1 ", f"{name}2"))

    heard = Listener(till)
    model.script(answer)
    assert reply(await till.say("Both")) == "A1 A2\n\nB1 B2"
    assert heard == ["A1 ", "A2", "\n\nB1 B2"]


async def test_a_translated_answer_comes_and_its_original_does_not(till, model):
    heard = Listener(till)
    asked = plan(words("alpha"), language="German")
    model.script(asked, "Good.", model.writing(heard.awaited("Gut", "!")))
    assert reply(await till.say("Los")) == "".join(heard) == "Gut!"


async def test_a_stream_that_breaks_ends_in_an_honest_message(till, model, monkeypatch):
    monkeypatch.setattr("bulkheads.models.model._ATTEMPTS", 1)
    heard = Listener(till)
    model.script(plan(words("alpha")), model.writing(heard.broken("You get $")))
    output = await till.say("How much?")
    assert reply(output).startswith("You get $\n\nalpha could not finish because")
    assert heard.text == reply(output)


async def test_an_experts_stream_is_cut_at_its_cap_by_either_side(model):
    for side in (0, 1):
        async with run_orchestrator(Orchestrator(), wallet(), model=model) as chat:
            await earn_trust(chat, model, "wallet")
            model.script(model.writing(["word "] * 100))
            own = chat.experts["wallet"]._service.manifest
            [own, chat._service.parts.experts.manifests["wallet"]][side].limits.answer_chars = 100
            heard = Listener(chat)
            answer = reply(await chat.send(words("wallet")))
        assert ("".join(heard), heard[-1]) == (answer, " … [cut]")


@after_model
def hide_cards(state, runtime):
    last = state["messages"][-1]
    return {"messages": [last.model_copy(update={"content": last.text.replace(CARD, "hidden")})]}


@pytest.mark.parametrize(
    ("middleware", "checks_output"),
    [
        (hide_cards, True),
        (PIIMiddleware("credit_card", apply_to_output=True), True),
        (PIIMiddleware("credit_card"), False),
    ],
)
async def test_words_that_middleware_may_change_come_only_after_it(
    model, middleware, checks_output
):
    guard = [middleware]
    hub, expert = Orchestrator(middleware=guard), wallet(middleware=guard)
    async with run_orchestrator(hub, expert, model=model) as chat:
        await earn_trust(chat, model, "wallet")
        model.script(lambda _: model.writing(slowly(f"It is {CARD}")))
        heard = Listener(chat)
        await chat.say("Which card?")
        output = await chat.send(words("wallet"))
    assert "".join(heard) == "".join(said(output))
    assert (CARD in "".join(heard), len(heard) > 2) == (not checks_output,) * 2
