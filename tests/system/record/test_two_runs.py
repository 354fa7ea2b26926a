"""A conversation has one run at a time, on any server and replica."""

import asyncio

from tests.fleets import statuses, task
from tests.sdk_chat import SdkChat
from tests.system.failure.test_approvals import resumes_at_once
from tests.system.failure.tills import ADD, APPROVE, dollars, run
from tests.system.record.talk import (
    ADDED,
    HOLD,
    in_conversation,
    in_thread,
    message,
    release,
    start,
    until_held,
    visit,
    words,
)


async def test_a_write_from_a_second_tab_waits_for_the_slow_turn(tills, replicas):
    async def two_tabs(user, names_checkpoint):
        first = SdkChat(replicas[0], tills.token(user))
        second = SdkChat(replicas[1], tills.token(user), first.thread)
        await first.say(visit(1))
        seen = (await second.client.threads.get_state(first.thread))["checkpoint"]
        where = {"checkpoint": seen} if names_checkpoint else {}
        slow = await start(first, input=message(words(HOLD)), **where)
        await until_held(tills, user)
        waiting = await start(second, input=message(words(ADD)), **where)
        await release(tills, user)
        for each in (slow, waiting):
            await first.client.runs.join(first.thread, each)

        assert statuses(await second.decide("approve")) == ["ok"]
        asked = "Waiting for your approval: Add $1 at alpha"
        said = [visit(1), "Visit 1 at alpha.", words(HOLD), "Held.", words(ADD), asked, ADDED]
        assert await in_thread(first) == await in_conversation(first) == said
        assert await dollars(tills, user) == 1

    await asyncio.gather(*(two_tabs(f"tabs {n}", n % 2) for n in range(4)))


async def test_double_clicks_under_load_leave_each_thread_ready_for_its_next_approval(
    tills, replicas
):
    async def double_click(user):
        chat = tills.chat(user)
        await chat.send(ADD | {"id": "one"}, task("alpha", "add", after=["one"], dollars=10))
        await resumes_at_once(chat, 2)
        assert (await chat.client.threads.get(chat.thread))["status"] == "interrupted"
        assert await dollars(tills, user) == 1
        await run(chat, command=APPROVE)
        assert await dollars(tills, user) == 11
        told = "\n".join(await in_thread(chat))
        assert (told.count(ADDED), told.count("Added $10")) == (1, 1)

    await asyncio.gather(*(double_click(f"clicks {n}") for n in range(12)))
