"""The reports expert: totals from its own copy of the orders."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import astuple
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bulkheads import Call, Database, Expert, Refused, Reply
from reports.export import Format, as_file
from reports.feed import open_feed
from reports.follower import Follower
from reports.ledger import LEDGER_HEADER, Month, ledger_rows
from reports.read_model import position
from reports.totals import Group, totals
from reports.wording import describe, staleness

_NO_FIGURES = "I have no figures yet: I have not been able to read all the orders. Ask again soon."

expert = Expert(
    name="reports",
    description="Totals of spending and sales. Not for single orders or policy.",
    guidance="Totals include cancelled orders; group by status to tell them apart.",
    migrations=Path(__file__).parent / "migrations",
)


@expert.read(
    scope="reports:own",
    examples=[
        "How much have I spent with you?",
        "Show my spending by month",
        "What did all my purchases cost altogether?",
        "What is the total value of my orders?",
        "How many dollars' worth have I bought or ordered in all?",
        "Break down my expenses by product or category",
        "A breakdown of my orders by status, with amounts",
        "Which things did most of my money go on?",
        "Add up everything I have paid or been charged so far",
        "How much money have I paid you overall, in my lifetime?",
        "How much cash did I shell out this year?",
        "What do my orders come to, in sum and on average?",
        "A report of my expenditure, for my budget",
        "What is my bill to date, all orders counted?",
        "How are my orders distributed, and which kind is the largest outlay?",
        "How big a customer am I, in dollars?",
        "Export my spending as csv",
    ],
)
async def my_spending(
    call: Call, group_by: Group = "status", export: Format | None = None
) -> Reply:
    """Total the customer's own spending."""
    return await _report(call, "Your spending", "spending", group_by, export, user=call.user)


@expert.read(
    scope="reports:shop",
    examples=[
        "Give me a sales summary",
        "What is the shop's revenue by month?",
        "Which products are our best sellers?",
        "Which items are the most and the least popular?",
        "Top products ranked by income or profit",
        "Which product makes the most money?",
        "Total sales per state",
        "Which state or region buys the most from us?",
        "Where in the country is demand highest, geographically?",
        "How much do customers spend with us overall?",
        "How many orders does the whole store have in each status?",
        "Count the orders company-wide, grouped by status",
        "What is the value of all cancelled, pending or delivered orders?",
        "What share or percentage of all orders were cancelled?",
        "How much did we earn, sell or bring in?",
        "How is the store performing?",
        "List the key metrics, such as bestsellers and gross takings",
        "An overview of turnover, volume and figures for the business",
        "Compare the numbers and trends across all our customers",
        "Which goods or lines do well, and which do badly?",
        "What is selling, and what is slow to move?",
        "Where are our buyers and biggest markets located?",
        "How much money is tied up in orders that are not yet fulfilled?",
        "How much have we lost to cancellations and returns?",
        "As a manager I need the shop-wide totals, stats and analytics",
        "Export the sales report as xlsx",
    ],
)
async def sales_summary(
    call: Call, group_by: Group = "status", export: Format | None = None
) -> Reply:
    """Total the whole shop's sales."""
    return await _report(call, "Sales", "sales", group_by, export, user=None)


@expert.read(
    scope="reports:shop",
    examples=["Download the order ledger, a row for each", "Dump every order to a spreadsheet"],
    job=True,
)
async def export_ledger(call: Call, form: Format = "csv", month: Month | None = None) -> Reply:
    """Export every order of the shop as a file, a row for each."""
    follower: Follower = call.state
    asked_at = time.time()
    await follower.catch_up()
    if (as_of := follower.as_of(await position(call.db))) is None:
        raise Refused(_NO_FIGURES)
    rows = await ledger_rows(call.db, month, call.progress)
    call.progress("Writing the file")
    file = await asyncio.to_thread(as_file, f"ledger-{month or 'all'}", form, LEDGER_HEADER, rows)
    answer = f"{file['name']} lists {len(rows):,} orders.\n\n{staleness(as_of, asked_at)}"
    return Reply(answer.strip(), {"orders": len(rows), "file": file})


@expert.lifespan
async def make_follower() -> AsyncIterator[Follower]:
    yield Follower()


@expert.background
async def follow_orders(database: Database, state: Follower) -> None:
    async with open_feed() as feed:
        await state.run(database, feed)


async def _report(
    call: Call, title: str, name: str, group_by: Group, export: Format | None, *, user: str | None
) -> Reply:
    asked_at = time.time()
    follower: Follower = call.state
    await follower.catch_up()
    stored = await position(call.db)
    as_of = follower.as_of(stored)
    if as_of is None:  # part of the orders would give totals that look right and are not
        return Reply(_NO_FIGURES, {"rows": [], "as_of": None, "stale": True})

    rows = await totals(call.db, group_by, user=user)
    note = staleness(as_of, asked_at)
    data: dict[str, Any] = {
        "rows": rows,
        "as_of": datetime.fromtimestamp(as_of, UTC),
        "stale": bool(note),
    }
    if export:
        header, cells = [group_by, "orders", "amount"], [astuple(row) for row in rows]
        data["file"] = await asyncio.to_thread(
            as_file, f"{name}-by-{group_by}", export, header, cells
        )
    answer = describe(title, group_by, rows, stored.currency_sign)
    return Reply(f"{answer}\n\n{note}".strip(), data)
