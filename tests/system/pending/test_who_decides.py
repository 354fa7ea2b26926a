"""Tenants, roles, operators and deleted threads, through real servers and the command."""

import asyncio
from contextlib import suppress

import pytest
from langgraph_sdk.errors import InternalServerError

from tests.fleets import pending, statuses, task
from tests.sdk_chat import SdkChat
from tests.stand_ins.office_users import LOOK, PAY, code, decide, inbox, look_up, ticket_of

REFUND = task("office", "refund", dollars=60)


def member(fleet, org, user, role="customer"):
    return SdkChat(fleet.urls()["orchestrator"], fleet.token(user, role, {"org": org}))


async def done(chat):
    return (await chat.send(LOOK))["results"][0]["data"]["done"]


async def test_only_the_requesters_tenant_decides_and_only_what_they_confirmed(fleet):
    ann, gus = member(fleet, "acme", "ada"), member(fleet, "globex", "gus", "finance")
    fay, ticket = member(fleet, "acme", "fay", "finance"), await ticket_of(ann, PAY)
    assert (await inbox(gus, ticket), await code(decide(gus, ticket))) == (None, 404)

    await ann.send(task("office", "note", text="fee=800"))
    assert [await code(decide(fay, ticket)) for _ in range(2)] == [200, 409]
    assert [each["description"] for each in pending(await ann.news())] == ["Pay $900"]
    await ann.decide("approve")
    as_fay = "--user", "fay", "--role", "finance", "--claim", "org=acme", "--yes"
    await asyncio.to_thread(fleet.cli, "approvals", "approve", ticket, *as_fay)
    assert await done(ann) == ["paid 900 acme"]


async def test_a_lost_role_and_an_operator_each_stop_a_request(fleet):
    bob = fleet.chat("bob")
    lost, withdrawn = await ticket_of(bob, PAY), await ticket_of(bob, PAY)
    stop = "pending", "cancel", withdrawn[:8], "--user", "bob", "--operator"
    assert "rejected" in (await asyncio.to_thread(fleet.cli, *stop)).stdout

    await fleet.chat("bob", "former").client.threads.search()
    await asyncio.to_thread(fleet.cli, "pending", "list", "--user", "bob")  # it states no role
    assert (await look_up(bob, lost))["status"] == "pending"  # with the older token
    assert (await decide(fleet.chat("fay", "finance"), lost))["status"] == "denied"
    assert await done(bob) == []


@pytest.mark.parametrize("is_seeded", [False, True])
async def test_a_deleted_threads_request_is_new_and_its_replay_is_not(fleet, is_seeded):
    chat = fleet.chat(user := f"cy {is_seeded}")
    threads, runs = chat.client.threads, chat.client.runs
    await chat.send(REFUND)
    await chat.decide("approve")
    await threads.delete(chat.thread)
    await threads.create(thread_id=chat.thread, graph_id="orchestrator")
    if is_seeded:
        said = {"messages": [{"role": "user", "content": "Hello"}]}
        await threads.update_state(chat.thread, said, as_node="__start__")
    assert pending(await chat.send(REFUND))
    await chat.decide("approve")

    # The auth handler hears "delete" for a run too. The local checkpointer then cannot do it.
    with suppress(InternalServerError):  # which also ends the connection, so it has its own
        own = fleet.chat(user).client.runs
        await own.delete(chat.thread, (await runs.list(chat.thread))[0]["run_id"])
    history = await threads.get_history(chat.thread, limit=100)
    first = [each for each in history if each["next"] == ["begin"]][-1 - is_seeded]
    replayed = await runs.wait(chat.thread, "orchestrator", checkpoint=first["checkpoint"])
    assert (statuses(replayed), pending(replayed)) == (["ok"], [])
    assert await done(chat) == ["refunded 60"] * 2
