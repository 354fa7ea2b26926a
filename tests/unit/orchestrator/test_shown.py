"""What the user is shown of a turn, and when."""

from bulkheads import NeedsInput, Orchestrator, Refused
from bulkheads.fleet.cards import Cards
from bulkheads.testing import run_orchestrator
from tests.both_ways import BOTH_WAYS
from tests.fleets import pending, reply, statuses, task
from tests.unit.orchestrator.talk import add, dollars, look, plan, prompt, said
from tests.unit.orchestrator.wallet import SHOW, wallet

pytestmark = BOTH_WAYS

VISIT = task("alpha", "visit")


async def test_a_refund_shows_its_effect_and_then_its_outcome_and_no_lookup(fresh_shop, model):
    order = {"order_id": "#W1000002"}
    back = {"item_ids": ["2000000201"], "payment_method_id": "credit_card_1000002"}
    model.script(
        look(task("orders", "list_orders"), reply="Let me look."),
        look(task("orders", "get_order", **order)),
        plan(task("orders", "return_items", **order, **back), reply="Sorry about that."),
    )
    chat = fresh_shop.chat()
    paused = await chat.say("My headphones arrived damaged, I want a refund")
    effect = pending(paused)[0]["description"]
    assert "$129.00" in effect
    assert said(paused) == [f"Sorry about that.\n\nWaiting for your approval: {effect}"]
    done = await chat.decide("approve")
    assert said(done) == [*said(paused), done["results"][-1]["answer"]]
    assert statuses(done) == ["ok", "ok", "ok"]


async def test_an_answer_comes_before_the_approval_and_once(till, model):
    model.script(plan(add(5), VISIT, reply="It is cheaper."))
    await till.say("Is it cheaper? Add five")
    assert said(await till.decide("approve")) == [
        "It is cheaper.\n\nVisit 0 at alpha.\n\nWaiting for your approval: Add $5 at alpha",
        "Added $5 at alpha.",
    ]
    assert len(model.requests) == 1


async def test_the_user_hears_that_the_rest_is_to_come(till, model):
    model.script(look(add(5)), plan(VISIT))
    assert "go on with the rest" in reply(await till.say("Add five, and then visit"))
    assert reply(await till.decide("approve")) == "Added $5 at alpha.\n\nVisit 0 at alpha."

    waiting = await till.send(add(1, id="a"), task("beta", "visit", after=["a"]))
    assert "go on with the rest" in reply(waiting)


async def test_a_wrong_decision_adds_no_message_and_an_edit_shows_its_new_effect(till):
    await till.send(add(5))
    assert len(said(await till.decide("approve", "approve"))) == 1
    edited = await till.decide({"type": "revise", "edited_action": {"args": {"dollars": 6}}})
    assert said(edited)[1:] == ["Waiting for your approval: Add $6 at alpha"]


async def test_a_lookup_that_turns_out_to_be_the_answer_is_shown_without_running_again(till, model):
    for second in (plan(VISIT), plan()):
        model.script(look(VISIT), second)
        output = await till.chat().say("Visit")
        assert (reply(output), statuses(output)) == ("Visit 0 at alpha.", ["ok"])


async def test_a_refusal_goes_back_to_the_planner_and_the_user_sees_the_correction(till, model):
    model.script(plan(add(101), reply="Here you are."), plan(add(100)))
    assert said(await till.say("Add the most")) == ["Waiting for your approval: Add $100 at alpha"]
    assert model.requests[1]["messages"][-1]["content"] == (
        "t1 refused: At most $100 at a time.\nYour reply was not shown."
    )


async def test_a_refusal_beside_a_proposal_is_corrected_before_one_approval(till, model):
    model.script(plan(add(1), add(101, "beta")), plan(add(1), add(2, "beta")))
    effects = [each["description"] for each in pending(await till.say("Add at both"))]
    assert effects == ["Add $1 at alpha", "Add $2 at beta"]
    await till.decide("approve", "approve")
    assert (await dollars(till), await dollars(till, "beta")) == (1, 2)


async def test_a_refusal_is_told_unless_the_planner_corrects_or_explains_it(till, model):
    refusal = "At most $100 at a time."
    for second, told in [
        ("I can add up to $100.", "I can add up to $100."),
        (plan(add(101)), refusal),
        (model.error(401), refusal),
        (plan(VISIT), f"{refusal}\n\nVisit 0 at alpha."),
    ]:
        model.script(plan(add(101)), second)
        assert reply(await till.chat().say("Add 101")) == told


async def test_one_correction_does_not_hide_two_refusals(till, model):
    model.script(plan(add(101), add(102)), plan(add(100)))
    assert "At most $100" in reply(await till.say("Add both"))


async def test_a_question_that_the_planner_then_answers_itself_is_not_shown(model):
    expert = wallet()

    @expert.read(scope="cards")
    async def pick(call, which: str = "") -> str:
        """Pick a card."""
        if which != "Visa":
            raise Refused("No such card.") if which else NeedsInput("Which card?")
        return "Picked."

    vague, wrong, right = (task("wallet", "pick", which=each) for each in ("", "Amex", "Visa"))
    async with run_orchestrator(Orchestrator(), expert, model=model) as chat:
        for second, is_asked in [(plan(right, right), False), (plan(SHOW), True)]:
            model.script(plan(vague, wrong), second)
            assert ("Which card?" in reply(await chat.chat().say("Pick two"))) == is_asked


async def test_a_question_beside_a_proposal_is_asked_before_it_and_again_after_it(till, model):
    model.script(plan(task("beta", "wonder"), add(5)))
    paused = await till.say("Wonder, and add five")
    assert (reply(paused).split("\n\n")[0], paused["active_expert"]) == ("How many?", "beta")
    assert reply(await till.decide("approve")) == "Added $5 at alpha.\n\nHow many?"


async def test_the_experts_words_are_put_into_the_language_of_the_question(till, model):
    model.script(plan(VISIT, language="German"), "Besuch 0 bei alpha.")
    assert reply(await till.say("Besuche alpha")) == "Besuch 0 bei alpha."
    assert "in German" in prompt(model.requests[1])

    model.script(plan(VISIT, language="en"))
    assert reply(await till.say("Visit alpha")) == "Visit 0 at alpha."
    assert len(model.requests) == 1


async def test_an_effect_is_translated_and_still_shown_as_its_expert_worded_it(till, model):
    model.script(
        plan(add(5), language="Chinese"), "加五元？", "请按批准。", "请批准加五元。", "已加。"
    )
    assert (
        reply(await till.say("加五元")) == "加五元？\n\nWaiting for your approval: Add $5 at alpha"
    )
    assert "Add $5" in prompt(model.requests[1])
    await till.say("是的")
    assert reply(await till.decide("approve")) == "已加。"


async def test_a_rejection_takes_back_the_promise_of_a_refund(shop):
    chat = shop.chat()
    paused = await chat.say("Cancel order #W1000001, I no longer need it")
    effect = reply(paused).removeprefix("Waiting for your approval: ")
    assert "refunded" in effect
    told = reply(await chat.decide("reject"))
    assert told == f"Not done, as you declined it: {effect} None of that will happen."


async def test_an_expert_that_is_down_is_named_only_to_a_request_that_needs_it(model, monkeypatch):
    async def without_purse(self, names):
        return {name: card for name, card in (await known(self, names)).items() if name != "purse"}

    known = Cards.of
    monkeypatch.setattr(Cards, "of", without_purse)
    model.script(plan(SHOW))
    for planner in (model, None):
        async with run_orchestrator(
            Orchestrator(), wallet(), wallet("purse"), model=planner
        ) as chat:
            assert "purse" not in reply(await chat.say("Show the saved card. Thanks a lot!"))
            if not planner:
                assert "I cannot reach purse" in reply(await chat.say("Where are my coins?"))
    assert "give it an instruction: purse" in prompt(model.requests[0])
