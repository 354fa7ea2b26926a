"""A thread lives as long as its conversation, and is its owner's alone."""

import asyncio
import json
import time
from contextlib import suppress

import pytest
from httpx import HTTPStatusError
from langgraph_sdk.errors import InternalServerError

from bulkheads import BulkheadsError
from tests.fleets import ROOT, eventually, reply, statuses
from tests.stand_ins.ag_ui_client import AgUi
from tests.system.failure.tills import ADD, APPROVE, dollars, restart, side_by_side
from tests.system.record.talk import (
    in_conversation,
    in_thread,
    listed,
    message,
    sql,
    threads,
    visit,
)

DAY = 24 * 3600


async def stored(tills, user):
    """The rows of a user's conversations, and of events that have no conversation."""
    own = "SELECT id FROM conversations WHERE user_id = :user"
    stray = "SELECT body FROM events WHERE conversation_id NOT IN (SELECT id FROM conversations)"
    return await sql(tills, f"{own} UNION {stray}", user=user)


@side_by_side
async def test_a_thread_that_its_server_dropped_catches_up_with_its_conversation(tills, user):
    chat = tills.chat(user)
    await chat.say(visit(1))
    before = await chat.say(visit(2))
    # The conversation is put aside, since deleting its thread would erase it.
    move = "UPDATE conversations SET thread_id = :id WHERE user_id = :user"
    await sql(tills, move, id="aside", user=user)
    await chat.client.threads.delete(chat.thread)
    await sql(tills, move, id=chat.thread, user=user)
    assert await threads(chat) == []

    after = await chat.say(visit(3))
    assert [m["id"] for m in after["messages"][:4]] == [m["id"] for m in before["messages"]]
    said = [text for n in (1, 2, 3) for text in (visit(n), f"Visit {n} at alpha.")]
    assert await in_thread(chat) == await in_conversation(chat) == said


@side_by_side
async def test_deleting_a_thread_erases_its_conversation_and_deleting_a_run_does_not(tills, user):
    chat = tills.chat(user)
    await chat.say(visit(1))
    (made,) = await chat.client.runs.list(chat.thread)
    with suppress(InternalServerError):  # our checkpointer for `langgraph dev` cannot delete a run
        await chat.client.runs.delete(chat.thread, made["run_id"])
    with pytest.raises(HTTPStatusError, match="not found"):
        await tills.chat("stranger").client.threads.delete(chat.thread)
    assert await listed(chat) == [chat.thread]

    await chat.client.threads.delete(chat.thread)
    assert await listed(chat) == await stored(tills, user) == []
    await chat.say(visit(2))
    assert await in_thread(chat) == [visit(2), "Visit 2 at alpha."]


@side_by_side
async def test_deleting_a_conversation_deletes_its_thread(tills, user):
    chat = tills.chat(user)
    await chat.say(visit(1))
    with pytest.raises(BulkheadsError, match="404"):
        await tills.chat("stranger").request("DELETE", f"/conversations/{chat.thread}")
    await chat.request("DELETE", f"/conversations/{chat.thread}")
    assert (await listed(chat), await threads(chat)) == ([], [])
    await chat.say(visit(2))
    assert await in_thread(chat) == [visit(2), "Visit 2 at alpha."]


@side_by_side
async def test_a_run_with_no_thread_leaves_a_conversation_that_its_user_can_delete(tills, user):
    chat = tills.chat(user)
    output = await chat.client.runs.wait(None, "orchestrator", input=message(visit(1)))
    assert reply(output) == "Visit 1 at alpha."
    if tills.runtime == "dev":  # Aegra has no /mcp
        call = {"name": "orchestrator", "arguments": message(visit(2))}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        accept = {"Accept": "application/json, text/event-stream"}
        assert "Visit 2" in str(await chat.request("POST", "/mcp", json=request, headers=accept))

    left = await listed(chat)
    assert len(left) == (2 if tills.runtime == "dev" else 1)
    for id in left:
        await chat.request("DELETE", f"/conversations/{id}")
    assert await threads(chat) == await stored(tills, user) == []


@side_by_side
async def test_threads_that_are_deleted_while_runs_without_a_thread_end_take_no_other(tills, user):
    passing = [tills.chat(f"{user} {n}") for n in range(12)]
    runs = [c.client.runs.wait(None, "orchestrator", input=message(visit(1))) for c in passing]
    running, own, kept = asyncio.gather(*runs), tills.chat(user).client.threads, []

    async def keep_one_and_delete_one():
        deleted = await own.create()
        kept.append((await own.create())["thread_id"])
        await own.delete(deleted["thread_id"])

    while not running.done() and len(kept) < 300:
        await asyncio.gather(*(keep_one_and_delete_one() for _ in range(3)))
    await running
    assert {thread["thread_id"] for thread in await own.search(limit=1000)} == set(kept)


@side_by_side
async def test_only_the_orchestrator_itself_can_ask_in_a_users_name(tills, user):
    chat = tills.chat(user)
    await chat.client.threads.create(thread_id=chat.thread)
    for word in (user, ""):
        forged = {"Authorization": "", "X-Bulkheads-Own-Request": word}
        with pytest.raises(BulkheadsError, match="401"):
            await chat.request("DELETE", f"/threads/{chat.thread}", headers=forged)
    assert await threads(chat) == [chat.thread]


@pytest.fixture(scope="module")
async def aged(tills):
    """Threads by name, after changes to the database and a restart, which begins with a sweep."""
    names = ("idle", "daily", "never run", "released", "ownerless")
    chats = {name: tills.chat(name) for name in names}
    await asyncio.gather(
        chats["idle"].say(visit(1)),
        chats["daily"].say(visit(1)),
        chats["released"].say(visit(1)),
        chats["never run"].client.threads.create(),
        chats["ownerless"].send(ADD),
    )
    await asyncio.to_thread(tills.stop, ["orchestrator"])
    old = {"at": time.time() - 31 * DAY}
    await sql(tills, "UPDATE conversations SET used_at = :at WHERE user_id = 'idle'", **old)
    unread = "events = 0, head = 0, is_from_release = TRUE"
    await sql(tills, f"UPDATE conversations SET {unread} WHERE user_id = 'released'")
    aging = "UPDATE bulkheads_threads SET used_at = :at WHERE owner = :owner"
    for name in names:
        assert await sql(tills, aging, owner=name, **old) == 1
    await sql(tills, "DELETE FROM bulkheads_threads WHERE owner = 'ownerless'")
    later = {"at": time.time() + DAY}  # as if a squatter's conversation had come first
    await sql(tills, "UPDATE conversations SET began_at = :at WHERE user_id = 'ownerless'", **later)
    await asyncio.to_thread(tills.up, ["orchestrator"])
    return chats


async def test_a_thread_is_deleted_when_its_conversation_expires_and_not_before(tills, aged):
    unused = ("idle", "never run", "released")

    async def is_swept():
        owners = {owner for (owner,) in await sql(tills, "SELECT owner FROM bulkheads_threads")}
        return not owners & set(unused)

    await eventually(is_swept, 30)
    for name in unused:
        assert await threads(aged[name]) == await listed(aged[name]) == []
    assert await in_thread(aged["daily"]) == [visit(1), "Visit 1 at alpha."]
    await aged["idle"].say(visit(2))
    assert await in_thread(aged["idle"]) == [visit(2), "Visit 2 at alpha."]


async def test_the_server_has_no_date_of_its_own_for_deleting_a_thread(tills):
    for folder in (ROOT, tills.folder("orchestrator")):
        assert "ttl" not in json.loads((folder / "langgraph.json").read_text()).get(
            "checkpointer", {}
        )


async def is_kept_out(stranger, thread):
    """Each way to take or to read a thread is refused, or finds nothing."""
    runs, own = stranger.client.runs, stranger.client.threads
    making = {"if_not_exists": "create"}
    for attempt in (
        lambda: own.create(thread_id=thread, graph_id="orchestrator"),
        lambda: own.create(thread_id=thread, if_exists="do_nothing"),
        lambda: runs.wait(thread, "orchestrator", input=message("Mine."), **making),
        lambda: runs.wait(thread, "orchestrator", command=APPROVE, **making),
        lambda: own.update_state(thread, message("Mine.")),
        lambda: own.update(thread, metadata={"mine": True}),
        lambda: own.get_state(thread),
        lambda: own.delete(thread),
    ):
        with pytest.raises(HTTPStatusError) as refusal:
            await attempt()
        assert refusal.value.response.status_code in (404, 409)
    return await threads(stranger) == await listed(stranger) == []


async def test_a_stranger_cannot_take_a_thread_that_has_outlived_its_owners_row(tills, aged):
    owner = aged["ownerless"]
    assert await is_kept_out(tills.chat("stranger"), owner.thread)
    await AgUi.of(tills, "squatter", thread=owner.thread).say("Mine.")
    assert statuses(await owner.decide("approve")) == ["ok"]
    assert await dollars(tills, "ownerless") == 1
    assert "Mine." not in await in_thread(owner)


async def test_a_conversation_that_began_by_ag_ui_keeps_its_threads_id_for_its_user(tills):
    owner = tills.chat("first by ag-ui")
    await AgUi.of(tills, "first by ag-ui", thread=owner.thread).say(visit(1))
    assert await is_kept_out(tills.chat("stranger"), owner.thread)
    await AgUi.of(tills, "second by ag-ui", thread=owner.thread).say("Mine.")
    with pytest.raises(HTTPStatusError, match="not found"):
        await tills.chat("second by ag-ui").client.threads.create(thread_id=owner.thread)
    await owner.say(visit(2))
    assert (await in_thread(owner))[::2] == [visit(1), visit(2)]


async def test_a_crash_gives_no_young_thread_to_a_stranger_even_if_it_never_had_a_run(tills):
    ran, updated = tills.chat("ran"), tills.chat("updated")
    await ran.client.runs.wait(
        ran.thread, "orchestrator", input=message(visit(1)), if_not_exists="create"
    )
    made = await updated.client.threads.create(graph_id="orchestrator")
    await updated.client.threads.update_state(
        made["thread_id"], message("Secret."), as_node="answer"
    )
    await asyncio.to_thread(tills.kill, "orchestrator")
    # `langgraph dev` may have forgotten them. This makes it certain, and that `up` restores none.
    run_folder = tills.home / "run/orchestrator"
    for path in (*run_folder.glob(".langgraph_api/*"), *run_folder.glob("unsaved")):
        path.unlink()
    await restart(tills, "orchestrator")

    for thread in (ran.thread, made["thread_id"]):
        assert await is_kept_out(tills.chat("stranger"), thread)
    await ran.say(visit(2))
    assert (await in_thread(ran))[::2] == [visit(1), visit(2)]
