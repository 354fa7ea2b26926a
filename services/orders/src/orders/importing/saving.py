"""Saving a file's records in bulk, without undoing what customers have done since."""

import hashlib
from collections import defaultdict

from pydantic_core import to_json
from sqlalchemy import insert, inspect, select, update

from bulkheads import BulkheadsError, ImportJob
from orders import feed, money
from orders.importing.gift_cards import keep_in_step
from orders.importing.shop import Row, Shop, batches
from orders.tables import Currency, Customer, Imported, Order, PaymentMethod, Variant


async def save(shop: Shop, job: ImportJob) -> str:
    await _keep_one_currency(shop, job)
    # They are locked in the order that a write locks them: customers, orders, then the feed.
    parts: list[tuple[str, type[Imported], list[Row]]] = [
        ("Customers", Customer, shop.customers),
        ("Payment methods", PaymentMethod, shop.methods),
        ("Product variants", Variant, shop.variants),
        ("Orders", Order, shop.orders),
    ]
    for _, table, rows in parts:
        await _decide(job, table, rows, only_add=shop.orders_only and table is not Order)
    notes = await keep_in_step(job, shop)
    written = [row for row in shop.orders if row["action"] in ("new", "updated")]
    for row, seq in zip(written, await feed.take_numbers(job.db, len(written)), strict=True):
        row["seq"] = seq

    done, total = 0, sum(len(rows) for *_, rows in parts)
    job.progress(done, total)
    for noun, table, rows in parts:
        by_action = defaultdict(list)
        for row in rows:
            by_action[row.pop("action")].append(row)
        # Without `render_nulls`, a batch is split wherever a value is None.
        adding = insert(table).execution_options(render_nulls=True)
        writes = {"new": adding, "updated": update(table)}
        for action, alike in by_action.items():
            for batch in batches(alike):
                if action in writes:
                    await job.db.execute(writes[action], batch)
                job.progress(done := done + len(batch), total)
        actions = [each for each in (*writes, "unchanged", "kept") if each in by_action]
        counts = ", ".join(f"{len(by_action[action]):,} {action}" for action in actions)
        notes.insert(0, f"{noun}: {counts or 'none'}.")
        if "kept" in actions and not job.replace:
            notes.append("Kept records have changed since their import; --replace overwrites them.")
    return "\n".join([" ".join(dict.fromkeys(notes)), *shop.notes])


async def _decide(job: ImportJob, table: type[Imported], rows: list[Row], only_add: bool) -> None:
    """Give each row its `action`, and lock the stored records."""
    key = inspect(table).primary_key
    query = select(table.digest, table.changed, *key).with_for_update()
    for batch in batches(rows):
        found = await job.db.execute(query.where(key[0].in_({row[key[0].name] for row in batch})))
        stored = {tuple(ids): (digest, changed) for digest, changed, *ids in found}
        for row in batch:
            row.update(digest=hashlib.blake2b(to_json(row), digest_size=16).hexdigest())
            digest, changed = stored.get(tuple(row[column.name] for column in key), (None, False))
            if digest is None:
                action = "new"
            elif only_add or (digest == row["digest"] and not changed):
                action = "unchanged"
            else:
                action = "kept" if changed and not job.replace else "updated"
            row.update(action=action, changed=False)


async def _keep_one_currency(shop: Shop, job: ImportJob) -> None:
    """The first import sets the shop's currency. A file that names none is in the shop's."""
    ours = {await job.db.scalar(select(Currency.name)) or "$"}
    if named := (job.options or {}).get("shop_currency"):
        ours = {named.upper()}
    elif not await job.db.scalar(select(select(Order).exists() | select(Customer).exists())):
        ours = shop.currencies or ours
    if len(names := money.currencies(ours | shop.currencies)) > 1:
        theirs = min(shop.currencies)
        raise BulkheadsError(
            f"{job.path} is in {theirs}, and the shop is in {min(ours)}. Nothing is converted, so "
            "import it into an empty shop (bulkheads up --empty). If the shop's amounts are "
            f"really in {theirs} too, give --option shop_currency={theirs}."
        )
    await job.db.merge(Currency(id=1, name=names[0]))
