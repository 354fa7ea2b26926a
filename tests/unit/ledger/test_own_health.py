"""Every replica says the same of the orchestrator and its model, from their shared ledger."""

from contextlib import AsyncExitStack

import pytest

from bulkheads import Orchestrator
from bulkheads.admin import health as routes
from bulkheads.testing import run_orchestrator
from tests.unit.ledger.test_causes import do, doorman, post


@pytest.fixture
async def replicas(model, tmp_path):
    settings = {"database_url": f"sqlite:///{tmp_path}/shared.sqlite"}
    options = {"model": model, "settings": settings, "role": "operator"}
    async with AsyncExitStack() as stack:
        yield [
            await stack.enter_async_context(
                run_orchestrator(Orchestrator(middleware=[doorman]), post(), **options)
            )
            for _ in range(2)
        ]


async def health(replicas):
    first, second = [await each.request("GET", "/fleet/orchestrator") for each in replicas]
    assert first == second
    return first["health"], first["model"]["health"]


async def test_the_model_is_failing_on_every_replica_until_a_call_succeeds(
    replicas, model, monkeypatch
):
    one, other = replicas
    assert await health(replicas) == ("up", "idle")
    model.script("Hello.", model.error(401), model.error(401), "Hello.")
    await other.say("Hello")
    assert await health(replicas) == ("up", "up")
    *_, failed = [await one.say("Hello") for _ in range(2)]

    monkeypatch.setattr(routes, "_RECENT_TURNS", 3)
    for _ in range(3):
        await other.send(do("x"))  # these need no model, and say nothing of it
    assert await health(replicas) == ("up", "failing")
    row = (await other.request("GET", "/fleet/orchestrator"))["model"]
    assert (row["name"], row["calls"], row["failures"]) == ("scripted", 3, 2)
    assert row["last_failure"]["error"] == "ModelAuthenticationError"
    assert row["last_failure"]["trace"] == failed["trace"]["id"]
    assert [each["name"] for each in await one.request("GET", "/fleet")] == ["post"]

    await one.say("Hello")
    assert await health(replicas) == ("up", "up")


async def test_a_model_that_fails_on_one_replica_alone_is_unsteady(replicas, model):
    model.script(*[model.error(401), "Hello."] * 2)
    for replica in replicas * 2:
        await replica.say("Hello")
    assert await health(replicas) == ("up", "unsteady")


async def test_a_declined_request_and_broken_middleware_are_not_the_models_fault(replicas, model):
    model.script("Hello.", *[model.error(400, "content_filter")] * 2)
    for message in ("Hello", "Something rude", "refuse"):
        await replicas[0].chat().say(message)
        assert await health(replicas) == ("up", "up")
    await replicas[0].chat().say("crash")
    assert await health(replicas) == ("failing", "up")


async def test_the_offline_planner_has_no_model_to_show():
    async with run_orchestrator(Orchestrator(), role="operator") as chat:
        await chat.say("Hello")
        own = await chat.request("GET", "/fleet/orchestrator")
    assert (own["health"], own["calls"], own["model"]) == ("up", 1, None)
