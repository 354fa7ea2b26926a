"""What the controls do when the fleet is not as the operator last saw it."""

import asyncio

import pytest

from bulkheads import BulkheadsError
from bulkheads.admin.rollouts.tally import Tally
from tests.unit.rollouts.tills import TOTAL, others, raising, rolling, till, verdict


@pytest.fixture
async def rollout():
    async with rolling(till()) as rollout:
        yield rollout


async def test_an_action_that_names_an_older_rollout_or_stage_changes_nothing(rollout):
    old = await rollout.start()
    await rollout.post("/abort")
    new = await rollout.start()
    for action in ("/promote", "/accept", "/finish", "/abort"):
        with pytest.raises(BulkheadsError, match="another has begun"):
            await rollout.post(action, {"kinds": []}, id=old["id"], stage="shadow", force=True)
    assert (await rollout.post("/promote", id=new["id"], stage="shadow", force=True))["stage"] == 5
    with pytest.raises(BulkheadsError, match="has moved on to 5%"):
        await rollout.post("/promote", id=new["id"], stage="shadow", force=True)
    assert (await rollout.post("/promote", id=new["id"], stage=5, force=True))["stage"] == 25
    assert (await rollout.post("/abort", id=new["id"], stage=5))["state"] == "aborted"


async def test_a_candidate_at_the_stable_address_passes_nothing_and_abort_says_so(rollout):
    await rollout.start()
    rollout.stable.settings.revision = "v2"
    assert verdict(await rollout.use(TOTAL))[1].startswith(
        "The stable address serves the candidate"
    )
    assert "still on the candidate's code" in (await rollout.post("/abort"))["warning"]
    rollout.stable.settings.revision = "v1"
    status = await rollout.status()
    assert (status["warning"], status["stable_serves"]) == (None, "v1")


@pytest.mark.parametrize(("patience", "state"), [(3600, "running"), (1e-6, "rolled_back")])
async def test_other_code_at_the_candidates_address_takes_back_its_pass(rollout, patience, state):
    await rollout.start(max_absence_seconds=patience)
    assert verdict(await rollout.use(TOTAL))[0] == "pass"
    rollout.candidate.settings.revision = "v3"
    assert verdict(await rollout.status())[1].endswith("now serves v3.")
    with pytest.raises(BulkheadsError, match="now serves v3"):
        await rollout.post("/promote", force=True)
    assert (await rollout.status())["state"] == state


async def test_a_candidate_that_comes_back_in_time_starts_with_a_clean_slate(rollout):
    await rollout.start(max_absence_seconds=1e-6)
    for revision in ("v3", "v2", "v3"):
        rollout.candidate.settings.revision = revision
        assert (await rollout.status())["state"] == "running"


async def test_one_that_has_moved_to_the_stable_address_at_100_is_finished(rollout):
    await rollout.start(stages=[100], max_absence_seconds=1e-6)
    rollout.stable.settings.revision, rollout.candidate.settings.revision = "v2", "gone"
    status = await rollout.status()
    assert (status["state"], status["warning"]) == ("finished", None)
    assert (await rollout.post("/finish"))["history"] == status["history"]


async def test_a_long_good_record_does_not_hide_a_candidate_that_broke(monkeypatch):
    async with rolling(till(first=raising(KeyError()))) as rollout:
        started = await rollout.start()
        record = await rollout.admin.watch._rollouts.latest("till")
        samples = rollout.admin.watch._review._samples
        with monkeypatch.context() as patch:
            patch.setattr("time.time", lambda: started["started_at"] - 3600)
            for user in range(9):
                good = dict.fromkeys(["stable", "candidate"], Tally(calls=10**6))
                await samples.add(record, user, "total", good)
        for _ in range(2):  # one of them may straddle two minutes
            status = await rollout.use(*[TOTAL] * 4)
    assert status["reason"].startswith("In the last minute")


@pytest.mark.parametrize("stages", [[50, 100], [100]])
async def test_calls_that_users_give_up_on_count_against_the_candidate(stages):
    waiting, stuck = asyncio.Queue(), asyncio.Event()

    async def hang(call):
        if call.user != "first":
            waiting.put_nowait(call.user)
            await stuck.wait()

    async with rolling(till(first=hang)) as rollout:
        await rollout.start(stages=stages)
        await rollout.use(TOTAL, users=["first"])
        moved = await rollout.moved(6)
        await rollout.use(*[TOTAL] * 4, users=[] if stages == [100] else others(moved))
        for user in moved:
            turn = asyncio.create_task(rollout.chat(user).send(*[TOTAL] * 4))
            for _ in range(4):
                await waiting.get()
            while len(rollout.admin.background.tasks):  # stable has answered the copies
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])
        status = await rollout.status()
    assert (status["state"], status["evidence"]["candidate"]["abandoned"]) == ("rolled_back", 24)


async def test_a_url_without_a_scheme_is_refused_in_plain_words(rollout):
    with pytest.raises(BulkheadsError, match="must begin with http:// or https://"):
        await rollout.post(json={"url": "till:8000"})
