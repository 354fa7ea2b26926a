"""What importing one customer's orders does to their gift cards. Nothing here uses the database.

A balance and the orders that moved it must stay in step. A file's balance is taken only together
with those orders. Otherwise the stored balance follows the orders that are overwritten, but only
through movements that it has really had, so that an import can undo a refund and never invent one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from orders.importing.shop import UNNAMED_METHOD, Row
from orders.rules import net_paid, paid_by
from orders.tables import Order, Payment, PaymentMethod, Tally


@dataclass
class Account:
    """One customer's stored records, and what the file says about them."""

    user: str
    cards: dict[str, PaymentMethod] = field(default_factory=dict)
    """The stored gift cards, by id."""
    orders: dict[str, Order] = field(default_factory=dict)
    """The stored orders, by key."""
    stated: dict[str, int | None] = field(default_factory=dict)
    """The balances that the file gives and may overwrite, by card."""
    in_file: dict[str, Row] = field(default_factory=dict)
    """The file's version of each stored order that it holds."""
    overwriting: set[str] = field(default_factory=set)
    """The keys of the stored orders that the file may overwrite."""


@dataclass
class Outcome:
    kept_orders: dict[str, str]
    """The orders that must not be overwritten after all, each with the reason."""
    kept_cards: dict[str, str] = field(default_factory=dict)
    """The cards whose balance in the file is not taken, each with the order that prevents it."""
    balances: dict[str, int] = field(default_factory=dict)
    """The balance of each card that is not taken from the file."""
    tallies: dict[str, dict[str, Tally]] = field(default_factory=dict)
    """The new tallies, by order and card."""
    uncounted: list[str] = field(default_factory=list)
    """The orders whose payments in the file differ from what the balance reflects."""


def reconcile(account: Account) -> Outcome:
    kept: dict[str, str] = {}
    while True:  # keeping one order can leave a card short for another
        outcome = _outcome(account, kept)
        if not (more := _must_keep(account, outcome)):
            return outcome
        kept = kept | more


def first_tally(payments: Sequence[Payment], card: str, digest: str) -> Tally:
    """An order that is new to us is taken to be in the card's balance already."""
    steps = _steps(payments, card, 0)
    return Tally(
        digest=digest, entries=len(payments), counted=steps[-1], least=steps[-1], most=max(steps)
    )


def with_named_method(account: Account, order: Order, payments: list[Payment]) -> list[Payment]:
    """Where a table names no method for an order with gift card money, the first one stays."""
    if not paid_by(order.payments).keys() & account.cards.keys():
        return payments
    first = order.payments[0]["method_id"]
    return [
        Payment(method_id=first, cents=each["cents"])
        if each["method_id"] == UNNAMED_METHOD
        else each
        for each in payments
    ]


def _outcome(account: Account, kept: dict[str, str]) -> Outcome:
    outcome, written = Outcome(kept), account.overwriting - kept.keys()
    for card, stored in account.cards.items():
        tallies = {key: _tally(order, card) for key, order in account.orders.items()}
        if card in account.stated and (order_id := _out_of_step(account, card, written, tallies)):
            outcome.kept_cards[card] = order_id
        taken = card in account.stated and card not in outcome.kept_cards
        balance = stored.balance_cents or 0
        for key, tally in tallies.items():
            order = account.orders[key]
            if key in written and (row := account.in_file[key])["user_id"] == account.user:
                paid = paid_by(row["payments"])[card]
                counted = paid if taken else min(max(paid, tally["least"]), tally["most"])
                balance += tally["counted"] - counted
                if counted != paid:
                    outcome.uncounted.append(order.order_id)
                tally = _moved(tally, [counted], row["payments"], row["digest"])
            elif taken and (key in account.in_file or account.stated[card] != stored.balance_cents):
                tally = _moved(tally, [paid_by(order.payments)[card]], order.payments, order.digest)
            outcome.tallies.setdefault(key, {})[card] = tally
        if not taken:
            outcome.balances[card] = balance
    return outcome


def _out_of_step(
    account: Account, card: str, written: set[str], tallies: Mapping[str, Tally]
) -> str | None:
    """An order that stays as it is, although the file's balance may not reflect it."""
    for key, tally in tallies.items():
        order, row = account.orders[key], account.in_file.get(key)
        if row is None:
            if account.cards[card].changed and tally["least"] < tally["most"]:
                return order.order_id
        elif key not in written and paid_by(row["payments"])[card] != paid_by(order.payments)[card]:
            return order.order_id
    return None


def _must_keep(account: Account, outcome: Outcome) -> dict[str, str]:
    kept = {}
    for key in sorted(account.overwriting - outcome.kept_orders.keys()):
        order, row = account.orders[key], account.in_file[key]
        for card, balance in outcome.balances.items():
            tally = _tally(order, card)
            if row["user_id"] != account.user:
                if tally["least"] < tally["most"]:
                    kept[key] = f"it moved money on {card} of {account.user}"
            elif tally["counted"] < tally["most"] and _paid_from_elsewhere(order, row, card):
                kept[key] = f"it was refunded to {card}, which the file does not name"
            elif balance < 0 and outcome.tallies[key][card]["counted"] > tally["counted"]:
                kept[key] = f"its refund to {card} is spent"
    return kept


def _paid_from_elsewhere(order: Order, row: Row, card: str) -> bool:
    """Whether the file undoes a refund to the card, and says that another method paid it."""
    paid = paid_by(row["payments"])
    unknown = any(cents > max(_steps(order.payments, each, 0)) for each, cents in paid.items())
    return card not in paid and unknown and net_paid(row["payments"]) > net_paid(order.payments)


def _tally(order: Order, card: str) -> Tally:
    """The tally of the last import, brought up to date with what operations have moved since."""
    tally = (order.tallies or {}).get(card)
    if tally is None or tally["digest"] != order.digest:
        imported = order.payments[:1] if order.changed else order.payments
        tally = first_tally(imported, card, order.digest)
    steps = _steps(order.payments[tally["entries"] :], card, tally["counted"])
    return _moved(tally, steps, order.payments, order.digest)


def _moved(tally: Tally, steps: list[int], payments: Sequence[Payment], digest: str) -> Tally:
    least, most = min(tally["least"], *steps), max(tally["most"], *steps)
    return Tally(digest=digest, entries=len(payments), counted=steps[-1], least=least, most=most)


def _steps(payments: Sequence[Payment], method_id: str, start: int) -> list[int]:
    """What the method has paid in all, at the start and after each of its payments."""
    own = (each["cents"] for each in payments if each["method_id"] == method_id)
    return list(accumulate(own, initial=start))
