"""Conversations that a model planned under a release go on with nothing lost or unsealed.

tests/stored/conversations.py says what each of them holds.
"""

import asyncio
from types import SimpleNamespace

import pytest

from bulkheads.testing import ScriptedModel
from bulkheads_tools.local.process import free_ports
from tests.fleets import Fleet, pending, reply, statuses, task
from tests.stand_ins import office_users as office
from tests.stored import dumps
from tests.stored.conversations import ACCOUNT, FIRST_USES, LOOKUP, MARK, RECEIPT
from tests.system.failure.tills import dollars

QUESTION = f"To which account shall {MARK}BONUS go?"
PAID = f"{MARK}SALARY goes to {ACCOUNT}."
TOO_LATE = "That question is not open here"


@pytest.fixture(scope="module", params=dumps.releases("0.2.0"))
async def stored(request, tmp_path_factory):
    workspace = dumps.workspace_for(request.param, tmp_path_factory.mktemp("stored"))
    with ScriptedModel() as model:
        fleet = Fleet(workspace, dumps.SETTINGS, {"orchestrator": model.env})
        try:
            threads = dumps.restore(request.param, fleet, "http://127.0.0.1:1")["conversations"]
            needed = ["orchestrator", "till", "office", "diary", "payroll"]
            await asyncio.to_thread(fleet.up, needed, port=free_ports(len(fleet.services())))
            yield SimpleNamespace(
                fleet=fleet, model=model, chat=lambda user: fleet.chat(user, thread=threads[user])
            )
        finally:
            fleet.discard()


@pytest.fixture
def model(stored):
    """It answers in words, unless a test gives it a script."""
    stored.model.script(lambda _: "Noted.")
    return stored.model


def route(chat, part):
    return chat.request("GET", f"/conversations/{chat.thread}/{part}")


def words(message):
    content = message["content"]
    return content if isinstance(content, str) else content[0]["text"]


async def held(chat):
    """The id and words of each message, as the LangGraph API gives them."""
    state = await chat.client.threads.get_state(chat.thread)
    return [(each["id"], words(each)) for each in state["values"]["messages"]]


async def shown(chat):
    """The same, as the routes give them."""
    return [(each["id"], each["text"]) for each in (await route(chat, "messages"))["messages"]]


async def open_by_routes(chat):
    listed = (await chat.request("GET", "/conversations"))["conversations"]
    assert chat.thread in [each["id"] for each in listed]
    assert await shown(chat) == await held(chat)


async def assert_still_sealed(stored, chat):
    ledger = await stored.fleet.chat("olga", "operator").request("GET", "/ledger?limit=100")
    assert MARK not in str([stored.model.requests, await route(chat, "transcript"), ledger])


async def run(chat, input, **options):
    return await chat.client.runs.wait(chat.thread, "orchestrator", input=input, **options)


async def regenerate(chat, text):
    """Run again from the checkpoint at which that message had just come."""
    history = await chat.client.threads.get_history(chat.thread, limit=200)
    came = (each for each in history if each["next"] == ["begin"])
    state = next(each for each in came if words(each["values"]["messages"][-1]) == text)
    return await run(chat, None, checkpoint=state["checkpoint"])


@pytest.mark.parametrize("use", FIRST_USES)
async def test_an_approval_a_job_a_file_a_lookup_and_a_sealed_answer_all_go_on(stored, model, use):
    chat = stored.chat(f"whole-{use}")
    before = await held(chat)
    assert {ACCOUNT, QUESTION, PAID} < {text for _, text in before}
    if use == "routes":
        await open_by_routes(chat)
        card = (await route(chat, "messages"))["interrupt"]["value"]
        assert [each["args"]["dollars"] for each in card["action_requests"]] == [5]
    if use == "message":
        assert len(pending(await chat.say("Is that safe?"))) == 1
    output = await chat.decide("approve")
    assert (pending(output), reply(output)) == ([], "Added $5 at till.")
    await chat.news()

    model.script({"tasks": [{"expert": "diary", "instruction": "Keep it", "attach": ["r.txt"]}]})
    assert RECEIPT in reply(await chat.say("Put my receipt in the diary"))
    assert LOOKUP in str(model.requests[0])
    await assert_still_sealed(stored, chat)
    await open_by_routes(chat)
    after = await held(chat)
    assert after[: len(before)] == before
    assert str(after).count("The report of 2030 is 42.") == str(after).count("Added $5") == 1
    assert await dollars(stored.fleet, f"whole-{use}", "till") == 5


@pytest.mark.parametrize("use", FIRST_USES[1:])
async def test_the_answer_to_an_open_sealed_question_goes_to_its_expert_alone(stored, model, use):
    chat = stored.chat(f"asked-{use}")
    if use == "routes":
        await open_by_routes(chat)
    assert reply(await chat.say(ACCOUNT)) == PAID
    assert model.requests == []
    await chat.say("Thank you")
    assert "Pay me" in str(model.requests)
    await assert_still_sealed(stored, chat)


@pytest.mark.parametrize("use", FIRST_USES[1:])
async def test_a_regenerated_reply_repeats_no_write_and_unseals_nothing(stored, model, use):
    chat = stored.chat(f"regenerating-{use}")
    before = await held(chat)
    if use == "routes":
        await open_by_routes(chat)
    model.script({"tasks": [task("office", "refund", dollars=9)]})
    assert reply(await regenerate(chat, "Refund $9")) == "Refunded $9."
    assert (await shown(chat))[:-1] == (await held(chat))[:-1] == before[:-1]
    (look,) = (await stored.fleet.chat(f"regenerating-{use}").send(office.LOOK))["results"]
    assert look["data"]["done"] == ["refunded 9"]

    model.script(lambda _: "Noted.")
    await regenerate(chat, ACCOUNT)
    assert (await shown(chat))[:-1] == (await held(chat))[:-1] == before[:3]
    await chat.say("Thank you")
    await assert_still_sealed(stored, chat)

    anew = reply(await regenerate(chat, "Pay me"))
    assert anew.endswith("Noted.")  # news of the refund, whose branch was left, may come first
    assert [text for _, text in await shown(chat)] == ["Pay me", anew]


async def test_a_proposal_that_outlasted_a_message_is_applied_and_its_plan_goes_on(stored, model):
    output = await stored.chat("carried").decide("approve")
    assert reply(output) == "Added $5 at till.\n\nNoted."
    assert await dollars(stored.fleet, "carried", "till") == 5


async def test_an_answer_that_came_too_late_stays_sealed_however_it_is_sent_again(stored, model):
    chat = stored.chat("late")
    before = await held(chat)
    assert TOO_LATE in before[-1][1]
    await open_by_routes(chat)
    await assert_still_sealed(stored, chat)
    for id in [id for id, text in before if text == ACCOUNT]:
        await run(chat, {"messages": [{"role": "user", "content": ACCOUNT, "id": id}]})
        assert TOO_LATE in (await held(chat))[-1][1]
    history = [{"role": "assistant", "content": QUESTION}, {"role": "user", "content": ACCOUNT}]
    output = await chat.client.runs.wait(None, "orchestrator", input={"messages": history})
    assert TOO_LATE in reply(output)
    await assert_still_sealed(stored, chat)


async def test_a_sealed_question_stays_open_after_a_last_turn_of_typed_tasks(stored, model):
    chat = stored.chat("typed")
    await open_by_routes(chat)
    assert reply(await chat.say(ACCOUNT)) == PAID
    await chat.say("Thank you")
    assert LOOKUP in str(model.requests)
    await assert_still_sealed(stored, chat)


async def test_news_that_the_last_turn_told_is_not_told_again(stored, model):
    chat = stored.chat("told")
    assert statuses(await chat.say("Thank you")) == []
    assert LOOKUP in str(model.requests)
    assert str(await held(chat)).count("The report of 2030 is 42.") == 1
    await open_by_routes(chat)


async def test_a_thread_whose_turn_was_rewritten_keeps_its_messages_and_its_seal(stored, model):
    chat = stored.chat("rewritten")
    await open_by_routes(chat)
    assert TOO_LATE in reply(await chat.say(ACCOUNT))
    assert [text for _, text in await shown(chat)][:3] == ["Pay me", QUESTION, ACCOUNT]
    await assert_still_sealed(stored, chat)
