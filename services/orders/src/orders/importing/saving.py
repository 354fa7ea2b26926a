"""Saving a file's records in bulk, without undoing what customers have done since."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic_core import to_json
from sqlalchemy import insert, inspect, select, update

from bulkheads import ImportJob
from orders import feed
from orders.importing.shop import Row, Shop
from orders.tables import Customer, Imported, Order, PaymentMethod, Variant

_BATCH = 1000


@dataclass
class _Plan:
    table: type[Imported]
    noun: str
    new: list[Row] = field(default_factory=list)
    updated: list[Row] = field(default_factory=list)
    same: int = 0
    kept: int = 0

    def __str__(self) -> str:
        counts = {"new": len(self.new), "updated": len(self.updated)}
        counts |= {"unchanged": self.same, "kept": self.kept}
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        return f"{self.noun}: {told or 'none'}."


async def save(shop: Shop, job: ImportJob) -> str:
    # Locked in the order that a write locks them: customers, orders, then the feed.
    plans = [
        await _plan(job, _Plan(Customer, "Customers"), shop.customers, shop.orders_only),
        await _plan(job, _Plan(PaymentMethod, "Payment methods"), shop.methods, shop.orders_only),
        await _plan(job, _Plan(Variant, "Product variants"), shop.variants, shop.orders_only),
        orders := await _plan(job, _Plan(Order, "Orders"), shop.orders, only_add=False),
    ]
    written = orders.new + orders.updated
    for row, seq in zip(written, await feed.take_numbers(job.db, len(written)), strict=True):
        row["seq"] = seq

    total = len(shop.customers) + len(shop.methods) + len(shop.variants) + len(shop.orders)
    done = sum(plan.same + plan.kept for plan in plans)
    job.progress(done, total)
    for plan in plans:
        # Without `render_nulls`, a batch is split wherever a value is None.
        adding = insert(plan.table).execution_options(render_nulls=True)
        for statement, rows in ((adding, plan.new), (update(plan.table), plan.updated)):
            for batch in _batches(rows):
                await job.db.execute(statement, batch)
                done += len(batch)
                job.progress(done, total)

    summary = " ".join([*map(str, reversed(plans)), *shop.notes])
    if any(plan.kept for plan in plans):
        summary += " Kept records have changed since their import; --replace overwrites them."
    return summary


async def _plan(job: ImportJob, plan: _Plan, rows: list[Row], only_add: bool) -> _Plan:
    """Sort the rows by what must happen to them, and lock those that exist."""
    key = inspect(plan.table).primary_key
    for batch in _batches(rows):
        query = select(plan.table.digest, plan.table.changed, *key).with_for_update()
        found = await job.db.execute(query.where(key[0].in_({row[key[0].name] for row in batch})))
        stored = {tuple(ids): (digest, changed) for digest, changed, *ids in found}
        for row in batch:
            row["digest"] = hashlib.blake2b(to_json(row), digest_size=16).hexdigest()
            row["changed"] = False
            digest, changed = stored.get(tuple(row[column.name] for column in key), (None, False))
            if digest is None:
                plan.new.append(row)
            elif only_add:
                plan.same += 1
            elif changed and not job.replace:
                plan.kept += 1
            elif changed or digest != row["digest"]:
                plan.updated.append(row)
            else:
                plan.same += 1
    return plan


def _batches(rows: list[Row]) -> Iterator[list[Row]]:
    return (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))
