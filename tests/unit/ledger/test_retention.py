"""With a retention, the orchestrator's tables stop growing, and no write can happen twice."""

import runpy
import time
from contextlib import asynccontextmanager
from typing import Annotated

import pytest
from pydantic import AfterValidator
from sqlalchemy import MetaData, func, select, update

from bulkheads import BulkheadsError, Call, Expert, Orchestrator
from bulkheads.orchestrator.writes.table import Work
from bulkheads.storage import pruning
from bulkheads.storage.owners import ThreadOwners
from bulkheads.testing import run_orchestrator
from tests.fleets import ROOT, pending, reply, statuses, task

ADD = task("till", "add")


@pytest.fixture
def database_url():
    """The system tests run this file again on Postgres."""


@pytest.fixture
def days(monkeypatch):
    """Lets so many days pass."""

    def skip(count):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + count * pruning.DAY_SECONDS)

    return skip


@asynccontextmanager
async def kept_for(retention, database_url, **more):
    till = runpy.run_path(str(ROOT / "tests/stand_ins/till.py"), run_name="till")["expert"]
    settings = {"retention_days": retention, "database_url": database_url, **more}
    async with run_orchestrator(Orchestrator(), till, settings=settings) as fleet:
        fleet.database, fleet.sweep = fleet._service.parts.database, fleet._service.sweep
        yield fleet


async def sizes(database):
    """The rows in every table that has any, so that no later table is overlooked."""
    async with database.read() as db:
        await (await db.connection()).run_sync((found := MetaData()).reflect)
        count = select(func.count())
        rows = {name: await db.scalar(count.select_from(t)) for name, t in found.tables.items()}
    return {name: count for name, count in rows.items() if count and "version" not in name}


async def use(fleet):
    """A read, and a write that is approved, one that is rejected and one that is left."""
    for decision in ("approve", "reject", None):
        chat = fleet.chat()
        await ThreadOwners(fleet.database).claim(chat.thread, chat.user)
        assert pending(await chat.send(task("till", "look"), ADD))
        if decision:
            await chat.decide(decision)
    with pytest.raises(BulkheadsError, match="422"):
        await fleet.request("POST", "/ag-ui", json={})
    assert await fleet.chat(role="operator").request("GET", "/ledger/turned-away")


async def dollars(fleet):
    return (await fleet.experts["till"].call("look")).data["dollars"]


async def test_steady_use_keeps_every_table_at_one_size(database_url, days, monkeypatch):
    monkeypatch.setattr(pruning, "_AT_ONCE", 2)
    async with kept_for(30, database_url) as fleet:
        seen = []
        for _ in range(4):
            await use(fleet)
            days(20)
            await fleet.sweep()
            seen.append(await sizes(fleet.database))
        assert seen[0] == seen[-1]
        assert {"ledger", "ledger_costs", "writes", "bulkheads_threads"} <= seen[0].keys()
        days(20)
        await fleet.sweep()
        assert await sizes(fleet.database) == {}


async def test_with_no_retention_nothing_else_is_deleted(database_url, days):
    async with kept_for(None, database_url, conversation_days=5_000) as fleet:
        await use(fleet)
        before = await sizes(fleet.database)
        days(4_000)
        await fleet.sweep()
        assert await sizes(fleet.database) == before


async def test_a_write_whose_rows_are_gone_is_not_done_again(database_url, days):
    async with kept_for(1, database_url) as fleet:
        done, left, also_left = fleet.chat(), fleet.chat(), fleet.chat()
        for chat in (also_left, done):
            assert pending(await chat.send(ADD, idempotency_key="done"))
        assert statuses(await done.decide("approve")) == ["ok"]
        assert pending(await left.send(ADD, idempotency_key="left"))
        days(2)
        await fleet.sweep()
        assert "writes" not in await sizes(fleet.database)

        repeat = await fleet.chat().send(ADD, idempotency_key="done")
        assert (statuses(repeat), pending(repeat)) == (["ok"], [])
        for chat in (done, also_left, left):
            output = await chat.decide("approve")
            assert chat is done or "nothing was done now" in reply(output)
        assert await dollars(fleet) == 1


async def test_nor_is_one_that_asks_nobody_and_reads_its_arguments_by_the_day(days):
    diary, booked = Expert("diary", "Books days."), []

    def by_the_day(word):
        return f"{word} of day {time.time() // pruning.DAY_SECONDS}"

    @diary.write(scope="diary")
    async def book(call: Call, day: Annotated[str, AfterValidator(by_the_day)]) -> None:
        """Book a day."""
        await call.confirm(f"Book {day}", required=False)
        booked.append(day)

    async with run_orchestrator(Orchestrator(), diary, settings={"retention_days": 1}) as fleet:
        for key in ("first", "first", "second"):
            output = await fleet.chat().send(task("diary", "book", day="noon"), idempotency_key=key)
            assert statuses(output) == ["ok"]
            days(2)
            await fleet._service.sweep()
    assert len(booked) == 2


@pytest.mark.parametrize("state", ["waiting", "approved", "running", "cancelling", "unknown"])
async def test_work_whose_outcome_is_not_known_is_kept_however_old(database_url, days, state):
    async with kept_for(1, database_url) as fleet:
        await fleet.send(ADD)
        async with fleet.database.write() as db:
            await db.execute(update(Work).values(state=state))
        days(400)
        await fleet.sweep()
        assert await sizes(fleet.database) == {"writes": 1}


async def test_a_row_of_an_earlier_revision_begins_to_age_when_it_is_first_seen(database_url, days):
    async with kept_for(1, database_url) as fleet:
        await fleet.send(ADD)
        async with fleet.database.write() as db:
            await db.execute(update(Work).values(touched_at=None))
        for is_kept in (True, False):
            days(2)
            await fleet.sweep()
            assert ("writes" in await sizes(fleet.database)) == is_kept


async def test_a_thread_keeps_its_owner_until_it_is_deleted_as_unused(database_url, days):
    async with kept_for(1, database_url) as fleet:
        owners = ThreadOwners(fleet.database)
        await owners.claim("thread", "ann")
        for claimant, owner in (("ann", "ann"), ("thief", "ann"), ("thief", "thief")):
            days(29)
            await fleet.sweep()
            assert await owners.claim("thread", claimant) == owner
