import asyncio
import base64
import csv
import io
import json
import os
from contextlib import nullcontext
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from openpyxl import load_workbook

from bulkheads import BulkheadsError
from bulkheads.testing import run_expert
from reports import follower, read_model
from reports.expert import expert
from reports.feed import Page
from reports.tables import Base
from reports.wording import staleness

RETAIL = Path(os.environ.get("RETAIL_DATA", Path(__file__).parents[4] / "shared/retail"))


def order(order_id, *items, user="demo", status="pending", state="CA", on=None):
    return {
        "order_id": order_id,
        "user_id": user,
        "status": status,
        "state": state,
        "ordered_at": on,
        "items": [{"name": name, "price_cents": cents} for name, cents in items],
    }


class Shop:
    """The other end of the feed."""

    def __init__(self):
        self.epoch, self.log, self.page_size = "first", [], 2
        self.reads, self.fails_after, self.currency_sign = 0, None, "$"
        self.replying = asyncio.Event()
        self.replying.set()

    async def read(self, after):
        self.reads += 1
        if self.fails_after is not None and after >= self.fails_after:
            raise BulkheadsError("unavailable")
        entries = [{"seq": n, "order": each} for n, each in enumerate(self.log, 1)][after:]
        size = self.page_size
        page = Page(
            epoch=self.epoch, entries=entries[:size], head=len(self.log), more=len(entries) > size
        )
        page.currency_sign = self.currency_sign
        await self.replying.wait()
        return page


@pytest.fixture
def shop(monkeypatch):
    shop = Shop()
    shop.log += [
        order("A", ("Lamp", 1010), ("Lamp", 1010), ("Mug", 29), on="2026-03-09"),
        order("B", ("Mug", 57), status="delivered", state="TX", on="2026-01-31"),
        order("C", ("Desk", 30_000_000_00), user="other", state=None),
    ]
    monkeypatch.setattr("reports.expert.open_feed", lambda: nullcontext(shop.read))
    return shop


@pytest.fixture
async def reports(shop):
    async with run_expert(expert) as reports:
        await reports.call("sales_summary")
        yield reports


def rows(result):
    assert result.status == "ok", result.answer
    return [(row["key"], row["orders"], row["amount"]) for row in result.data["rows"]]


async def test_the_migrations_make_the_tables(reports):
    def differences(connection):
        ours = {
            "include_name": lambda name, kind, _: kind != "table" or name in Base.metadata.tables
        }
        return compare_metadata(MigrationContext.configure(connection, opts=ours), Base.metadata)

    async with reports.database.read() as db:
        assert await (await db.connection()).run_sync(differences) == []


async def test_amounts_are_in_the_currency_that_the_feed_gives(reports, shop):
    shop.currency_sign = "€"
    answer = (await reports.call("my_spending")).answer
    assert "€21.06" in answer
    assert "$" not in answer


async def test_a_customer_sees_only_their_own_spending(reports):
    reports.scopes = {"reports:own"}
    mine = await reports.call("my_spending")
    assert rows(mine) == [("pending", 1, 20.49), ("delivered", 1, 0.57)]
    assert "$21.06" in mine.answer
    by_product = await reports.call("my_spending", group_by="product")
    assert rows(by_product) == [("Lamp", 1, 20.20), ("Mug", 2, 0.86)]
    assert (await reports.call("sales_summary")).status == "denied"
    reports.user = "' OR ''='"
    assert rows(await reports.call("my_spending")) == []


async def test_what_an_order_lacks_is_grouped_under_unknown(reports):
    by_month = rows(await reports.call("sales_summary", group_by="month"))
    assert by_month == [("2026-01", 1, 0.57), ("2026-03", 1, 20.49), ("unknown", 1, 30_000_000)]
    by_state = rows(await reports.call("sales_summary", group_by="state"))
    assert [key for key, *_ in by_state] == ["unknown", "CA", "TX"]


async def test_a_report_after_a_change_shows_it_once(shop, reports):
    shop.log += [order("A", ("Lamp", 5)), order("A", ("Pen", 7), status="cancelled")]
    result = await reports.call("my_spending")
    assert rows(result) == [("delivered", 1, 0.57), ("cancelled", 1, 0.07)]
    assert not result.data["stale"]
    by_product = await reports.call("my_spending", group_by="product")
    assert rows(by_product) == [("Mug", 1, 0.57), ("Pen", 1, 0.07)]


async def test_reports_share_a_catch_up_but_not_one_that_began_before_them(shop, reports):
    shop.replying.clear()
    shop.reads, shop.page_size = 0, 10
    keeper = reports.state
    early = asyncio.create_task(keeper.catch_up())
    while not shop.reads:
        await asyncio.sleep(0.001)
    shop.log.append(order("B", ("Mug", 57), status="cancelled"))

    async def seen():
        await keeper.catch_up()
        return shop.reads

    late = asyncio.gather(*(seen() for _ in range(5)))
    await asyncio.sleep(0)
    shop.replying.set()
    await early
    assert await late == [2] * 5
    async with reports.database.read() as db:
        assert (await read_model.position(db)).seq == 4


async def test_waiting_reports_leave_a_connection_for_the_catch_up(shop, reports, monkeypatch):
    keeper, crowd = reports.state, asyncio.Barrier(32)
    catch_up = keeper.catch_up

    async def all_together():
        await crowd.wait()
        await catch_up()

    monkeypatch.setattr(keeper, "catch_up", all_together)
    shop.log.append(order("D", ("Pen", 100), status="processed"))
    results = await asyncio.gather(*(reports.call("my_spending") for _ in range(32)))
    assert all(("processed", 1, 1) in rows(result) for result in results)


async def test_nothing_new_needs_no_write(reports):
    async with reports.database.write():  # on SQLite, this keeps every other writer out
        assert not (await reports.call("my_spending")).data["stale"]


@pytest.mark.parametrize("fault", ["down", "frozen"])
async def test_without_orders_it_answers_and_says_how_old(shop, reports, monkeypatch, fault):
    before = await reports.call("my_spending")
    if fault == "down":
        shop.fails_after = 0
    else:
        shop.replying.clear()
        monkeypatch.setattr(follower, "STALL_SECONDS", 0.05)
    during = await reports.call("my_spending")
    assert during.data == before.data | {"stale": True}
    assert "old (as of 20" in during.answer

    monkeypatch.undo()
    shop.fails_after = None
    shop.replying.set()
    assert not (await reports.call("my_spending")).data["stale"]


def test_an_age_is_given_in_its_largest_unit():
    assert "2 hours old (as of 1970-01-01 00:00:00 UTC)" in staleness(0, 7_300)


@pytest.mark.parametrize(("epoch", "length"), [("restored", 4), ("first", 1)])
async def test_a_restored_shop_is_read_again_from_the_start(shop, reports, epoch, length):
    shop.epoch, shop.log = epoch, [order(f"N{n}", ("Pen", 100)) for n in range(length)]
    assert rows(await reports.call("sales_summary")) == [("pending", length, length)]
    by_product = await reports.call("sales_summary", group_by="product")
    assert rows(by_product) == [("Pen", length, length)]


async def test_half_a_rebuild_is_not_passed_off_as_a_report(shop, reports):
    shop.epoch, shop.log, shop.fails_after = "restored", shop.log * 2, 4
    result = await reports.call("sales_summary")
    assert (rows(result), result.data["as_of"]) == ([], None)
    assert "no figures yet" in result.answer


async def test_a_slow_replica_cannot_undo_a_newer_page(shop, reports):
    async with reports.database.read() as db:
        start = await read_model.position(db)
    shop.log.append(order("A", ("Lamp", 100), status="processed"))
    late_page = await shop.read(start.seq)
    shop.log.append(order("A", ("Lamp", 100), status="cancelled"))
    await reports.call("my_spending")

    await read_model.apply(reports.database, start, late_page, asked_at=0)
    shop.fails_after = 0
    assert ("cancelled", 1, 1) in rows(await reports.call("my_spending"))


async def test_in_an_export_a_formula_stays_text(shop, reports):
    shop.log.append(order("D", ("=1+1", 110), ("茶壶,\x07大", 5), user="mallory"))
    reports.user = "mallory"

    async def export(form):
        file = (await reports.call("my_spending", group_by="product", export=form)).data["file"]
        assert file["name"] == f"spending-by-product.{form}"
        return base64.b64decode(file["base64"])

    assert list(csv.reader(io.StringIO((await export("csv")).decode("utf-8-sig")))) == [
        ["product", "orders", "amount"],
        ["'=1+1", "1", "1.10"],
        ["茶壶,\x07大", "1", "0.05"],
    ]
    sheet = load_workbook(io.BytesIO(await export("xlsx"))).active
    assert [(c.value, c.data_type) for c in sheet[2]] == [("=1+1", "s"), (1, "n"), (1.1, "n")]


async def test_the_ledger_has_a_row_for_each_order_up_to_a_limit(shop, reports, monkeypatch):
    shop.log.append(order("=D", ("Mug", 57), on="2026-03-10"))
    file = (await reports.call("export_ledger", month="2026-03")).data["file"]
    assert base64.b64decode(file["base64"]).decode("utf-8-sig").splitlines() == [
        "order,month,status,state,amount",
        "'=D,2026-03,pending,CA,0.57",
        "A,2026-03,pending,CA,20.49",
    ]
    monkeypatch.setattr("reports.ledger._MOST_ORDERS", 3)
    assert "Export one month at a time" in (await reports.call("export_ledger")).answer


@pytest.mark.skipif(not RETAIL.is_dir(), reason="the retail data is absent: set RETAIL_DATA")
async def test_the_retail_shop_adds_up_to_the_cent(shop):
    shop.page_size = 200
    shop.log = [
        order(key, *((i["name"], round(i["price"] * 100)) for i in o["items"]), status=o["status"])
        for key, o in json.loads((RETAIL / "db.json").read_text())["orders"].items()
    ]
    async with run_expert(expert) as reports:
        found = rows(await reports.call("sales_summary"))
    published = (RETAIL / "README.md").read_text()
    assert len(found) == 4
    assert all(f"| {key} | {n} | {amount:,.2f} |" in published for key, n, amount in found)
