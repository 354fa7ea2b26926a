import asyncio
import os
import signal

import httpx
import pytest

from bulkheads.admin.rollouts.stages import on_candidate
from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import task_token
from bulkheads_tools.local.process import free_ports
from tests.fleets import eventually, statuses, task
from tests.system.rollout.candidates import copy_of, launch
from tests.system.rollout.driving import ORCHESTRATORS, Operator, call, chat, compare, users


async def test_only_an_operator_sees_or_changes_a_rollout(fleet, operator):
    rollout = await operator.start("good")
    for role in ("customer", "staff"):
        other = Operator(fleet, role=role)
        replies = [
            await other.request("GET", "/rollouts"),
            await other.post(json={"url": rollout["url"]}),
            *[await other.post(each) for each in ("/promote?force=true", "/finish", "/abort")],
            await other.post("/accept", json={"kinds": []}),
        ]
        assert [reply.status_code for reply in replies] == [403] * 6
    assert await operator.status() == rollout
    assert "is running" in (await operator.post(json={"url": rollout["url"]})).text


async def test_a_candidate_that_cannot_serve_is_refused_before_any_traffic(fleet, operator):
    for url, why in [
        (f"http://127.0.0.1:{free_ports(1)}", "does not answer"),
        (fleet.urls()["orchestrator"], "HTTP 40"),
        (fleet.urls()["jar"] + "/", "the stable revision's address"),
    ]:
        assert why in (await operator.post(json={"url": url})).text
    assert (await operator.request("POST", "/rollouts/urn/abort")).status_code == 404
    done = await operator.command("start", "jar", "--url", "jar:8000", check=False)
    assert done.stderr.startswith("The candidate's URL must begin with http:// or https://")

    source = copy_of(fleet, "jar", name="breaking") / "src/jar/expert.py"
    source.write_text(source.read_text().replace("def visit(", "def call_on("))
    arguments = ("rollout", "start", "jar", "--path", source.parents[2])
    done = await asyncio.to_thread(fleet.cli, *arguments, check=False)
    assert (done.returncode, "the operation visit was removed" in done.stderr) == (1, True)
    assert "jar-candidate" not in fleet.processes()


async def test_the_shadow_stage_copies_no_approved_write_and_reports_differences(fleet, operator):
    await operator.start("good")
    async with chat(fleet, "sam") as sam:
        await sam.send(task("jar", "add"))
        assert statuses(await sam.decide("approve")) == ["ok"]
    (visited,) = await call(fleet, "sam", "visit")
    assert (await call(fleet, "sam"))[0]["data"] == {"coins": 1}

    await operator.until(lambda now: now["evidence"]["candidate"]["calls"] == 3)
    evidence = (await operator.until(lambda now: now["evidence"]["differences"]))["evidence"]
    assert (evidence["stable"]["calls"], evidence["differences"]["visit: data.pid"]) == (3, 1)
    assert visited["data"]["pid"] != fleet.processes()["jar-good"].pid
    memory = (await operator.request("GET", "/memory", params={"user": "sam"})).json()["memory"]
    assert memory["jar"] == {str(visited["data"]["pid"]): "visited"}
    assert "must accept" in (await operator.post("/promote")).text


@pytest.mark.parametrize("in_token", [True, False])
async def test_the_token_and_not_the_payload_makes_a_task_a_shadow(fleet, operator, in_token):
    user, key = f"shadow-{in_token}", Keyring(fleet.settings).private_key("orchestrator")
    claims = {"actor": "orchestrator", "audience": "jar", "user": user, "scopes": ["jar:read"]}
    async with httpx.AsyncClient(base_url=fleet.urls()["jar"], timeout=60) as jar:
        reply = await jar.post(
            "/tasks",
            json={"task": task("jar", "visit") | {"shadow": not in_token}},
            headers={"Authorization": f"Bearer {task_token(key, **claims, shadow=in_token)}"},
        )
    assert reply.json()["result"]["status"] == "ok"
    memory = (await operator.request("GET", "/memory", params={"user": user})).json()["memory"]
    assert bool(memory["jar"]) is not in_token


async def test_users_who_arrive_at_two_replicas_at_once_are_split_evenly(fleet, operator):
    rollout = await operator.start("good", stages=[50, 100], max_slowdown=100)
    await compare(fleet, operator, "count")
    asked = [call(fleet, f"new-{n}", at=at) for n in range(8) for at in ORCHESTRATORS]
    moved = [each[0]["revision"] == rollout["revision"] for each in await asyncio.gather(*asked)]
    assert moved[::2] == moved[1::2]
    assert sum(moved[::2]) == sum(on_candidate(rollout["id"], n + 2, 50) for n in range(8))


async def test_an_approval_that_waits_across_a_change_is_applied_once(fleet, operator):
    rollout = await operator.start("good", stages=[5, 50, 100])
    ann, bob = users(fleet, rollout, 2, 50, after=5)
    old, new = rollout["stable_revision"], rollout["revision"]
    async with chat(fleet, ann) as forward, chat(fleet, bob) as back:
        assert (await forward.send(task("jar", "add")))["results"][0]["revision"] == old
        await operator.until(lambda now: "add" not in now["evidence"]["uncompared"])
        await operator.force()
        promoted, proposed = await asyncio.gather(
            forward.decide("approve"), back.send(task("jar", "add"))
        )
        await operator.post("/abort")
        aborted = await back.decide("approve")

    revisions = [each["trace"]["spans"][-1]["revision"] for each in (promoted, proposed, aborted)]
    assert revisions == [old, new, old]
    counts = await asyncio.gather(call(fleet, ann), call(fleet, bob))
    assert [each[0]["data"] for each in counts] == [{"coins": 1}] * 2


async def test_a_candidate_that_dies_costs_no_read_and_no_approved_write(fleet, operator):
    plan = {"min_samples": 1, "min_users": 1, "max_slowdown": 100, "max_absence_seconds": 10}
    rollout = await operator.start("good", stages=[50, 100], **plan)
    (early,), (late,) = users(fleet, rollout, 1, 50), users(fleet, rollout, 1, 100, after=50)
    async with chat(fleet, early) as waiting:
        await asyncio.gather(call(fleet, early), call(fleet, late))
        await waiting.send(task("jar", "add"))
        await operator.until(lambda now: not {"count", "add"} & {*now["evidence"]["uncompared"]})
        await operator.until(lambda now: now["evidence"]["verdict"]["outcome"] == "pass")
        fleet.kill("jar-good")
        try:
            assert (await operator.status())["evidence"]["verdict"]["outcome"] != "pass"
            assert statuses(await waiting.decide("approve")) == ["ok"]
            reads = await call(fleet, early, times=20)
            ended = await operator.until(lambda now: now["state"] != "running")
        finally:
            await asyncio.to_thread(fleet.wait, [launch(fleet, "jar")])
    assert [read["data"] for read in reads] == [{"coins": 1}] * 20
    assert (ended["state"], "does not answer" in ended["reason"]) == ("rolled_back", True)


async def test_calls_that_users_give_up_on_at_a_frozen_candidate_are_counted(fleet, operator):
    rollout = await operator.start("good", stages=[50, 100], max_absence_seconds=600)
    (user,), frozen = users(fleet, rollout, 1, 50), fleet.processes()["jar-good"].pid
    await compare(fleet, operator, "interest")

    os.kill(frozen, signal.SIGSTOP)
    try:
        asking = asyncio.create_task(call(fleet, user, "interest"))
        log = fleet.processes()["jar"].log
        before = log.read_text().count("task ended")
        await eventually(lambda: log.read_text().count("task ended") > before)  # its copy
        asking.cancel()

        async def recorded():
            return (await operator.request("GET", "/ledger", params={"user": user})).json()

        (turn,) = await eventually(recorded)
    finally:
        os.kill(frozen, signal.SIGCONT)
    assert turn["status"] == "abandoned"
    await operator.until(lambda now: now["evidence"]["candidate"]["abandoned"] == 1)


async def test_replicas_share_the_state_and_wait_when_redis_is_lost(fleet, operator, redis):
    def verdict(now):
        return now["evidence"]["verdict"]

    async def gather_samples():
        both = [call(fleet, "sam", at=at) for at in ("orchestrator", "replica")]
        assert [each[0]["status"] for each in await asyncio.gather(*both)] == ["ok", "ok"]

    replica = Operator(fleet, at="replica")
    await operator.start("good", min_samples=2, min_users=1, max_slowdown=100)
    await gather_samples()  # one at each, so neither has enough alone
    passed = await replica.until(lambda now: verdict(now)["outcome"] == "pass")
    assert await operator.status() == passed

    redis.kill()
    try:
        await gather_samples()
        assert "Redis" in (await replica.post("/promote")).json()["detail"]
    finally:
        redis.start()
    await operator.until(lambda now: verdict(now)["reason"].startswith("Too few samples"))
    await gather_samples()
    await operator.until(lambda now: verdict(now)["outcome"] == "pass")
    racing = await asyncio.gather(operator.post("/promote"), replica.post("/promote"))
    assert sorted(reply.status_code for reply in racing) == [200, 409]

    fleet.kill("replica")
    await asyncio.to_thread(fleet.wait, [fleet.start("orchestrator", replica.url, name="replica")])
    assert (await replica.status())["stage"] == 5
    assert await replica.status() == await operator.status()
