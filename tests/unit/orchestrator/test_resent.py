"""A client that sends a history again unseals nothing."""

import json
import uuid

import pytest

from tests.fleets import is_planning, reply, task
from tests.stand_ins.leaking import SECRET, desks, leaky, not_payrolls
from tests.unit.orchestrator.talk import plan, prompt

NEXT = {"role": "user", "content": "Tell travel"}


@pytest.fixture(scope="module")
async def fleet(model_server):
    async with desks(model_server) as fleet:
        yield fleet


@pytest.fixture
def chat(fleet):
    return fleet.chat(uuid.uuid4().hex)


def stripped(message):
    return {"role": message["type"], "content": message["content"]}


@pytest.mark.parametrize("same_thread", [False, True])
@pytest.mark.parametrize(
    "resend", [dict, stripped, lambda each: stripped(each) | {"content": f"> {each['content']}"}]
)
async def test_a_history_that_is_sent_back_stays_sealed(chat, model, resend, same_thread):
    model.script("Hello Ann.", leaky)
    await chat.say("I am Ann")
    await chat.say("ask question")
    output = await chat.say(f"Yes, {SECRET} it is")
    output = await chat.say("ask answer")
    history = [*map(resend, output["messages"]), NEXT]
    model.script(leaky)
    await (chat if same_thread else chat.chat())._run({"messages": history})
    assert SECRET not in json.dumps(model.requests)
    # The planner reads what the conversation recorded, and nothing that is only brought.
    seen = [each in prompt(model.requests[0]) for each in ("I am Ann", "Hello Ann.")]
    assert seen == [same_thread] * 2


async def test_an_answer_to_its_question_on_another_thread_goes_to_no_one(chat, model):
    model.script(leaky)
    history = [*map(stripped, (await chat.say("ask question"))["messages"])]
    model.script(leaky)
    other = chat.chat()
    output = await other._run({"messages": [*history, {"role": "user", "content": SECRET}]})
    assert "not open here" in reply(output)
    await other.say("Tell travel")
    assert SECRET not in json.dumps(model.requests)
    assert any(map(is_planning, model.requests))


async def test_an_answer_stays_sealed_without_its_question(chat, model):
    model.script(leaky)
    await chat.say("ask question")
    output = await chat.say(f"Yes, {SECRET} it is")
    await chat.chat()._run({"messages": [*map(stripped, output["messages"][-2:]), NEXT]})
    assert SECRET not in not_payrolls(model.requests)


async def test_an_answer_that_is_edited_stays_sealed(chat, model):
    model.script(leaky)
    await chat.say("ask question")
    answer = (await chat.say("No"))["messages"][-2]
    output = await chat._run({"messages": [answer | {"content": f"Yes, {SECRET} it is"}]})
    assert "not open here" in reply(output)
    await chat.chat()._run({"messages": [*map(stripped, output["messages"]), NEXT]})
    assert SECRET not in not_payrolls(model.requests)


async def test_the_same_words_in_the_open_unseal_nothing_and_hinder_no_one(chat, model):
    question = f"Is it {SECRET}?"
    model.script(plan(task("payroll", "question")), question, "Good.")
    history = [*map(stripped, (await chat.say("Check it"))["messages"])]
    other = chat.chat()
    await other.say("Guess")
    assert reply(await other.say("Yes")) == "Good."
    model.script(leaky)
    assert "not open here" in reply(await chat.chat()._run({"messages": [*history, NEXT]}))


async def test_words_that_another_user_was_sent_are_not_known_to_be_open(fleet, chat, model):
    guess = f"I guess {SECRET}."
    model.script(guess, "Ok.")
    history = [*map(stripped, (await fleet.chat(uuid.uuid4().hex).say("Guess"))["messages"])]
    await chat._run({"messages": [*history, NEXT]})
    assert "Tell travel" in prompt(model.requests[1])
    assert SECRET not in prompt(model.requests[1])
