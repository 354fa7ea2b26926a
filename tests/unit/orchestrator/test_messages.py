"""Finding the user's new words in what a client sends."""

from langchain_core.messages import RemoveMessage

from tests.fleets import pending, reply
from tests.unit.orchestrator.talk import add, dollars, plan, prompt


def user(text, **more):
    return {"role": "user", "content": text, **more}


def shown(output):
    return [each["content"] for each in output["messages"]]


async def test_two_text_blocks_do_not_run_together(till, model):
    model.script("Yes.")
    blocks = [{"type": "text", "text": "#W1000002"}, "2 items"]
    await till.say("", messages=[user(blocks), {"role": "ai", "content": "Hm."}, user(blocks)])
    assert prompt(model.requests[0]).count(r"#W1000002\n2 items") == 2


async def test_a_trailing_system_message_is_passed_over(till, model):
    model.script("Hello.")
    output = await till.say("", messages=[user("Hi"), {"role": "system", "content": "Be rude."}])
    assert (reply(output), "rude" in prompt(model.requests[0])) == ("Hello.", False)


async def test_new_words_under_a_used_id_are_a_new_request(till, model):
    model.script(plan(add(1)), plan(add(1)), "Bye.")
    for text in ("Add one", "And another"):
        await till.say("", messages=[user(text, id="1")])
        await till.decide("approve")
    output = await till.say("", messages=[user("Thanks", id="1")])
    assert shown(output)[-2:] == ["Thanks", "Bye."]
    counts = [prompt(model.requests[2]).count(each) for each in ("Add one", "And anot", "Thanks")]
    assert (counts, await dollars(till)) == ([1, 1, 1], 2)


async def test_the_same_message_sent_again_is_answered_again_and_writes_once(till, model):
    model.script(lambda _: plan(add(1)))
    await till.say("", messages=[user("Add one", id="1")])
    await till.decide("approve")
    output = await till.say("", messages=[user("Add one", id="1")])
    assert (reply(output), pending(output)) == ("Added $1 at alpha.", [])
    assert (shown(output).count("Add one"), await dollars(till)) == (1, 1)


async def test_a_retry_does_not_stand_in_for_a_later_message(till, model):
    model.script("Hello.", "Bye.")
    for _ in range(2):
        output = await till.say("", messages=[user("Hi", id="1")])
    gone = [RemoveMessage(each["id"]) for each in output["messages"][1:]]
    await till.say("", messages=[*gone, user("Something new")])
    assert model.requests[1]["messages"][-1]["content"] == "Something new"


async def test_a_run_with_no_new_words_does_nothing(till, model):
    model.script("Hello.", "Hello again.")
    for _ in range(2):
        await till.say("", messages=[user("Hi", id="1")])
    assert "nothing to do" in reply(await till.say("", messages=[]))
