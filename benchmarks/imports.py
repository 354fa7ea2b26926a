"""Do importing orders and looking them up scale? Run: python benchmarks/imports.py [csv|json|xlsx]

Imports a small and a tenfold shop into SQLite, then alternates lookups between the two. The
verdict is on processor time, which other work on the machine disturbs less than the clock.
"""

import asyncio
import csv
import json
import random
import sys
import tempfile
import time
from collections.abc import Awaitable, Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median
from typing import Any

from openpyxl import Workbook

from bulkheads.testing import ExpertHarness, run_expert
from orders.expert import expert

SMALL, LARGE = 10_000, 100_000
MOST_FOR_IMPORT, MOST_FOR_LOOKUP = 12, 1.5
ORDERS_EACH = 4
LOOKUPS = 300
ADDRESS = {"address1": "1 Main St", "city": "Reno", "state": "NV", "country": "USA", "zip": "89501"}

Times = tuple[float, float]


def made_orders(count: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(0)
    for n in range(count):
        items = [
            {"item_id": f"i{k}", "product_id": f"p{k}", "name": f"Product {k}", "price": k + 0.25}
            for k in chance.sample(range(500), 1 + n % 3)
        ]
        amount = sum(item["price"] for item in items)
        yield {
            "order_id": f"#W{n}",
            "user_id": f"user{n // ORDERS_EACH}",
            "status": chance.choice(["pending", "processed", "delivered"]),
            "ordered_at": f"2026-{1 + n % 12:02}-{1 + n % 28:02}",
            "address": ADDRESS,
            "items": items,
            "payment_history": [
                {"transaction_type": "payment", "amount": amount, "payment_method_id": "paypal"}
            ],
        }


def table(count: int) -> Iterator[list[Any]]:
    own = ["order_id", "user_id", "status", "ordered_at"]
    yield [*own, "item_id", "product_id", "name", "price", *ADDRESS]
    for order in made_orders(count):
        for item in order["items"]:
            yield [*(order[name] for name in own), *item.values(), *ADDRESS.values()]


def write_shop(path: Path, count: int) -> Path:
    if path.suffix == ".json":
        user = {"address": ADDRESS, "payment_methods": [{"id": "paypal", "source": "paypal"}]}
        users = [{"user_id": f"user{n}", **user} for n in range(count // ORDERS_EACH)]
        path.write_text(
            json.dumps({"products": [], "users": users, "orders": [*made_orders(count)]})
        )
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(table(count))
    else:
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in table(count):
            sheet.append(row)
        book.save(path)
    return path


async def timed(work: Awaitable[Any]) -> Times:
    processor, clock = time.process_time(), time.perf_counter()
    await work
    return time.process_time() - processor, time.perf_counter() - clock


async def look_up(shop: ExpertHarness, operation: str, n: int) -> None:
    shop.user = f"user{n // ORDERS_EACH}"
    arguments = {"order_id": f"#W{n}"} if operation == "get_order" else {}
    result = await shop.call(operation, **arguments)
    if f"#W{n}" not in result.answer or result.status != "ok":
        sys.exit(f"{operation} did not find #W{n}: {result.answer}")


def report(what: str, small: list[Times], large: list[Times], most: float) -> bool:
    (a, a_clock), (b, b_clock) = (map(median, zip(*t, strict=True)) for t in (small, large))
    print(
        f"{what:13} processor {a:.4f} s, {b:.4f} s: {b / a:.2f}x (at most {most}x); "
        f"clock {b_clock / a_clock:.2f}x"
    )
    return b / a <= most


async def main(kind: str, folder: Path) -> bool:
    files = {count: write_shop(folder / f"{count}.{kind}", count) for count in (SMALL, LARGE)}
    async with AsyncExitStack() as stack:
        shops: dict[int, ExpertHarness] = {}
        imports: dict[int, list[Times]] = {SMALL: [], LARGE: []}
        for count in (SMALL, SMALL, LARGE, SMALL):  # the median leaves out the first's warming up
            shops[count] = await stack.enter_async_context(run_expert(expert, sample=False))
            imports[count].append(await timed(shops[count].load(files[count])))
        print(f"{SMALL:,} orders against {LARGE:,}, from {kind}")
        passed = [report("import", imports[SMALL], imports[LARGE], MOST_FOR_IMPORT)]

        chance = random.Random(0)
        for operation in ("get_order", "list_orders", "get_customer"):
            times: dict[int, list[Times]] = {SMALL: [], LARGE: []}
            for count in (SMALL, LARGE) * LOOKUPS:
                lookup = look_up(shops[count], operation, chance.randrange(count))
                times[count].append(await timed(lookup))
            passed.append(report(operation, times[SMALL], times[LARGE], MOST_FOR_LOOKUP))
    return all(passed)


if __name__ == "__main__":
    kind = sys.argv[1] if sys.argv[1:] else "csv"
    if kind not in ("csv", "json", "xlsx"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(main(kind, Path(scratch))) else 1)
