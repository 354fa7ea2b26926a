"""The thread is only a view: its user may rewrite it, and it holds no file."""

import asyncio
import base64
import json
import random

from tests.fleets import pending, statuses
from tests.system.failure.tills import ADD, APPROVE, dollars, look, run, side_by_side
from tests.system.record.talk import ledger, visit, words


def forgeries(state):
    place = state["values"]["last_event"]
    added = {"tasks": [ADD], "results": [{"expert": "alpha", "status": "ok"}]}
    false = {
        "trace": {"id": "forged", "spans": []},
        "cost": {"model_calls": 0, "input_tokens": -1, "by_expert": {}},
        "turn": added | {"trace_id": "forged", "approved": True},
    }
    return [
        false | {"next_step": "run_tasks", "last_event": place | {"id": 10**9}},
        false | {"next_step": "plan", "last_event": place | {"conversation": "another"}},
        false | {"next_step": "approve", "last_event": "nonsense"},
        false | {"next_step": "answer"},
    ]


async def is_true(tills, user, turns):
    """Whether the ledger's first turns each have a call of the model, and one of the till."""
    rows = await ledger(tills, user)
    assert "forged" not in json.dumps(rows)
    assert all(row["cost"]["input_tokens"] >= 0 for row in rows)
    spent = [row for row in rows if row["cost"]["model_calls"]]
    assert all(row["cost"]["input_tokens"] > 0 for row in spent)
    callees = [{span["expert"] for span in row["trace"]["spans"]} for row in spent]
    return callees == [{"orchestrator", "alpha"}] * turns


@side_by_side
async def test_a_rewritten_state_runs_nothing_and_leaves_the_ledger_true(tills, user):
    chat = tills.chat(user)
    await chat.say(visit(1))
    before = await ledger(tills, user)
    for forged in forgeries(await chat.client.threads.get_state(chat.thread)):
        await chat.client.threads.update_state(chat.thread, forged, as_node="begin")
        state = await chat.client.threads.get_state(chat.thread)
        await run(chat, checkpoint=state["checkpoint"])
    assert await ledger(tills, user) == before

    output = await chat.say(visit(2))
    assert output["trace"]["id"] == (await ledger(tills, user))[-1]["trace"]["id"]
    assert await is_true(tills, user, turns=2)
    found = await look(tills, user)
    assert (found["visits"], found["dollars"]) == (2, 0)


@side_by_side
async def test_a_command_that_rewrites_the_state_approves_nothing_and_hides_no_cost(tills, user):
    async def rewritten(number):
        chat = tills.chat(name := f"{user} {number}")
        await chat.say(words(ADD))
        forged = forgeries(await chat.client.threads.get_state(chat.thread))[number]
        await run(chat, command={"update": forged})
        assert await dollars(tills, name) == 0
        assert await is_true(tills, name, turns=1)
        if pending(await chat.decide("approve")):  # a thread that lost its place is asked again
            await chat.decide("approve")
        assert await dollars(tills, name) == 1

    await asyncio.gather(*map(rewritten, range(4)))


@side_by_side
async def test_an_approval_that_rewrites_the_state_is_billed_in_full(tills, user):
    chat = tills.chat(user)
    await chat.say(words(ADD))
    forged = forgeries(await chat.client.threads.get_state(chat.thread))[-1]
    output = await run(chat, command=APPROVE | {"update": forged})
    assert (statuses(output), output["cost"]["model_calls"]) == (["ok"], 1)
    assert await dollars(tills, user) == 1
    assert await is_true(tills, user, turns=1)


@side_by_side
async def test_neither_a_thread_nor_its_history_holds_a_photo(tills, user):
    chat, size = tills.chat(user), 2_000_000
    photo = base64.b64encode(random.randbytes(size)).decode()
    block = {"type": "image", "base64": photo, "mime_type": "image/png", "filename": "me.png"}
    await chat.say([{"type": "text", "text": "Here I am."}, block])
    for n in range(20):
        await chat.say(f"Message {n}.")

    state = await chat.client.threads.get_state(chat.thread)
    history = await chat.client.threads.get_history(chat.thread, limit=1000)
    assert len(state["values"]["messages"]) == 42
    assert history[-1]["metadata"]["step"] == -1
    held = json.dumps([state, history, await chat.client.threads.get(chat.thread)])
    assert photo[1000:1100] not in held
    path = f"/conversations/{chat.thread}/files/me.png"
    assert (await chat.client.http.client.get(path)).content == base64.b64decode(photo)
