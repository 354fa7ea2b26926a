import asyncio
import itertools
import shutil

import pytest

from tests.fleets import eventually, statuses, task
from tests.system.rollout.candidates import copy_of
from tests.system.rollout.driving import call, chat, every, steady_load, users


@pytest.mark.parametrize(("kind", "why"), [("failing", "error rate"), ("slow", "latency")])
async def test_a_worse_candidate_never_leaves_its_first_live_stage(fleet, operator, kind, why):
    await operator.start(kind)
    rollout = await operator.force()  # past the shadow stage, which would have caught it too
    early, late = users(fleet, rollout, 4, 5), users(fleet, rollout, 4, 100, after=50)

    async with steady_load(fleet, early + late) as results:
        # Reading the status changes nothing, so the rollback is nobody's doing.
        ended = await operator.until(
            lambda now: now["state"] != "running" or now["evidence"]["verdict"]["outcome"] == "pass"
        )

    assert (ended["state"], ended["stage"]) == ("rolled_back", 5)
    assert why in ended["reason"]
    assert every(results, "status") == {"ok"}
    assert every(results, "revision") == {rollout["revision"], rollout["stable_revision"]}
    assert (await call(fleet, early[0]))[0]["revision"] == rollout["stable_revision"]
    assert ended["reason"] in (await operator.post("/promote")).json()["detail"]
    assert (await operator.post("/abort")).json()["reason"] == ended["reason"]


@pytest.mark.parametrize(
    ("count", "state", "outcome"), [(1, "running", "wait"), (4, "rolled_back", "worse")]
)
async def test_failing_requests_end_a_rollout_only_if_they_are_several_users(
    fleet, operator, count, state, outcome
):
    async def smash(user):
        async with chat(fleet, user) as conversation:
            await conversation.send(*[task("jar", "smash")] * 10)
            assert statuses(await conversation.decide(*["approve"] * 10)) == ["failed"] * 10

    rollout = await operator.start("good", stages=[5, 100])
    await asyncio.gather(
        *(call(fleet, u, "visit", times=20) for u in users(fleet, rollout, 2, 100, 5))
    )
    await asyncio.gather(*map(smash, users(fleet, rollout, count, 5)))
    now = await operator.until(
        lambda now: (
            now["state"] != "running" or now["evidence"]["candidate"]["errors"] == 10 * count
        )
    )
    verdict = now["evidence"]["verdict"]
    assert (now["state"], verdict["outcome"]) == (state, outcome)
    assert "The candidate's error rate" in verdict["reason"]
    assert ("perhaps for one user" in verdict["reason"]) == (count == 1)


async def test_a_good_candidate_reaches_everyone_and_nothing_else_restarts(fleet, operator):
    def command(*arguments):
        return asyncio.to_thread(fleet.json, "rollout", *arguments)

    def pids():
        alive = {name: each.pid for name, each in fleet.processes().items() if each.handle()}
        return {name: pid for name, pid in alive.items() if name != "jar-candidate"}

    before = pids()
    folder = copy_of(fleet, "jar", "good")
    rollout = await command("start", "jar", "--path", folder)
    old, new = rollout["stable_revision"], rollout["revision"]
    assert old != new
    names = (
        users(fleet, rollout, 3, 5)
        + users(fleet, rollout, 1, 25, 5)
        + users(fleet, rollout, 1, 50, 25)
    )
    names += users(fleet, rollout, 3, 100, 50)

    async with steady_load(fleet, names) as results:
        assert (await command("promote", "--wait"))["stage"] == 5
        assert "only at 5%" in (await operator.post("/finish")).text
        for stage in (25, 50, 100, None):
            now = await operator.until(lambda now: now["evidence"]["verdict"]["outcome"] != "wait")
            assert now["evidence"]["verdict"]["outcome"] == "pass", now
            assert (await operator.post("/promote")).json().get("stage") == stage
        await eventually(lambda: all(results[user][-1]["revision"] == new for user in names))
        assert pids() == before
        assert f"still serves revision {old}" in (await operator.post("/finish")).text

        shutil.copytree(folder, fleet.folder("jar"), dirs_exist_ok=True)
        await asyncio.to_thread(fleet.cli, "down", "jar")
        await asyncio.to_thread(fleet.up, ["jar"])
        finished = await command("finish", "jar")

    assert [event["action"] for event in finished["history"]] == ["promoted"] * 4 + ["finished"]
    assert every(results, "status") == {"ok"}
    for user in names:
        revisions = (result["revision"] for result in results[user])
        assert [revision for revision, _ in itertools.groupby(revisions)] == [old, new]
    assert "jar-candidate" not in fleet.processes()
    assert {name for name, pid in pids().items() if pid != before[name]} == {"jar"}
    assert (await call(fleet, names[0]))[0]["revision"] == new
