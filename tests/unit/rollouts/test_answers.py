"""What a rollout makes of the two revisions' answers to the same tasks."""

import asyncio
import random
import time
import uuid
from collections import Counter
from dataclasses import replace

import pytest

from bulkheads import BulkheadsError, Reply, Result, Task
from bulkheads.admin.rollouts import pairs, tables
from bulkheads.admin.rollouts.differences import unlike
from bulkheads.admin.rollouts.revisions import Revisions
from tests.fleets import eventually, statuses, task
from tests.unit.rollouts.tills import (
    AUTO,
    REFUND,
    TOTAL,
    USERS,
    in_turn,
    rolling,
    till,
    verdict,
)


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ({"city": "Oslo", "kg": 1}, {"kg": 1.0, "city": "Oslo"}, set()),
        ({"to": {"city": "Oslo", "kg": 1}}, {"to": {"city": "Bern", "kg": 1}}, {"data.to.city"}),
        ([{"kg": 1}, {"kg": 2}], [{"kg": 2}, {"kg": 1}], {"data.kg"}),
        ({"kg": 1}, {"kg": "1"}, {"data.kg"}),
        ({"kg": None}, {}, {"data.kg", "data"}),
        ({"card_4411": {"left": 5}}, {"card_4411": {"left": 6}}, {"data"}),
        ({"paid": {"my_lawyer": 5, "rent": None}}, {"paid": {"my_lawyer": 6}}, {"data.paid"}),
        ({"card_4411": 5}, {"card_4412": 5}, {"data"}),
    ],
)
def test_a_difference_names_fields_and_never_a_value_or_an_id(old, new, names):
    asked = Task(expert="post", operation="track")
    assert unlike(asked, *(Result.of(asked, "ok", data=each) for each in (old, new))) == names


async def test_an_unchanged_candidate_reaches_everyone_with_no_question_though_it_has_a_clock():
    async with rolling(till()) as rollout:
        await rollout.start(stages=["shadow", 50, 100], **AUTO)
        for _ in range(3):
            status = await rollout.use(TOTAL, REFUND, users=[*USERS, "gil", "hal"])
            assert status["evidence"]["differences"] == {}
    assert (status["state"], status["stage"]) == ("running", 100)
    assert [(each["action"], each["by"]) for each in status["history"]] == [
        ("promoted", "--auto")
    ] * 2
    assert "total: data.as_of" in status["evidence"]["noise"]


async def test_auto_keeps_to_the_stated_time_and_without_it_nothing_moves():
    async with rolling(till()) as rollout:
        for how in ({"auto": True, "stage_seconds": 3600}, {"stage_seconds": 0}):
            await rollout.start(**how)
            status = await rollout.use(TOTAL)
            assert (status["stage"], verdict(status)[0]) == ("shadow", "pass")
            due_at = status["started_at"] + 3600 if "auto" in how else None
            assert status["moves_on_at"] == due_at
            await rollout.post("/abort")


@pytest.mark.parametrize("stages", [["shadow", 100], [50, 100]])
@pytest.mark.parametrize(
    ("candidate", "kinds"),
    [
        (
            {"amount": "24,400.00"},
            ["total: answer", "total: data.total", "total: figures in answer"],
        ),
        ({"words": "That makes"}, ["total: answer"]),
        ({"refund": "180.00"}, ["refund: figures in proposal", "refund: proposal"]),
        ({"first": in_turn(Reply("Ask us.", {"total": "244.00"}))}, None),
    ],
)
async def test_a_real_difference_holds_the_stage_beside_any_noise(candidate, kinds, stages):
    async with rolling(till(**candidate)) as rollout:
        await rollout.start(stages=stages, **AUTO)
        status = await rollout.use(TOTAL, REFUND, users=[*USERS, "gil", "hal"])
        lost_a_field = ["total: answer", "total: data.as_of", "total: figures in answer"]
        assert status["evidence"]["unaccepted"] == (kinds or lost_a_field)
        assert (status["stage"], verdict(status)[0]) == (stages[0], "wait")
        with pytest.raises(BulkheadsError, match="An operator must accept"):
            await rollout.post("/promote")
        assert "244" not in str(status["evidence"]["differences"])
        assert (await rollout.chat().send(task("till", "refunds")))["results"][0]["data"] == 0


async def test_new_words_are_accepted_once_and_that_accepts_no_wrong_amount():
    async def wrong_for_zed(call):
        if call.user == "zed":
            return Reply("That makes $999.00, as of 1.", {"total": "244.00", "as_of": 1})
        return None

    async with rolling(till("That makes", first=wrong_for_zed)) as rollout:
        await rollout.start(stages=["shadow", 50, 100], **AUTO)
        await rollout.use(TOTAL)
        with pytest.raises(BulkheadsError, match="These wait: total: answer"):
            await rollout.post("/accept", {"kinds": ["total: everything"]})
        await rollout.post("/accept", {"kinds": ["total: answer"]})
        await rollout.status()
        status = await rollout.use(TOTAL, users=[*USERS, "gil", "hal"], times=2)
        assert (status["stage"], status["accepted"]) == (100, {"total: answer": "olga"})
        assert list(status["evidence"]["differences"]) == ["total: answer"]

        status = await rollout.use(TOTAL, users=["zed"])
        assert status["evidence"]["unaccepted"] == ["total: figures in answer"]
        await rollout.post("/abort")
        assert (await rollout.start())["evidence"]["differences"] == {}


async def test_a_random_choice_and_a_random_id_are_noise():
    rng = random.Random(1)

    async def greet(call):
        hello = rng.choice(["Hello", "Hi"])
        return Reply(f"{hello}, see {uuid.UUID(int=rng.getrandbits(128))}", {"hello": hello})

    async with rolling(till(first=greet), till(first=greet)) as rollout:
        await rollout.start()
        status = await rollout.use(TOTAL, times=5)
    assert (verdict(status)[0], status["evidence"]["differences"]) == ("pass", {})
    assert "total: data.hello" in status["evidence"]["noise"]


async def test_a_write_between_the_two_answers_is_no_difference_and_hides_none_later():
    before, after, wrong = (Reply("Here.", {"left": each}) for each in (5, 4, 400))
    stable, candidate = in_turn(before, *[after] * 99), in_turn(after, *[wrong] * 99)
    async with rolling(till(first=candidate), till(first=stable)) as rollout:
        await rollout.start()
        assert (await rollout.use(TOTAL, users=["ann"]))["evidence"]["differences"] == {}
        assert (await rollout.use(TOTAL))["evidence"]["unaccepted"] == ["total: data.left"]


async def test_a_field_that_is_new_on_each_call_is_learnt_and_then_costs_no_further_call():
    asked = []

    async def stamped(call):
        asked.append(call.user)
        return Reply("Here.", {"as_of": uuid.uuid4().hex})

    async with rolling(till(first=stamped), till(first=stamped)) as rollout:
        await rollout.start()
        for user in USERS:
            await rollout.use(TOTAL, users=[user])
    assert [asked.count(user) for user in USERS] == [3, 3, 3, 2, 2, 2]


async def test_a_wrong_proposal_is_seen_though_its_user_approves_at_once():
    async with rolling(till(refund="180.00")) as rollout:
        await rollout.start()
        ann, ask_stable = rollout.chat("ann"), rollout.admin.transport._experts.send
        approved = asyncio.Event()

        async def slow_to_ask_again(asked, who, *more):
            if who.shadow:
                await approved.wait()
            return await ask_stable(asked, who, *more)

        await ann.send(REFUND)
        rollout.admin.transport._experts.send = slow_to_ask_again
        assert statuses(await ann.decide("approve")) == ["ok"]
        approved.set()
        assert "refund: figures in proposal" in (await rollout.status())["evidence"]["unaccepted"]
        assert (await ann.send(task("till", "refunds")))["results"][0]["data"] == 1


async def test_no_stage_passes_while_a_difference_is_being_looked_into():
    asked, go_on = Counter(), asyncio.Event()

    async def slow_to_repeat(call):
        asked[call.user] += 1
        if asked[call.user] > 1:
            await go_on.wait()

    async with rolling(till(amount="1.00"), till(first=slow_to_repeat)) as rollout:
        await rollout.start(**AUTO)
        for user in USERS:
            await rollout.chat(user).send(TOTAL)
        await eventually(lambda: asked.total() == 2 * len(USERS))
        with pytest.raises(BulkheadsError, match="being asked for again"):
            await rollout.post("/promote")
        go_on.set()
        assert (await rollout.status())["evidence"]["unaccepted"]


@pytest.mark.parametrize("sealed", [False, True])
async def test_amounts_that_are_swapped_beside_a_clock_are_a_difference(sealed):
    def bill(paid, owed):
        async def first(call):
            now = time.time_ns()
            data = {"paid": paid, "owed": owed, "as_of": now}
            return Reply(f"You paid ${paid} and owe ${owed}, as of {now}.", data)

        return till(first=first)

    async with rolling(bill(10, 244), bill(244, 10), manifest={"sealed": sealed}) as rollout:
        await rollout.start()
        kinds = (await rollout.use(TOTAL))["evidence"]["unaccepted"]
    fields = ["total: data"] if sealed else ["total: data.owed", "total: data.paid"]
    assert kinds == ["total: answer", *fields, "total: figures in answer"]


async def test_a_wrong_total_for_some_users_is_not_outvoted_by_a_random_figure_beside_it():
    rng = random.Random(0)

    def bill(*wronged):
        async def first(call):
            return (
                f"It is ${24400 if call.user in wronged else 244}. Allow {rng.choice('23')} days."
            )

        return till(first=first)

    async with rolling(bill("ann", "bob"), bill()) as rollout:
        await rollout.start()
        for user in USERS * 4:
            status = await rollout.use(TOTAL, users=[user])
    assert "total: figures in answer" in status["evidence"]["unaccepted"]


async def test_keys_that_are_data_make_no_end_of_kinds(monkeypatch):
    monkeypatch.setattr(pairs, "_MOST_KINDS", 2)

    def by_user(amount):
        async def first(call):
            return Reply("Here.", {call.user: amount})

        return till(first=first)

    async with rolling(by_user(1), by_user(2)) as rollout:
        await rollout.start()
        for user in USERS:
            status = await rollout.use(TOTAL, users=[user])
    assert status["evidence"]["unaccepted"] == ["total: data", "total: data.ann", "total: data.bob"]


async def test_a_difference_waits_for_a_person_where_stable_cannot_be_asked_again(monkeypatch):
    async with rolling(till(amount="1.00", refund="180.00")) as rollout:
        await rollout.start(**AUTO)
        copy = Revisions.copy

        async def not_to_stable(self, side, task):
            tried = await copy(self, side, task)
            down = Result.of(task, "unavailable")
            return replace(tried, result=down) if side == "stable" else tried

        monkeypatch.setattr(Revisions, "copy", not_to_stable)
        now = await rollout.use(TOTAL)
        assert not now["evidence"]["unaccepted"]
        monkeypatch.setattr(tables, "_OPEN_SECONDS", 0)
        now = await rollout.status()
    assert (now["stage"], bool(now["evidence"]["unaccepted"])) == ("shadow", True)


async def test_a_wrong_value_that_comes_and_goes_is_not_learnt_as_noise():
    right, wrong = (Reply("Here.", {"left": each}) for each in (4, 400))
    async with rolling(till(first=in_turn(wrong, right)), till(first=in_turn(right))) as rollout:
        await rollout.start()
        seen = [(await rollout.use(TOTAL, users=[user]))["evidence"] for user in USERS]
    assert [each["unaccepted"] for each in seen] == [[]] * 5 + [["total: data.left"]]
    assert not any(each["noise"] for each in seen)
