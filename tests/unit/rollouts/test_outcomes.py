"""What a rollout counts against a candidate, and what it must not."""

import asyncio
import itertools

import pytest
from langchain_core.messages import AIMessage

from bulkheads import Call, Expert, NeedsInput, Refused
from bulkheads.admin.rollouts.revisions import Revisions
from tests.fleets import eventually, task
from tests.unit.rollouts.test_judge import Talker, talking
from tests.unit.rollouts.tills import (
    ASK,
    AUTO,
    REFUND,
    TOTAL,
    USERS,
    Base,
    Refund,
    others,
    raising,
    rolling,
    till,
    verdict,
)


@pytest.mark.parametrize("stages", [["shadow", 100], [5, 100]])
@pytest.mark.parametrize(
    ("first", "why"),
    [(raising(Refused("No.")), "refusals"), (raising(NeedsInput("Which?")), "questions")],
)
async def test_a_candidate_that_never_answers_is_rolled_back_at_its_first_stage(first, why, stages):
    async with rolling(till(first=first)) as rollout:
        await rollout.start(stages=stages, **AUTO)
        users = USERS if "shadow" in stages else [*await rollout.moved(4), *USERS]
        status = await rollout.use(*[TOTAL] * 3, users=users)
    assert (status["state"], status["stage"]) == ("rolled_back", stages[0])
    assert why in status["reason"]


async def test_one_users_crash_ends_no_rollout_but_is_shown_to_the_operator():
    async with rolling(till(first=raising(KeyError(), "ann"))) as rollout:
        await rollout.start(**AUTO)
        await rollout.use(*[TOTAL] * 20, users=["ann"])
        status = await rollout.use(TOTAL)
    assert (status["state"], status["stage"]) == ("running", "shadow")
    assert status["evidence"]["unaccepted"] == ["total: status ok → failed"]


async def test_a_crash_that_the_candidate_has_mended_asks_nobody():
    async with rolling(till(), till(first=raising(KeyError(), "ann"))) as rollout:
        await rollout.start()
        assert verdict(await rollout.use(TOTAL))[0] == "pass"


@pytest.mark.parametrize(("stages", "state"), [([50, 100], "rolled_back"), ([100], "running")])
async def test_rejected_proposals_count_while_both_revisions_have_users(stages, state):
    async with rolling(till()) as rollout:
        await rollout.start(stages=stages)
        await rollout.use(REFUND, users=["user-0"])
        moved = await rollout.moved(4)
        for user in dict.fromkeys([*moved, *(f"user-{n}" for n in range(8))]):
            chat = rollout.chat(user)
            await chat.send(*[REFUND] * 4)
            await chat.decide(*["reject" if user in moved else "approve"] * 4)
        status = await rollout.status()
    assert status["state"] == state
    assert ("rejected proposals" in verdict(status)[1]) == (state == "rolled_back")


async def test_a_model_that_uses_up_its_budget_has_not_answered():
    calls = ({"name": "total", "args": {}, "id": str(n)} for n in itertools.count())
    looping = Talker(messages=(AIMessage("", tool_calls=[call]) for call in calls))
    async with rolling(till(model=looping), talking("A lot.")) as rollout:
        await rollout.start()
        evidence = (await rollout.use(ASK, users=["ann"]))["evidence"]
    assert evidence["candidate"]["refusals"] == 1
    assert evidence["unaccepted"] == ["instructions: status ok → skipped"]


@pytest.mark.parametrize("min_samples", [1, 4])  # at 1, the stage soon has copies enough
async def test_users_whom_both_revisions_refuse_do_not_count_against_the_candidate(min_samples):
    refused = []

    async def first(call):
        if call.user in refused:
            raise Refused("You have no account.")

    async with rolling(till(first=first), till(first=first)) as rollout:
        await rollout.start(stages=[50, 100], min_samples=min_samples)
        moved = await rollout.moved(6)
        refused += moved[2:]
        await rollout.use(*[TOTAL] * 2, users=[*moved[:2], *others(moved)], times=3)
        await rollout.use(*[TOTAL] * 6, users=moved[:2])
        status = await rollout.use(*[TOTAL] * 10, users=refused)
    assert (status["evidence"]["candidate"]["refusals"], verdict(status)[0]) == (40, "pass")


def canceller(before):
    expert = Expert("till", "Cancels.", tables=Base.metadata)

    @expert.write(scope="till:write")
    async def cancel(call: Call, n: int) -> None:
        """Cancel it, and ask nobody."""
        await before(call, n)
        await call.confirm(f"Cancel {n}", required=False)

    return expert


async def test_equal_revisions_of_a_write_have_equal_figures(monkeypatch):
    ask = Revisions.ask

    async def writing_last(self, side, task, approval=None, **options):
        if approval:  # a copy that came after the write would not be counted
            await asyncio.gather(*rollout.admin.background.tasks)
        return await ask(self, side, task, approval, **options)

    async def before(call, n):
        if n % 2:
            raise Refused("It has been shipped.")
        await asyncio.sleep(0.01)  # so that the call and its copy overlap
        call.db.add(Refund(owner=call.user))
        await call.db.flush()

    monkeypatch.setattr(Revisions, "ask", writing_last)
    async with rolling(canceller(before), canceller(before)) as rollout:
        await rollout.start()
        status = await rollout.use(*(task("till", "cancel", n=n) for n in (1, 2)))
    for side in ("stable", "candidate"):
        figures = status["evidence"][side]
        assert (figures["calls"], figures["refusals"], figures["errors"]) == (12, 6, 0)


async def test_a_copy_that_is_refused_because_it_came_after_the_write_is_not_counted(monkeypatch):
    done, copy = set(), Revisions.copy

    async def before(call, n):
        if call.user in done:
            raise Refused("It has been cancelled.")

    async def late(self, side, task):
        await eventually(lambda: self.who.user in done)
        return await copy(self, side, task.model_copy(update={"request_key": None}))

    monkeypatch.setattr(Revisions, "copy", late)
    async with rolling(canceller(before), canceller(before)) as rollout:
        await rollout.start()
        for user in USERS:
            await rollout.chat(user).send(task("till", "cancel", n=2))
            done.add(user)
        evidence = (await rollout.status())["evidence"]
    assert (evidence["candidate"]["refusals"], evidence["unaccepted"]) == (0, [])


async def test_a_candidate_that_refuses_what_stable_proposes_is_rolled_back():
    async with rolling(till(refund=None)) as rollout:
        await rollout.start()
        assert "refusals" in (await rollout.use(*[REFUND] * 3))["reason"]


async def test_rejecting_what_stable_proposed_is_not_held_against_the_candidate():
    async with rolling(till()) as rollout:
        await rollout.start(stages=["shadow", 99, 100])
        chats = [rollout.chat(user) for user in USERS]
        for chat in chats:
            await chat.send(REFUND)
        await rollout.post("/promote", force=True)
        await rollout.status()
        for chat in chats:
            await chat.decide("reject")
        assert (await rollout.status())["evidence"]["candidate"]["rejected"] == 0
