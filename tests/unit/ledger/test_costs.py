"""The summary is the sum of the ledger's turns, whoever wrote, changed or deleted them."""

import shutil

import pytest
from sqlalchemy import delete, insert, update

from bulkheads import Orchestrator
from bulkheads.admin.costs import summarise
from bulkheads.admin.tables import LedgerRow
from bulkheads.contract import Usage
from bulkheads.orchestrator.service import _MIGRATIONS
from bulkheads.settings import Settings
from bulkheads.storage.database import Database
from bulkheads.testing import run_orchestrator

PLAN = Usage(model_calls=1, input_tokens=900, cached_tokens=100, output_tokens=30, money=0.0021)
GUESS = Usage(model_calls=2, input_tokens=3_000_000_000, estimated=True)
ODD = "made\\up' 梅"


@pytest.fixture
def database_url():
    """The system tests run this file again on Postgres."""


def cost(**by_expert):
    each = {name: usage.model_dump() for name, usage in by_expert.items()}
    return sum(by_expert.values(), Usage()).model_dump() | {"by_expert": each}


def turn(number, width, **by_expert):
    ids = dict.fromkeys(["trace_id", "user_id", "thread_id"], str(number))
    values = {"started_at": number, "width": width, "trace": {}, "cost": cost(**by_expert)}
    return insert(LedgerRow).values(ids | values)


def line(turns, *usages):
    return {"turns": turns} | sum(usages, Usage()).model_dump()


async def test_turns_from_before_and_after_the_migration_are_summed(database_url, tmp_path):
    settings = Settings.only(home=tmp_path, database_url=database_url)
    later = shutil.ignore_patterns("000[6-9]*", "00[1-9]*")
    older = shutil.copytree(_MIGRATIONS, tmp_path / "older", ignore=later)
    old, new = (Database("orchestrator", settings, each) for each in (older, _MIGRATIONS))
    async with old.opened(), old.write() as db:
        await db.execute(turn(1, 1, orchestrator=PLAN))
        await db.execute(turn(2, 2, orchestrator=PLAN, orders=GUESS))
        await db.execute(turn(3, 0))

    async with new.opened():
        async with new.write() as db:
            await db.execute(turn(4, 1, orchestrator=PLAN))
            await db.execute(turn(5, 1, gone=GUESS))
            resumed = cost(orchestrator=PLAN + PLAN, **{ODD: Usage()})
            await db.execute(update(LedgerRow).filter_by(trace_id="4").values(cost=resumed))
            await db.execute(delete(LedgerRow).filter_by(trace_id="5"))
        whole, since_2, nothing = [await summarise(new, since) for since in (0, 2, 9)]

    assert whole["by_expert"] == {
        ODD: line(1),
        "orchestrator": line(3, *[PLAN] * 4),
        "orders": line(1, GUESS),
    }
    assert whole["by_width"] == {"0": line(1), "1": line(2, *[PLAN] * 3), "2": line(1, PLAN, GUESS)}
    assert (whole["turns"], whole["total"]) == (4, line(4, *[PLAN] * 4, GUESS))
    assert since_2["total"] == line(3, *[PLAN] * 3, GUESS)
    assert nothing == {"turns": 0, "total": line(0), "by_expert": {}, "by_width": {}}


async def test_the_total_is_of_all_that_a_search_matches(database_url, tmp_path):
    settings = {"database_url": database_url}
    async with run_orchestrator(Orchestrator(), settings=settings, role="operator") as chat:
        async with chat._service.parts.database.write() as db:
            for number in range(1, 7):
                own = turn(number, 1, orchestrator=PLAN, orders=PLAN)
                await db.execute(own.values(user_id="ann" if number % 2 else "bob"))
        searches = ["user=ann&limit=1", "user=ann&since=2&until=5", "until=3", "id=4", "user=an"]
        totals = [(await chat.request("GET", f"/ledger/summary?{s}"))["total"] for s in searches]
        oldest, *_ = await chat.request("GET", "/ledger")
    assert totals == [line(turns, *[PLAN] * 2 * turns) for turns in (3, 1, 2, 1, 0)]
    assert oldest["causes"] == []  # as in each row that an earlier release has stored


async def test_no_name_that_a_user_makes_up_keeps_a_turn_out(database_url, tmp_path):
    settings = Settings.only(home=tmp_path, database_url=database_url)
    database = Database("orchestrator", settings, _MIGRATIONS)
    names = ["a\0b", "a\0c", "\\u0000", "\ud800", "x" * 9_000]
    async with database.opened():
        async with database.write() as db:
            await db.execute(turn(1, 1, **dict.fromkeys(names, PLAN)))
        assert (await summarise(database, 0))["total"] == line(1, *[PLAN] * 5)


async def test_a_sum_of_turns_with_and_without_prices_is_an_estimate(database_url, tmp_path):
    settings = Settings.only(home=tmp_path, database_url=database_url)
    database, unpriced = Database("orchestrator", settings, _MIGRATIONS), Usage(model_calls=1)
    async with database.opened():
        async with database.write() as db:
            await db.execute(turn(1, 1, mixed=unpriced, priced=Usage(), never=unpriced))
            await db.execute(turn(2, 1, mixed=PLAN, priced=PLAN))
        whole, since_2 = [await summarise(database, since) for since in (0, 2)]
    estimated = {name: each["estimated"] for name, each in whole["by_expert"].items()}
    assert estimated == {"mixed": True, "priced": False, "never": False}
    assert (whole["total"]["money"], whole["total"]["estimated"]) == (pytest.approx(0.0042), True)
    assert not since_2["total"]["estimated"]
