"""Keeping a gift card's balance in step with the orders that moved it.

A file's balance is taken only together with those orders. Otherwise the stored balance follows the
orders that are overwritten, but only through movements that it has really had. So an import can
undo a refund, and can never invent one.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import select

from bulkheads import ImportJob
from orders.importing.shop import UNNAMED_METHOD, Row, Shop, batches, first_few
from orders.money import amount
from orders.rules import net_paid, paid_by
from orders.tables import Order, Payment, PaymentMethod, Tally

Pairs = list[tuple[Order, Row]]
"""One customer's stored orders, each with the file's version, which is empty if there is none."""

_MOVED = "Gift card balances follow their orders"
_UNCOUNTED = "Gift card payments or refunds of these orders are not in the balance"
_KEPT_ORDERS = "Orders kept, so that no refund is paid twice"
_KEPT_CARDS = "Balances not taken, because an order that moved them is missing or kept"


class Outcome(NamedTuple):
    balance: int | None
    """None if the file's balance is taken."""
    tallies: dict[str, Tally]
    notes: list[tuple[str, str]]


async def keep_in_step(job: ImportJob, shop: Shop) -> list[str]:
    """Move the balances, and mark the rows that must be kept. Returns notes for the summary."""
    given = {(r["user_id"], r["id"]): r for r in shop.methods if r["balance_cents"] is not None}
    card_ids = {card for _, card in given}
    for row in shop.orders:  # an order that is new to us is in its card's balance already
        used = sorted(card_ids.intersection(each["method_id"] for each in row["payments"]))
        row["tallies"] = {card: _first_tally(row["payments"], card) for card in used}

    notes = defaultdict(list)
    async for cards, pairs in _accounts(job, shop):
        for order, row in pairs:  # if a table names no method, gift card money stays where it is
            if _is_written(order, row) and any(c.id in paid_by(order.payments) for c in cards):
                for payment in row["payments"]:
                    if payment["method_id"] == UNNAMED_METHOD:
                        payment["method_id"] = order.payments[0]["method_id"]
        stated = {
            card: given.get((card.user_id, card.id), {})
            for card in cards
            if not shop.orders_only and (job.replace or not card.changed)
        }
        while True:  # keeping one order can leave a card short for another
            outcomes = {card: _outcome(card, stated.get(card, {}), pairs) for card in cards}
            kept = [each for card in cards for each in _must_keep(card, outcomes[card], pairs)]
            if not kept:
                break
            for row, why in kept:
                row["action"] = "kept"
                notes[_KEPT_ORDERS].append(f"{row['order_id']} ({why})")
        for card, outcome in outcomes.items():
            _apply(card, stated.get(card, {}), outcome, pairs)
            for heading, case in outcome.notes:
                notes[heading].append(case)
    await job.db.flush()
    return [f"{heading}: {first_few(cases)}." for heading, cases in notes.items()]


async def _accounts(job: ImportJob, shop: Shop) -> AsyncIterator[tuple[list[PaymentMethod], Pairs]]:
    """The gift cards and orders of each customer who has a record that is to be overwritten."""
    in_file = {row["key"]: row for row in shop.orders}
    users = {row["user_id"] for row in shop.methods if row["action"] == "updated"}
    for keys in batches([row["key"] for row in shop.orders if row["action"] == "updated"]):
        users.update(await job.db.scalars(select(Order.user_id).where(Order.key.in_(keys))))
    for batch in batches(sorted(users)):
        cards, pairs = defaultdict(list), defaultdict(list)
        query = select(PaymentMethod).where(PaymentMethod.balance_cents.is_not(None))
        for card in await job.db.scalars(query.where(PaymentMethod.user_id.in_(batch))):
            cards[card.user_id].append(card)
        for order in await job.db.scalars(select(Order).where(Order.user_id.in_(cards))):
            pairs[order.user_id].append((order, in_file.get(order.key, {})))
        for user in cards:
            yield cards[user], pairs[user]


def _outcome(card: PaymentMethod, stated: Row, pairs: Pairs) -> Outcome:
    """What the import does to one card. `stated` is the file's record of it, if that may count."""
    name, before = f"{card.id} of {card.user_id}", card.balance_cents or 0
    behind = [order.order_id for order, row in pairs if _is_out_of_step(card, order, row)]
    taken, balance, tallies, notes = stated and not behind, before, {}, []
    for order, row in pairs:
        tally = _tally(order, card.id)
        if _is_written(order, row):
            paid = paid_by(row["payments"])[card.id]
            counted = paid if taken else min(max(paid, tally["least"]), tally["most"])
            balance += tally["counted"] - counted
            if counted != paid:
                notes.append((_UNCOUNTED, order.order_id))
            tally = _moved(tally, [counted], row["payments"])
        elif taken and (row or stated["balance_cents"] != before):
            tally = _moved(tally, [paid_by(order.payments)[card.id]], order.payments)
        tallies[order.key] = tally
    if stated and behind and stated["balance_cents"] != balance:
        notes.append((_KEPT_CARDS, f"{name} (order {behind[0]})"))
    if not taken and balance != before:
        change = f"from {amount(before, card.currency)} to {amount(balance, card.currency)}"
        notes.append((_MOVED, f"{name} {change}"))
    return Outcome(None if taken else balance, tallies, notes)


def _apply(card: PaymentMethod, stated: Row, outcome: Outcome, pairs: Pairs) -> None:
    for order, row in pairs:
        if _is_written(order, row):
            row["tallies"][card.id] = outcome.tallies[order.key]
        else:
            order.tallies = (order.tallies or {}) | {card.id: outcome.tallies[order.key]}
    if outcome.balance is not None and stated.get("action") == "updated":
        stated["action"] = "kept"
    if outcome.balance not in (None, card.balance_cents):
        card.balance_cents, card.changed = outcome.balance, True


def _is_written(order: Order, row: Row) -> bool:
    """Whether the file overwrites the order, and leaves it with the same customer."""
    return row.get("action") == "updated" and row["user_id"] == order.user_id


def _is_out_of_step(card: PaymentMethod, order: Order, row: Row) -> bool:
    """Whether the order stays as it is, although the file's balance may not reflect it."""
    if not row:
        tally = _tally(order, card.id)
        return card.changed and tally["least"] < tally["most"]
    differs = paid_by(row["payments"])[card.id] != paid_by(order.payments)[card.id]
    return differs and row["action"] != "updated"


def _must_keep(card: PaymentMethod, outcome: Outcome, pairs: Pairs) -> Iterator[tuple[Row, str]]:
    """The file's orders that would let a refund be paid twice, each with the reason."""
    for order, row in pairs:
        if outcome.balance is None or row.get("action") != "updated":
            continue
        tally, paid = _tally(order, card.id), paid_by(row["payments"])
        from_elsewhere = (
            card.id not in paid
            and any(cents > max(_steps(order.payments, each, 0)) for each, cents in paid.items())
            and net_paid(row["payments"]) > net_paid(order.payments)
        )
        if row["user_id"] != order.user_id:
            if tally["least"] < tally["most"]:
                yield row, f"it moved money on {card.id} of {card.user_id}"
        elif tally["counted"] < tally["most"] and from_elsewhere:
            yield row, f"it was refunded to {card.id}, which the file does not name"
        elif outcome.balance < 0 and outcome.tallies[order.key]["counted"] > tally["counted"]:
            yield row, f"its refund to {card.id} is spent"


def _first_tally(payments: Sequence[Payment], card: str) -> Tally:
    *_, last = steps = _steps(payments, card, 0)
    return Tally(entries=len(payments), counted=last, least=last, most=max(steps))


def _tally(order: Order, card: str) -> Tally:
    """The tally of the last import, brought up to date with what operations have moved since."""
    tally = (order.tallies or {}).get(card)
    if tally is None:
        imported = order.payments[:1] if order.changed else order.payments
        tally = _first_tally(imported, card)
    steps = _steps(order.payments[tally["entries"] :], card, tally["counted"])
    return _moved(tally, steps, order.payments)


def _moved(tally: Tally, steps: list[int], payments: Sequence[Payment]) -> Tally:
    least, most = min(tally["least"], *steps), max(tally["most"], *steps)
    return Tally(entries=len(payments), counted=steps[-1], least=least, most=most)


def _steps(payments: Sequence[Payment], method_id: str, start: int) -> list[int]:
    """What the method has paid in all, at the start and after each of its payments."""
    own = (each["cents"] for each in payments if each["method_id"] == method_id)
    return list(accumulate(own, initial=start))
