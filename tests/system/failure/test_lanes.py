"""A typed read by the direct route and as a run: one suite for both."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from bulkheads import Task
from bulkheads.fleet.transport import Principal
from tests.fleets import eventually, task
from tests.system.failure.faults import set_fault
from tests.system.failure.tills import caller, look, side_by_side


@pytest.fixture(params=["direct", "run"])
async def lane(request, tills):
    """A caller for a user of its own. `paths` holds its requests to gamma, but for health."""
    async with caller(tills) as clerk:
        clerk = clerk.acting_for(request.node.name)
        clerk.user, clerk.direct, clerk.paths = request.node.name, request.param == "direct", []
        clerk._experts.manifests["gamma"].direct_reads = clerk.direct

        async def note(response):
            if response.is_success and response.url.path != "/health":
                clerk.paths.append(response.url.path)

        http = clerk._experts.link("gamma").wire.connection.client.http.client
        http.event_hooks["response"].append(note)
        yield clerk


async def waiting(tills, user, count, till="gamma"):
    async def check():
        return (await look(tills, user, till))["waiting"] == count

    await eventually(check, 60)  # well before the tills' own deadline


async def test_a_read_gives_the_same_results(lane):
    visit, wrong, asked = await asyncio.gather(
        lane.call("gamma", "visit", number=3),
        lane.call("gamma", "visit", number="x"),
        lane.call("gamma", "wonder"),
    )
    assert (visit.status, visit.answer) == ("ok", "Visit 3 at gamma.")
    assert (wrong.status, asked.question.text) == ("refused", "How many?")
    assert set(lane.paths) == {"/tasks"} if lane.direct else "/tasks" not in lane.paths


async def test_a_write_takes_the_same_lane_and_a_task_in_words_is_always_a_run(lane, model):
    model.script("Hello.")
    proposed, told = await asyncio.gather(lane.call("gamma", "add"), lane.ask("gamma", "Hi"))
    done = await lane.apply("gamma", proposed.proposals[0])
    assert (told.answer, done.status) == ("Hello.", "ok")
    assert sum(path.endswith("/runs/stream") for path in lane.paths) == (1 if lane.direct else 3)


async def test_an_error_stays_in_the_experts_log(lane, tills):
    set_fault(tills, "gamma", "raising")
    result = await lane.call("gamma", "visit")
    set_fault(tills, "gamma")
    assert (result.status, result.answer) == ("failed", "gamma ran into a problem.")


async def test_cancelling_a_call_or_its_deadline_stops_the_experts_work(lane, tills):
    call = asyncio.create_task(lane.call("gamma", "wait"))
    await waiting(tills, lane.user, 1)
    call.cancel()
    soon = datetime.now(UTC) + timedelta(seconds=1.5)
    who = Principal(lane.user, "customer", deadline=soon)
    late = await lane._experts.send(Task(expert="gamma", operation="wait"), who)
    assert late.status == "timeout"
    await waiting(tills, lane.user, 0)


@side_by_side
async def test_cancelling_a_request_cancels_its_tasks(tills, user):
    chat = tills.chat(user)
    runs = chat.client.runs
    await chat.client.threads.create(thread_id=chat.thread)
    run = await runs.create(
        chat.thread, "orchestrator", input={"tasks": [task("beta", "wait")] * 2}
    )
    await waiting(tills, user, 2, "beta")
    await runs.cancel(chat.thread, run["run_id"])
    await waiting(tills, user, 0, "beta")
    assert (await chat.send(task("beta", "visit")))["results"][0]["status"] == "ok"


@side_by_side
async def test_a_task_that_is_already_late_is_not_sent(tills, user):
    async with caller(tills) as clerk:
        late = Principal(user, "customer", deadline=datetime.now(UTC))
        result = await clerk._experts.send(Task(expert="beta", operation="visit"), late)
    assert result.code == "not_delivered"
    assert (result.status, result.answer) == ("timeout", "There was no time left to ask beta.")
