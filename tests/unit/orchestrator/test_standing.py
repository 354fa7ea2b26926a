"""A message, or a reason, where a decision was asked for."""

import pytest
from langgraph.types import Command

from bulkheads.identity.tokens import Caller
from tests.both_ways import BOTH_WAYS, LANGGRAPH_ONLY
from tests.fleets import pending, reply, statuses, task
from tests.unit.orchestrator.conftest import shop_with
from tests.unit.orchestrator.talk import add, dollars, look, plan, prompt, said

pytestmark = BOTH_WAYS

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
CANCEL = "Cancel order #W1000001, I no longer need it"


async def test_yes_approves_nothing_and_the_same_card_comes_back_with_no_new_task(till, model):
    model.script(look(task("alpha", "look")), plan(add(5)), "Please use the button.", "Five.")
    first = await till.say("Add five")
    await till.say("yes")
    again = await till.say("How much is that?")
    assert pending(again) == pending(first)
    assert reply(again) == "Five.\n\nWaiting for your approval: Add $5 at alpha"
    assert [span["kind"] for span in again["trace"]["spans"]] == ["plan"]
    assert "waits for approval: Add $5 at alpha" in prompt(model.requests[-1])
    told = ["A message never approves" in prompt(each) for each in model.requests]
    assert told == [False, False, True, True]
    assert await dollars(till) == 0

    assert reply(await till.decide("approve")) == "Added $5 at alpha."
    assert await dollars(till) == 5
    model.script("Bye.")
    assert reply(await till.say("Thanks")) == "Bye."
    assert "ok, shown: Added $5 at alpha." in prompt(model.requests[0])


async def test_a_correction_replaces_the_card_and_says_so_once(till, model):
    model.script(plan(add(5)), plan(add(6)), "Bye.")
    await till.say("Add five")
    assert [each["args"]["dollars"] for each in pending(await till.say("No, six"))] == [6]
    assert '\\"dollars\\": 5' in prompt(model.requests[1])
    await till.decide("approve")
    assert said(await till.say("Thanks"))[1:] == [
        "A new proposal replaces this one, so it was not done: Add $5 at alpha. If you approve, "
        "only what is below will happen.\n\nWaiting for your approval: Add $6 at alpha",
        "Added $6 at alpha.",
        "Bye.",
    ]
    assert await dollars(till) == 6


@pytest.mark.parametrize(("words", "told"), [("Fine.", "Fine."), (None, "so it was not done")])
async def test_a_proposal_can_be_withdrawn(till, model, words, told):
    model.script(plan(add(5)), plan(withdraw=True, reply=words), "Bye.")
    await till.say("Add five")
    output = await till.say("Never mind")
    assert (told in reply(output), pending(output)) == (True, [])
    assert reply(await till.say("Thanks")) == "Bye."


async def test_the_ledger_says_how_each_turn_that_waited_has_ended(till, model):
    model.script(plan(add(5)), "Please use the button.", plan(add(6)))
    for text in ("Add five", "yes", "No, six"):
        await till.say(text)
    await till.send(add(7))
    operator = till.chat(role="operator")
    rows = await operator.request("GET", "/ledger", params={"thread": till.thread})
    assert [row["status"] for row in rows] == ["skipped", "rejected", "rejected", "needs_approval"]
    assert [len(row["trace"]["spans"]) for row in rows] == [2, 1, 2, 1]


async def test_a_proposal_outlasts_a_planner_that_fails(till, model):
    model.script(plan(add(5)), model.error(401))
    first = await till.say("Add five")
    assert pending(await till.say("Hm")) == pending(first)


async def test_what_waited_for_a_standing_proposal_still_runs_after_it(till, model):
    later = task("beta", "visit", id="c", after=["a", "b"])
    model.script(
        plan(task("alpha", "visit", id="a"), add(5, id="b"), later),
        plan(task("gamma", "visit", id="b")),
    )
    await till.say("Visit, add five, and visit again")
    assert "at alpha." not in reply(await till.say("First visit gamma"))
    assert reply(await till.decide("approve")) == "Added $5 at alpha.\n\nVisit 0 at beta."


async def test_the_answer_to_an_experts_question_adds_to_what_waits(till, model):
    model.script(plan(task("beta", "wonder"), add(5)), model.tools(("add", {"dollars": 2})))
    await till.say("Add five here, and some there")
    effects = {each["description"] for each in pending(await till.say("Two"))}
    assert effects == {"Add $5 at alpha", "Add $2 at beta"}


@LANGGRAPH_ONLY
async def test_an_approval_sent_before_the_card_came_back_is_not_taken(till, model):
    model.script(plan(add(5)), "Five.")
    await till.say("Add five")
    early = Caller(user=till.user, role=till.role)
    await till.say("How much?")
    assert pending(await till._run(APPROVE, early))
    assert await dollars(till) == 0


async def test_a_message_that_is_sent_twice_is_one_request(till, model):
    model.script(lambda _: plan(add(5)))
    message = {"messages": [{"role": "user", "content": "Add five", "id": "m1"}]}
    assert pending(await till._run(message)) == pending(await till._run(message)) != []
    assert len(model.requests) == 1
    await till.decide("approve")
    assert await dollars(till) == 5


async def test_a_rejections_message_reaches_the_planner(till, model):
    model.script(plan(add(5)), plan(add(7)))
    await till.say("Add five")
    output = await till.decide({"type": "reject", "message": "Make it seven"})
    assert model.requests[1]["messages"][-1] == {"role": "user", "content": "Make it seven"}
    assert reply(output) == "Waiting for your approval: Add $7 at alpha"
    assert statuses(await till.decide("approve")) == ["rejected", "ok"]


async def test_typed_tasks_meet_no_model_when_they_are_rejected_with_a_message(till, model):
    model.script()
    await till.send(add(5))
    assert statuses(await till.decide({"type": "reject", "message": "No"})) == ["rejected"]
    assert not model.requests


@pytest.mark.parametrize(
    ("words", "stands"),
    [
        ("yes", True),
        ("How much is that?", True),
        ("Never mind", False),
        ("Don't cancel it", False),
        ("List my orders", False),
    ],
)
async def test_with_no_model_a_proposal_stands_until_the_user_goes_on(shop, words, stands):
    chat = shop.chat()
    first = await chat.say(CANCEL)
    output = await chat.say(words)
    assert pending(output) == (pending(first) if stands else [])
    assert ("so it was not done" in reply(output)) != stands


async def test_with_no_model_a_new_proposal_replaces_the_old():
    async with shop_with(None) as chat:
        await chat.say(CANCEL)
        output = await chat.say(CANCEL.replace("001", "004"))
    assert [each["args"]["order_id"] for each in pending(output)] == ["#W1000004"]
    assert "so it was not done: Cancel order #W1000001" in reply(output)
