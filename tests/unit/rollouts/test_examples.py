"""Pairs of answers for the operator, which are users' data."""

import time
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import func, select

from bulkheads import BulkheadsError
from bulkheads.admin.rollouts.tables import Example
from tests.unit.rollouts.tills import TOTAL, rolling, till


@pytest.fixture
async def rollout():
    async with rolling(till("That makes")) as rollout:
        yield rollout


async def shown(rollout):
    return await rollout.operator.request("GET", "/rollouts/till/examples")


async def stored(rollout):
    async with rollout.admin.findings._database.read() as db:
        return await db.scalar(select(func.count(Example.id)))


async def test_none_is_kept_unless_the_operator_asks(rollout):
    rollout.admin.findings.drop_expired = AsyncMock()  # not even for a moment
    await rollout.start()
    assert (await rollout.use(TOTAL))["evidence"]["unaccepted"]
    assert await stored(rollout) == 0


async def test_a_few_are_kept_for_operators_alone_and_deleted_in_time(rollout, monkeypatch):
    await rollout.start(example_seconds=60)
    await rollout.use(TOTAL)
    await rollout.post("/abort")
    examples = await shown(rollout)
    assert [each["kind"] for each in examples] == ["total: answer"] * 3
    assert examples[0]["stable"]["answer"].startswith("You have spent $244.00")
    assert examples[0]["candidate"]["answer"].startswith("That makes $244.00")
    with pytest.raises(BulkheadsError, match="403"):
        await rollout.chat("ann").request("GET", "/rollouts/till/examples")

    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await shown(rollout), await stored(rollout)) == ([], 3)
    await rollout.status()
    assert await stored(rollout) == 0


async def test_a_user_who_is_forgotten_leaves_none_not_even_one_that_was_on_its_way(rollout):
    await rollout.start(example_seconds=60)
    await rollout.use(TOTAL, users=["ann", "bob"])
    await rollout.chat("ann").request("DELETE", "/memory", params={"user": "ann"})
    assert await stored(rollout) == 1

    keep = rollout.admin.findings.keep_example

    async def forgotten_first(*given):
        await rollout.chat("cy").request("DELETE", "/memory", params={"user": "cy"})
        await keep(*given)

    rollout.admin.findings.keep_example = forgotten_first
    await rollout.use(TOTAL, users=["cy"])
    assert await stored(rollout) == 1


async def test_an_expert_that_is_sealed_meanwhile_shows_and_keeps_none(rollout):
    await rollout.start(example_seconds=60)
    await rollout.use(TOTAL, users=["ann"])
    rollout.admin.transport._experts.manifests["till"].sealed = True
    await rollout.use(TOTAL, users=["bob"])
    assert (await shown(rollout), await stored(rollout)) == ([], 1)
