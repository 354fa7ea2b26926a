"""An operation stays on stable until it has been compared, and while a difference waits."""

import asyncio
import itertools
import time

import pytest
from langchain_openai import ChatOpenAI

from bulkheads import BulkheadsError, Call, Expert, Refused, Reply, Task
from bulkheads.admin.rollouts import learning
from bulkheads.admin.rollouts.pairs import Pair
from bulkheads.admin.rollouts.revisions import Revisions
from bulkheads.fleet.transport import Principal
from bulkheads.testing import ScriptedModel
from tests.fleets import reply, statuses, task
from tests.stand_ins.office_users import decide, ticket_of
from tests.unit.rollouts.test_judge import talking
from tests.unit.rollouts.tills import ASK, AUTO, REFUND, TOTAL, USERS, rolling, till

REFUNDS, CREDIT = task("till", "refunds"), task("till", "credit")


async def answer(rollout, asked=TOTAL, user="ann"):
    """What the user reads and which revision said it, once the rollout has learnt from that."""
    output = await rollout.chat(user).send(asked)
    await rollout.status()
    return reply(output), output["results"][0]["revision"]


async def test_an_operation_moves_once_it_has_been_compared_and_the_card_names_the_rest():
    async with rolling(till()) as rollout:
        await rollout.start(stages=[100])
        assert [(await answer(rollout))[1] for _ in range(2)] == ["v1", "v2"]
        evidence = (await rollout.status())["evidence"]
    assert evidence["uncompared"] == ["instructions", "refund", "refunds"]


async def test_a_wrong_read_that_the_shadow_stage_never_saw_reaches_nobody():
    async with rolling(till(amount="2,440.00")) as rollout:
        await rollout.start(stages=["shadow", 100], **AUTO)
        assert (await rollout.use(REFUNDS))["stage"] == 100
        for user in USERS:
            text, revision = await answer(rollout, user=user)
            assert ("$244.00" in text, revision) == (True, "v1")
        assert (await answer(rollout, REFUNDS))[1] == "v2"
        evidence = (await rollout.status())["evidence"]
        assert evidence["held_back"] == ["instructions", "total"]

        await rollout.post("/accept", {"kinds": evidence["unaccepted"]})
        assert "$2,440.00" in (await answer(rollout))[0]


@pytest.mark.parametrize("sealed", [False, True])
async def test_a_figure_that_is_wrong_for_one_user_beside_a_clock_never_reaches_that_user(sealed):
    async def wrong_for_zed(call):
        if call.user == "zed":
            return Reply("You have spent $999.00, as of 1.", {"total": "244.00", "as_of": 1})
        return None

    async with rolling(till(first=wrong_for_zed), manifest={"sealed": sealed}) as rollout:
        await rollout.start(stages=[100])
        assert [(await answer(rollout, user=user))[1] for user in USERS[:3]] == ["v1", "v2", "v2"]
        assert "$244.00" in (await answer(rollout, user="zed"))[0]
        (anns,) = (await rollout.chat("ann").send(TOTAL))["results"]
        assert (anns["revision"], anns["retries"]) == ("v1", 0)


async def test_two_refusals_or_two_empty_lists_are_no_comparison():
    async def nothing_yet(call):
        if call.user == "ann":
            raise Refused("Who are you?")
        return Reply("Nothing.", {"bills": [], "stale": False}) if call.user == "bob" else None

    async with rolling(till(first=nothing_yet), till(first=nothing_yet)) as rollout:
        await rollout.start(stages=[100])
        assert [(await answer(rollout, user=user))[1] for user in USERS[:4]] == ["v1"] * 3 + ["v2"]


async def test_a_call_of_a_user_who_is_not_moved_yet_compares_its_operation():
    async with rolling(till()) as rollout:
        await rollout.start(stages=[1, 100])
        (moved,) = await rollout.moved(1)
        await answer(rollout, user=f"user-{int(moved.partition('-')[2]) + 1}")
        assert (await answer(rollout, user=moved))[1] == "v2"


async def test_a_write_whose_proposal_differs_is_proposed_and_applied_once_by_stable():
    async with rolling(till(refund="180.00")) as rollout:
        await rollout.start(stages=[100])
        for user in USERS[:2]:
            chat = rollout.chat(user)
            assert "Refund $18.00" in reply(await chat.send(REFUND))
            await rollout.status()
            done = await chat.decide("approve")
            assert (statuses(done), done["results"][0]["revision"]) == (["ok"], "v1")
        assert (await rollout.chat().send(REFUNDS))["results"][0]["data"] == 2


async def test_a_stable_revision_that_hangs_does_not_hold_up_the_candidates_users(monkeypatch):
    monkeypatch.setattr(learning, "CHECK_SECONDS", 0.01)

    go_on, ended = asyncio.Event(), []

    async def hang(call):
        if call.user == "bob":
            try:
                await go_on.wait()
            finally:
                ended.append(call.user)

    async with rolling(till(), till(first=hang)) as rollout:
        await rollout.start(stages=[100])
        await answer(rollout)
        assert (await rollout.chat("bob").send(TOTAL))["results"][0]["revision"] == "v2"
        assert not ended
        go_on.set()
        await rollout.status()
    assert "bob" in ended


async def test_a_check_that_runs_out_of_time_gives_stables_answer(monkeypatch):
    async with rolling(till()) as rollout:
        await rollout.start(stages=[100])
        await answer(rollout)
        monkeypatch.setattr(learning, "CHECK_SECONDS", 2)
        monkeypatch.setattr(Pair, "is_in_doubt", lambda _: asyncio.Event().wait())
        assert (await answer(rollout))[1] == "v1"


async def test_a_clock_hides_no_wrong_total_from_a_task_in_words():
    async def wrong_for_zed(call):
        data = {"total": "244.00", "as_of": 1}
        return Reply("You have spent $999.00, as of 1.", data) if call.user == "zed" else None

    asked = ASK | {"instruction": "Sum what I have spent, total"}
    async with rolling(till(first=wrong_for_zed)) as rollout:
        await rollout.start(stages=[100])
        assert [(await answer(rollout, asked, user))[1] for user in USERS[:2]] == ["v1", "v2"]
        assert "$244.00" in (await answer(rollout, asked, "zed"))[0]


async def test_where_a_models_figures_are_noise_one_that_stable_never_gave_reaches_nobody():
    first = [f"It is $90.25 for {n} days." for n in range(3)]
    stable, candidate = (
        talking(first[0], first[2], "$90.25"),
        talking(first[1], "$90.25", "$902.50"),
    )
    async with rolling(candidate, stable) as rollout:
        await rollout.start(stages=[100])
        await answer(rollout, ASK)
        assert "instructions: figures in answer" in (await rollout.status())["evidence"]["noise"]
        told = [await answer(rollout, ASK, user) for user in USERS[:2]]
    assert [revision for _, revision in told] == ["v2", "v1"]
    assert "902" not in str(told)


def crediting(amount, *, required=False, clock=False, **terms):
    expert = Expert("till", "Counts money.")

    @expert.write(scope="till:write")
    async def credit(call: Call) -> str:
        """Give a credit."""
        given = amount(call.user)
        effect = f"Credit ${given} {time.time_ns() if clock else ''}"
        await call.confirm(effect, required=required, **terms)
        return f"Credited ${given}."

    return expert


@pytest.mark.parametrize("required", [False, True])
async def test_the_candidate_applies_only_what_it_has_proposed(required):
    tries = itertools.count()

    def wrong_for_zed(user):
        if user == "zed" and next(tries) == 0:
            raise KeyError
        return 180 if user == "zed" else 18

    stable, candidate = (crediting(it, required=required) for it in (lambda _: 18, wrong_for_zed))
    async with rolling(candidate, stable) as rollout:
        await rollout.start(stages=[100])
        for user, revision in (("ann", "v1"), ("bob", "v2"), ("zed", "v1")):
            output = await (chat := rollout.chat(user)).send(CREDIT)
            await rollout.status()
            (done,) = (await chat.decide("approve") if required else output)["results"]
            assert (done["answer"], done["revision"]) == ("Credited $18.", revision)


async def test_an_approvers_yes_goes_to_the_revision_that_proposed_the_write():
    revisions = (crediting(lambda _: 18, required=True, approver="maria") for _ in range(2))
    async with rolling(*revisions) as rollout:
        await rollout.start(stages=[100])
        tickets = []
        for user in USERS[:2]:
            tickets.append(await ticket_of(rollout.chat(user), CREDIT))
            await rollout.status()
        for ticket in tickets:
            await decide(rollout.chat("maria"), ticket)
        audits = [
            await rollout.chat(user).request("GET", f"/audit?user={user}") for user in USERS[:2]
        ]
    assert [[row["revision"] for row in it["writes"]["till"]] for it in audits] == [["v1"], ["v2"]]


async def test_a_clock_in_the_effect_of_a_write_that_asks_nobody_is_noise():
    async with rolling(*(crediting(lambda _: 18, clock=True) for _ in range(2))) as rollout:
        await rollout.start()
        evidence = (await rollout.use(CREDIT))["evidence"]
    assert (evidence["unaccepted"], "credit: proposal" in evidence["noise"]) == ([], True)


async def test_a_copy_that_only_repeats_stables_write_is_no_comparison(monkeypatch):
    is_done, copy = asyncio.Event(), Revisions.copy

    async def late(*given):
        await is_done.wait()
        return await copy(*given)

    monkeypatch.setattr(Revisions, "copy", late)
    async with rolling(crediting(lambda _: 180), crediting(lambda _: 18)) as rollout:
        await rollout.start()
        await rollout.chat("ann").send(CREDIT)
        is_done.set()
        assert "credit" in (await rollout.status())["evidence"]["uncompared"]


async def test_once_it_is_deployed_the_candidate_is_not_compared_with_itself():
    async with rolling(till()) as rollout:
        await rollout.start(stages=[100])
        rollout.stable.settings.revision = "v2"
        assert "total" in (await rollout.use(TOTAL, users=["ann"]))["evidence"]["uncompared"]


async def test_a_streamed_answer_stops_before_a_figure_that_is_not_checked_yet():
    def says(zeds):
        return lambda request: f"You have spent {zeds if 'zed' in str(request) else 244} dollars."

    with ScriptedModel(says(244)) as right, ScriptedModel(says(999)) as wrong:
        old, new = (ChatOpenAI(base_url=each.url, api_key="none") for each in (right, wrong))
        async with rolling(till(model=new), model=old) as rollout:
            await rollout.start(stages=[100])
            await answer(rollout, ASK)
            for user in ("ann", "zed"):
                asked, pieces = Task(**ASK | {"instruction": f"I am {user}."}), []
                who = Principal(user, "customer", on_text=pieces.append)
                result = await rollout.admin.transport.send(asked, who)
                assert "".join(pieces).strip() == "You have spent"
                assert result.answer == "You have spent 244 dollars."
                assert result.revision == ("v1" if user == "zed" else "v2")


async def test_a_job_cannot_be_compared_and_moves_with_the_stage():
    def with_a_job():
        expert = Expert("till", "Counts money.")

        @expert.read(scope="till:read", job=True)
        async def audit(call: Call) -> str:
            """Check the books."""
            return "Fine."

        return expert

    async with rolling(with_a_job(), with_a_job()) as rollout:
        status = await rollout.start(stages=[100])
        assert (await answer(rollout, task("till", "audit")))[1] == "v2"
    assert (status["not_comparable"], status["evidence"]["uncompared"]) == (
        ["audit"],
        ["instructions"],
    )


async def test_nothing_finishes_or_says_to_deploy_while_a_difference_waits():
    async with rolling(till("That makes")) as rollout:
        assert (await rollout.start(stages=[100]))["next_step"] == "deploy"
        assert (await rollout.use(TOTAL))["next_step"] == "accept"
        rollout.stable.settings.revision = "v2"
        for action in ("/finish", "/promote"):
            with pytest.raises(BulkheadsError, match=r"must be accepted first.*total: answer"):
                await rollout.post(action)
        rollout.candidate.settings.revision = "gone"
        assert (await rollout.status())["state"] == "running"
        accepted = await rollout.post("/accept", {"kinds": ["total: answer"]})
        assert accepted["next_step"] == "finish"
        assert (await rollout.post("/finish"))["state"] == "finished"


async def test_nothing_finishes_or_says_to_deploy_while_the_candidate_is_missing():
    async with rolling(till()) as rollout:
        await rollout.start(stages=[100], max_absence_seconds=3600)
        rollout.candidate.settings.revision = "v3"
        assert (await rollout.status())["next_step"] == "wait"
        for action in ("/finish", "/promote"):
            with pytest.raises(BulkheadsError, match=r"now serves v3\.$"):
                await rollout.post(action)


async def test_force_accepts_the_differences_so_far_and_no_later_one():
    async with rolling(till("That makes", refund="180.00")) as rollout:
        await rollout.start(stages=["shadow", 100])
        await rollout.use(TOTAL, users=["ann"])
        assert (await rollout.post("/promote", force=True))["accepted"] == {"total: answer": "olga"}
        assert "That makes" in (await answer(rollout))[0]
        assert "$18.00" in (await answer(rollout, REFUND))[0]


async def test_each_stage_counts_its_own_users_however_many_they_are():
    async with rolling(till()) as rollout:
        await rollout.start(stages=["shadow", 100])
        names = [f"user-{n}" for n in range(35)]
        shadow = (await rollout.use(REFUNDS, users=names + names[:3]))["evidence"]
        await rollout.post("/promote", force=True)
        last = (await rollout.use(REFUNDS, users=names[:34]))["evidence"]
    counts = [each[side]["users"] for each in (shadow, last) for side in ("stable", "candidate")]
    assert counts == [35, 35, 34, 34]
