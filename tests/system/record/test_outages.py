"""Nothing is lost or doubled when a run is stopped, or a service is down."""

import asyncio

import pytest

from tests.fleets import eventually, pending, reply, statuses
from tests.system.failure.tills import ADD, APPROVE, dollars, restart
from tests.system.record.talk import (
    ADD_THEN_HOLD,
    ADDED,
    in_conversation,
    in_thread,
    ledger,
    release,
    start,
    until_held,
    visit,
    words,
)


async def held_after_a_write(tills, user):
    chat = tills.chat(user)
    await chat.say(ADD_THEN_HOLD)
    run = await start(chat, command=APPROVE)
    await until_held(tills, user)
    assert await dollars(tills, user) == 1
    return chat, run


async def times_told(chat):
    in_both = await in_thread(chat)
    assert in_both == await in_conversation(chat)
    return "\n".join(in_both).count(ADDED)


async def test_a_write_whose_run_was_stopped_is_told_once_by_the_next_reply(tills):
    chat, run = await held_after_a_write(tills, "stopped")
    await chat.client.runs.cancel(chat.thread, run, wait=True)
    told = reply(await chat.say(visit(1)))
    assert told == f"From your earlier request: {ADDED}\n\nVisit 1 at alpha."
    assert reply(await chat.say(visit(2))) == "Visit 2 at alpha."
    assert (await times_told(chat), await dollars(tills, "stopped")) == (1, 1)


async def test_a_conversation_goes_on_after_the_orchestrator_is_killed_in_a_turn(tills):
    chat, _ = await held_after_a_write(tills, "killed")
    await restart(tills, "orchestrator")
    await release(tills, "killed")
    assert "Visit 1 at alpha." in reply(await chat.say(visit(1)))

    async def is_at_rest():  # a server may take the run up again
        runs = await chat.client.runs.list(chat.thread)
        return not {each["status"] for each in runs} & {"pending", "running"}

    await eventually(is_at_rest, 60)
    assert reply(await chat.say(visit(2))) == "Visit 2 at alpha."
    assert (await times_told(chat), await dollars(tills, "killed")) == (1, 1)
    asked = [text for text in await in_thread(chat) if text.startswith("[")]
    assert asked == [ADD_THEN_HOLD, visit(1), visit(2)]


@pytest.fixture(scope="module")
async def outage(tills):
    """What three users were told while the till was down, and the orchestrator was restarted."""
    approver, answerer, newcomer = map(tills.chat, ("approver", "answerer", "newcomer"))
    _, asked = await asyncio.gather(
        approver.say(words(ADD)),
        answerer.send({"expert": "alpha", "instruction": "Count my coins"}),
    )
    assert statuses(asked) == ["needs_input"]
    await asyncio.to_thread(tills.kill, "alpha")
    try:
        told = await asyncio.gather(approver.decide("approve"), answerer.say("7"))
        await restart(tills, "orchestrator")
        told.append(await newcomer.say(visit(1)))
        planning = tills.model.requests[-1]
    finally:
        await asyncio.to_thread(tills.up)
    chats = zip((approver, answerer, newcomer), told, strict=True)
    return dict(zip(("approver", "answerer", "newcomer"), chats, strict=True)) | {"plan": planning}


async def test_an_approval_is_kept_and_carried_out_once_when_its_expert_is_back(tills, outage):
    chat, told = outage["approver"]
    assert (statuses(told), pending(told)) == (["pending"], [])
    assert await eventually(lambda: dollars(tills, "approver"), 60) == 1

    async def is_told():
        return ADDED in reply(await chat.news())

    await eventually(is_told, 30)
    assert reply(await chat.say(visit(1))) == "Visit 1 at alpha."
    assert (await times_told(chat), await dollars(tills, "approver")) == (1, 1)


async def test_a_question_stays_open_while_its_expert_is_down(outage):
    chat, told = outage["answerer"]
    assert (statuses(told), told["active_expert"]) == (["unavailable"], "alpha")
    assert reply(await chat.say("7")) == "Counted 7 coins."


async def test_an_expert_that_is_down_at_the_start_is_planned_for_by_its_last_card(tills, outage):
    chat, told = outage["newcomer"]
    assert "count_coins" in str(outage["plan"])
    assert statuses(told) == ["unavailable"]
    assert reply(await chat.say(visit(2))) == "Visit 2 at alpha."
    assert [row["status"] for row in await ledger(tills, "newcomer")] == ["unavailable", "ok"]
