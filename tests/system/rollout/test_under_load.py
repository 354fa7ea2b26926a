"""Whole rollouts under steady load. No stage is forced."""

import asyncio
import itertools
import json
import shutil

import pytest

from tests.fleets import eventually, task
from tests.system.rollout.candidates import copy_of
from tests.system.rollout.driving import ORCHESTRATORS, call, every, steady_load, users

WORTH, REFUND = task("jar", "worth"), task("jar", "refund")
IN_WORDS = {"expert": "jar", "instruction": "Are my coins safe?"}
AUTO = {"auto": True, "stage_seconds": 0, "min_samples": 6, "max_slowdown": 100}
CUSTOMERS = ["ann", "bob", "cy"]


def has_stopped(now):
    is_held = now["evidence"]["unaccepted"] and now["evidence"]["candidate"]["calls"] >= 12
    return now["state"] != "running" or now["history"] or is_held


@pytest.mark.parametrize(
    ("fault", "asked", "state", "why"),
    [
        ("refusing", WORTH, "rolled_back", "share of refusals is 100.0%"),
        ("wrong total", WORTH, "running", "worth: figures in answer"),
        ("wrong refund", REFUND, "running", "refund: figures in proposal"),
        ("curt", IN_WORDS, "rolled_back", "won 0"),
    ],
)
async def test_a_candidate_with_worse_answers_never_gets_past_the_shadow_stage(
    fleet, operator, fault, asked, state, why
):
    rollout = await operator.start(fault, **AUTO)
    async with steady_load(fleet, CUSTOMERS, [asked]) as results:
        now = await operator.until(
            has_stopped if state == "running" else lambda now: now["history"]
        )
    assert (await operator.post("/promote")).status_code == 409
    assert (now["state"], (await operator.status())["stage"]) == (state, "shadow")
    assert why in (now["reason"] or now["evidence"]["unaccepted"])
    assert every(results, "revision") == {rollout["stable_revision"]}


@pytest.mark.parametrize(
    ("fault", "why"), [("refusing", "refusals"), ("failing", "error rate"), ("slow", "latency")]
)
async def test_with_no_shadow_stage_a_worse_one_is_rolled_back_at_5_percent(
    fleet, operator, fault, why
):
    rollout = await operator.start(fault, auto=True, stage_seconds=0, stages=[5, 100])
    early, late = users(fleet, rollout, 4, 5), users(fleet, rollout, 4, 100, after=50)
    async with steady_load(fleet, early + late) as results:
        ended = await operator.until(lambda now: now["history"])

    assert (ended["state"], ended["stage"], why in ended["reason"]) == ("rolled_back", 5, True)
    assert every(results, "status") == {"ok"}
    assert (await call(fleet, early[0]))[0]["revision"] == rollout["stable_revision"]
    assert ended["reason"] in (await operator.post("/promote")).json()["detail"]
    assert (await operator.post("/abort")).json()["reason"] == ended["reason"]


def every_share(fleet, rollout):
    """Three users for 5%, one more for each of 25% and 50%, and three who come last."""
    shares = [(3, 5, "shadow"), (1, 25, 5), (1, 50, 25), (3, 100, 50)]
    return [user for share in shares for user in users(fleet, rollout, *share)]


async def test_a_wrong_figure_in_a_rare_read_reaches_nobody_under_the_default_plan(fleet, operator):
    rollout = await operator.start("wrong interest", auto=True, stage_seconds=0)
    names = every_share(fleet, rollout)
    async with steady_load(fleet, names) as results:
        await operator.until(lambda now: now["stage"] != "shadow")
        await eventually(lambda: rollout["revision"] in every(results, "revision"), 120)
        assert "interest" in (await operator.status())["evidence"]["uncompared"]
        rare = []
        for at in ORCHESTRATORS:
            rare += await asyncio.gather(*(call(fleet, n, "interest", at, times=2) for n in names))
        held = await operator.until(lambda now: now["next_step"] == "accept")
    assert {each["answer"] for both in rare for each in both} == {"They have earned $90.25."}
    assert "interest" in held["evidence"]["held_back"]
    card = (await operator.command("status")).stdout
    assert "back on stable while a difference waits: instructions, interest" in card
    assert "+ They have earned $902.50." in card


async def test_one_with_reworded_answers_goes_on_after_one_acceptance(fleet, operator):
    rollout = await operator.start("reworded", example_seconds=600, **AUTO)
    async with steady_load(fleet, every_share(fleet, rollout), [WORTH]):
        held = await operator.until(has_stopped)
        assert (held["stage"], held["evidence"]["unaccepted"]) == ("shadow", ["worth: answer"])
        assert "They come to $244.00." in (await operator.command("examples")).stdout
        shown = (await operator.command("accept")).stdout
        await operator.until(lambda now: now["stage"] == 100)
    assert "worth: answer (accepted by operator)" in shown
    assert "worth: data.as_of" in shown


async def test_an_unchanged_one_reaches_everyone_unasked_and_nothing_else_restarts(
    fleet, operator, tmp_path
):
    def pids():
        alive = {name: each.pid for name, each in fleet.processes().items() if each.handle()}
        return {name: pid for name, pid in alive.items() if name != "jar-candidate"}

    (tmp_path / "cases").write_text('{"operation": "worth", "tell": ["244"]}')
    options = "--eval", tmp_path / "cases", "--auto", "--after", "0s", "--json"
    url = operator.candidate("wrong total")
    refused = await operator.command("start", "jar", "--url", url, *options, check=False)
    assert (refused.returncode, "did not tell '244'" in refused.stderr) == (1, True)

    before, folder = pids(), copy_of(fleet, "jar", "good")
    rollout = json.loads(
        (await operator.command("start", "jar", "--path", folder, *options)).stdout
    )
    old, new, names = rollout["stable_revision"], rollout["revision"], every_share(fleet, rollout)
    assert old != new
    assert "only at shadow" in (await operator.post("/finish")).text

    def is_at_100(now):
        assert (now["state"], now["evidence"]["unaccepted"]) == ("running", [])
        return now["stage"] == 100

    async with steady_load(fleet, names, [WORTH]) as results:
        await operator.until(is_at_100)
        await eventually(lambda: all(results[user][-1]["revision"] == new for user in names))
        assert pids() == before
        assert f"still serves revision {old}" in (await operator.post("/finish")).text

        shutil.copytree(folder, fleet.folder("jar"), dirs_exist_ok=True)
        await asyncio.to_thread(fleet.cli, "down", "jar")
        await asyncio.to_thread(fleet.up, ["jar"])
        finished = (await operator.post("/finish")).json()  # as the page does

    assert json.loads((await operator.command("finish", "--json")).stdout)["state"] == "finished"
    assert [event["action"] for event in finished["history"]] == ["promoted"] * 4 + ["finished"]
    assert every(results, "status") == {"ok"}
    assert {"interest", "refund"} < set(finished["evidence"]["uncompared"])
    for user in names:
        # Stable answers in the candidate's place if a busy machine leaves no time for the check.
        revisions = (result["revision"] for result in results[user] if not result["retries"])
        assert [revision for revision, _ in itertools.groupby(revisions)] in ([old, new], [new])
    assert "jar-candidate" not in fleet.processes()
    assert {name for name, pid in pids().items() if pid != before[name]} == {"jar"}
    assert (await call(fleet, names[0]))[0]["revision"] == new


async def test_after_down_and_up_abort_says_that_the_stable_address_has_the_candidates_code(
    fleet, operator
):
    """It takes the fleet's other processes with it, so it comes last."""
    rollout = await operator.start("curt", max_absence_seconds=1)
    shutil.copytree(copy_of(fleet, "jar", "bad"), fleet.folder("jar"), dirs_exist_ok=True)
    await asyncio.to_thread(fleet.cli, "down")
    await asyncio.to_thread(fleet.up, port=int(operator.url.rpartition(":")[2]))

    assert "does not answer" in (await operator.until(lambda now: now["reason"]))["reason"]
    aborted = await operator.command("abort", "jar", check=False)
    said = " ".join(aborted.stdout.split())
    assert (aborted.returncode, "still on the candidate's code" in said) == (1, True)
    assert (await call(fleet, "ann"))[0]["revision"] == rollout["revision"]
