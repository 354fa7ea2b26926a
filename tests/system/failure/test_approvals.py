"""Approvals and repeats, across real servers, on an expert whose write can repeat."""

import asyncio
import time
from contextlib import suppress

import httpx
from langgraph_sdk.errors import BadRequestError, RateLimitError

from bulkheads.fleet.experts import ExpertClient
from bulkheads.manifest import AUDIT_SCOPE
from tests.fleets import pending, reply, statuses, task
from tests.system.failure.tills import ADD, APPROVE, dollars, look, restart, run, side_by_side

TILLS = ("alpha", "beta", "gamma")


def edit(**arguments):
    return {"type": "edit", "edited_action": {"name": "add", "args": arguments}}


async def resumes_at_once(chat, count, command=APPROVE):
    """Every one of these has arrived before the first has done anything that a user could see."""
    runs = chat.client.runs

    async def click():
        # Aegra turns a resume away while another one runs, and so does a user's full share.
        with suppress(BadRequestError, RateLimitError):
            return await runs.create(chat.thread, "orchestrator", command=command)

    made = await asyncio.gather(*(click() for _ in range(count)))
    await asyncio.gather(*(runs.join(chat.thread, each["run_id"]) for each in made if each))


async def checkpoint_before(chat, node):
    history = await chat.client.threads.get_history(chat.thread, limit=100)
    return [state for state in history if node in state["next"]][-1]["checkpoint"]


@side_by_side
async def test_three_proposals_are_one_interrupt_and_each_is_decided_on_its_own(tills, user):
    chat = tills.chat(user)
    asked = await chat.send(task("alpha", "visit"), *(task(till, "add") for till in TILLS))
    assert len(asked["__interrupt__"]) == 1
    assert [each["description"] for each in pending(asked)] == [f"Add $1 at {t}" for t in TILLS]
    assert statuses(asked) == ["ok", *["needs_approval"] * 3]

    done = await chat.decide("reject", "approve", "reject")
    assert statuses(done) == ["ok", "rejected", "ok", "rejected"]
    assert [await dollars(tills, user, till) for till in TILLS] == [0, 1, 0]
    assert (await look(tills, user))["visits"] == 1
    assert "Not done, as you declined it: Add $1 at alpha" in reply(done)


@side_by_side
async def test_twenty_simultaneous_resumes_add_once(tills, user):
    chat = tills.chat(user)
    await chat.send(ADD)
    await resumes_at_once(chat, 20)
    assert await dollars(tills, user) == 1


async def double_clicked(tills, user):
    """A chat whose first write, of $1, was approved twice at once. A write of $10 follows it."""
    chat = tills.chat(user)
    await chat.send(ADD | {"id": "one"}, task("alpha", "add", after=["one"], dollars=10))
    await resumes_at_once(chat, 2)
    return chat


@side_by_side
async def test_a_double_click_never_approves_the_next_proposal(tills, user):
    chat = await double_clicked(tills, user)
    assert await dollars(tills, user) == 1
    await run(chat, command=APPROVE)
    assert await dollars(tills, user) == 11


@side_by_side
async def test_a_run_with_no_input_after_a_double_click_only_asks_again(tills, user):
    chat = await double_clicked(tills, user)
    state = await chat.client.threads.get_state(chat.thread)
    again = await run(chat, checkpoint=state["checkpoint"])
    assert [each["description"] for each in pending(again)] == ["Add $10 at alpha"]
    assert await dollars(tills, user) == 1
    await run(chat, command=APPROVE)
    assert await dollars(tills, user) == 11


@side_by_side
async def test_a_late_click_that_names_its_interrupt_approves_nothing_else(tills, user):
    chat = tills.chat(user)
    first = await chat.send(ADD | {"id": "one"}, task("alpha", "add", after=["one"], dollars=10))
    assert pending(await chat.decide("approve"))
    await run(chat, command={"resume": {first["__interrupt__"][0]["id"]: APPROVE["resume"]}})
    assert await dollars(tills, user) == 1


async def repeated_from(node, tills, user):
    chat = tills.chat(user)
    await chat.send(ADD)
    await chat.decide("approve")
    output = await run(chat, checkpoint=await checkpoint_before(chat, node))
    if pending(output):
        output = await run(chat, command=APPROVE)
    assert statuses(output) == ["ok"]
    assert await dollars(tills, user) == 1


@side_by_side
async def test_a_replay_from_any_old_checkpoint_adds_once(tills, user):
    nodes = ("__start__", "begin", "run_tasks", "answer", "approve")
    await asyncio.gather(*(repeated_from(node, tills, user + node) for node in nodes))


@side_by_side
async def test_a_regenerate_adds_once_but_the_same_request_again_adds_again(tills, user):
    chat = tills.chat(user)
    await chat.send(task("alpha", "visit"))
    before = (await chat.client.threads.get_state(chat.thread))["checkpoint"]
    await chat.send(ADD)
    await chat.decide("approve")
    again = await run(chat, input={"tasks": [ADD]}, checkpoint=before)
    assert (statuses(again), await dollars(tills, user)) == (["ok"], 1)

    await chat.send(ADD)
    await chat.decide("approve")
    assert await dollars(tills, user) == 2


@side_by_side
async def test_a_callers_own_key_holds_across_threads(tills, user):
    chat = tills.chat(user)
    await chat.send(ADD, idempotency_key="k1")
    await chat.decide("approve")
    same, other, theirs = await asyncio.gather(
        tills.chat(user).send(ADD, idempotency_key="k1"),
        tills.chat(user).send(ADD, idempotency_key="k2"),
        tills.chat("someone else").send(ADD, idempotency_key="k1"),
    )
    assert statuses(same) == ["ok"]
    assert statuses(other) == statuses(theirs) == ["needs_approval"]
    assert await dollars(tills, user) == 1


@side_by_side
async def test_one_experts_writes_run_in_plan_order_and_equal_ones_both_count(tills, user):
    chat = tills.chat(user)
    notes = ["c", "a", "a", "b"]
    writes = [task("alpha", "add", id=str(n), note=note) for n, note in enumerate(notes)]
    await chat.send(*writes, task("alpha", "look", after=["3"]))
    done = await chat.decide(*["approve"] * 4)
    assert done["results"][-1]["data"]["notes"] == notes


@side_by_side
async def test_edited_arguments_are_checked_again(tills, user):
    chat = tills.chat(user)
    await chat.send(*[ADD] * 4)
    done = await chat.decide(
        edit(dollars=7), edit(dollars=101), edit(dollars="many"), edit(note="x" * 20_001)
    )
    assert statuses(done) == ["ok", "refused", "refused", "refused"]
    assert "At most $100" in reply(done)
    assert await dollars(tills, user) == 7


@side_by_side
async def test_a_wrong_answer_decides_nothing_and_says_why(tills, user):
    chat = tills.chat(user)
    await chat.send(ADD)
    renamed = {"type": "edit", "edited_action": {"name": "double", "args": {}}}
    for decisions, why in [(["approve"] * 2, "Give 1"), (["yes"], "type"), ([renamed], "name add")]:
        again = await chat.decide(*decisions)
        assert why in again["__interrupt__"][0]["value"]["error"]
    assert statuses(await chat.decide("approve")) == ["ok"]
    assert await dollars(tills, user) == 1


@side_by_side
async def test_a_changed_effect_is_asked_again(tills, user):
    chat = tills.chat(user)
    await chat.send(ADD, task("alpha", "double"))
    again = await chat.decide("approve", "approve")
    assert [each["description"] for each in pending(again)] == ["Double $1"]
    assert statuses(await chat.decide("approve")) == ["ok", "ok"]
    assert await dollars(tills, user) == 2


@side_by_side
async def test_a_new_message_declines_what_is_pending_for_good_and_says_so(tills, user):
    chat = tills.chat(user)
    await chat.send(ADD)
    waiting = await checkpoint_before(chat, "approve")
    moved_on = await chat.send(task("alpha", "visit"))
    assert "declined this, so it was not done: Add $1" in reply(moved_on)
    assert not pending(moved_on)
    with suppress(httpx.HTTPStatusError):  # Aegra itself refuses to resume a thread that moved on
        await run(chat, checkpoint=waiting, command=APPROVE)
    assert await dollars(tills, user) == 0


@side_by_side
async def test_the_audit_record_says_who_what_when_and_by_which_revision(tills, user):
    chat = tills.chat(user)
    await chat.send(ADD, task("alpha", "add", dollars=2))
    before = time.time()
    await chat.decide("reject", "approve")
    experts = ExpertClient("orchestrator", tills.settings)
    (record,) = await experts.request("GET", "alpha", "/audit", user=user, scopes=[AUDIT_SCOPE])
    await experts.aclose()
    told = [record[key] for key in ("user_id", "actor", "operation", "arguments", "revision")]
    revision = tills.health(tills.urls()["alpha"])["revision"]
    assert told == [user, "orchestrator", "add", {"dollars": 2}, revision]
    assert before <= record["approved_at"] <= record["recorded_at"]


async def test_a_pending_approval_survives_a_crash_of_both_sides(tills):
    chat = tills.chat("survivor")
    await chat.send(task("beta", "visit"), ADD)
    await restart(tills, "orchestrator", "alpha")
    assert statuses(await chat.decide("approve")) == ["ok", "ok"]
    assert await dollars(tills, "survivor") == 1
    assert (await look(tills, "survivor", "beta"))["visits"] == 1
