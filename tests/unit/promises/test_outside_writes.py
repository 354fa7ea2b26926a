"""Writes to another system, and writes whose outcome is not known. All in this process."""

import asyncio
from functools import partial

import pytest
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Expert, Handoff, Refused
from bulkheads.contract.unknown import Finding
from bulkheads.expert.settling import settle, unknown_writes
from bulkheads.testing import run_expert
from tests.fleets import eventually, pending, reply, statuses, task
from tests.system.promises import hats
from tests.system.promises.deeds import BUY, READ, edit

WARNING = "Approving could do it twice"
PAY = {"action_name": "pay", "allowed_decisions": ["approve"]}


@pytest.fixture
async def expert(user):
    async with run_expert(hats.expert, user=user) as harness:
        await harness.call("set_price", dollars=2)
        yield harness


async def account(expert):
    found = (await expert.call("account")).data
    return found["posts"], found["booking"]


async def test_it_calls_the_api_and_then_records_the_result_in_its_own_table(expert):
    (proposal,) = (await expert.call("ship")).proposals
    assert await account(expert) == (0, None)
    assert [(await expert.apply(proposal)).status for _ in range(2)] == ["ok", "ok"]
    assert await account(expert) == (1, "B-1")


async def test_nothing_is_recorded_when_the_other_system_says_no(expert):
    assert (await expert.write("ship", then="refuse")).status == "refused"
    assert await account(expert) == (1, None)
    assert WARNING not in (await expert.call("ship", then="refuse")).answer


async def test_a_repeat_of_an_unknown_write_warns_even_if_it_was_proposed_before(expert):
    (earlier,) = (await expert.call("ship")).proposals
    assert (await expert.write("ship", then="crash")).status == "unknown"
    warned = await expert.apply(earlier)
    assert (warned.status, await account(expert)) == ("needs_approval", (1, None))
    assert WARNING in warned.proposals[0].effect
    assert (await expert.apply(warned.proposals[0])).status == "ok"
    expert.user = "someone else"
    assert WARNING not in (await expert.call("ship")).answer


async def test_a_write_that_is_still_running_is_no_cause_for_a_warning(user):
    async with run_expert(hats.expert, user=user) as expert:
        running = asyncio.create_task(expert.write("ship", then="hang"))
        await eventually(lambda: hats.posts[user])
        assert WARNING not in (await expert.call("ship")).answer
        running.cancel()
        await asyncio.wait([running])
        assert WARNING in (await expert.call("ship")).answer


async def test_a_question_after_the_api_was_called_does_not_hide_the_call(user):
    async with run_expert(hats.expert, user=user) as expert:
        result = await expert.write("ship", then="ask")
    assert result.status == "unknown"
    assert "ship raised NeedsInput after confirm()" in result.answer


async def test_a_write_is_on_record_as_done_though_its_author_rolls_back(expert):
    (proposal,) = (await expert.call("ship", then="roll back")).proposals
    assert [(await expert.apply(proposal)).status for _ in range(2)] == ["ok", "ok"]


async def test_a_write_is_closed_as_not_made_only_once_no_replica_can_be_at_work_on_it(user):
    async with run_expert(hats.expert, user=user) as expert:
        (proposal,) = (await expert.call("ship", then="crash")).proposals
        await expert.apply(proposal)
        close = partial(settle, expert._service, user, proposal.key, Finding(made=False, by="olga"))
        with pytest.raises(Refused, match="may still be at work"):
            await close()
        expert._service.manifest.limits.deadline_seconds = 1e-9
        assert (await close()).status == (await expert.apply(proposal)).status == "failed"
        assert await unknown_writes(expert._service) == []


async def test_an_edit_does_not_slip_past_the_warning(hat_shop, user):
    chat = hat_shop.chat(user)
    await chat.send(task("hats", "buy", count=2))
    hat_shop.lose_replies = True
    await chat.decide("approve")
    assert WARNING not in str(pending(await chat.send(BUY)))
    assert WARNING in str(pending(await chat.decide(edit(count=2))))
    assert await hat_shop.charged(user) == [4]


async def test_a_wrapped_graph_may_hand_over_after_an_approval():
    def pay(state):
        interrupt({"action_requests": [{"name": "pay", "args": {}}], "review_configs": [PAY]})
        raise Handoff("caps", "Send a cap")

    till = Expert("till", "Takes payments.")
    till.wrap(StateGraph(MessagesState).add_node(pay).set_entry_point("pay").compile(), scope="pay")
    async with run_expert(till) as expert:
        result = await expert.apply((await expert.ask("Pay")).proposals[0])
        assert (result.status, result.handoff.expert) == ("handoff", "caps")
        assert await unknown_writes(expert._service) == []


async def later_replies(shop, user, chat):
    return [reply(await each.send(READ)) for each in (chat, shop.chat(user), chat)]


async def test_a_crash_is_told_once(hat_shop, user):
    chat = hat_shop.chat(user)
    await chat.send(task("hats", "ship", then="crash"))
    assert "not known to have finished" in reply(await chat.decide("approve"))
    assert await later_replies(hat_shop, user, chat) == ["Hello."] * 3


async def test_a_lost_reply_is_recalled_once_warns_a_repeat_and_ends_in_its_outcome(hat_shop, user):
    chat = hat_shop.chat(user)
    await chat.send(BUY)
    hat_shop.lose_replies = True
    assert statuses(await chat.decide("approve")) == ["unknown"]
    told = await later_replies(hat_shop, user, chat)
    assert ["still cannot tell" in each for each in told] == [True, False, False]
    assert WARNING in pending(await hat_shop.chat(user).send(BUY))[0]["description"]

    hat_shop.lose_replies = False
    outputs = await asyncio.gather(*(hat_shop.chat(user).send(READ) for _ in range(3)))
    assert sum("This earlier change was made" in reply(each) for each in outputs) == 1
