"""The shop's records as a person reads them, in plain text or as Markdown.

Markdown joins lines that no blank line parts, and many chat pages set what stands between two
dollar signs as mathematics. So each amount has a paragraph or a list item to itself.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from orders import names
from orders.money import amount
from orders.rules import Methods, is_gift_card, net_paid, paid_for, total
from orders.tables import Customer, Item, Order, Payment, Variant

_SEND_BACK = "We will email you how to send the items back."


def listed(heading: str, lines: Iterable[str]) -> str:
    return "\n".join([heading, *(f"- {line}" for line in lines)])


def address(parts: Mapping[str, str]) -> str:
    region = f"{parts['state']} {parts['zip']}".strip()
    lines = [parts["address1"], parts["address2"], parts["city"], region, parts["country"]]
    return ", ".join(filter(None, lines)) or "no address"


def items(some: Iterable[Item]) -> str:
    return ", ".join(names.counted(names.item(each["name"], each["options"]) for each in some))


def products(order: Order) -> str:
    return ", ".join(names.counted(each["name"] for each in order.items))


def swaps(order: Order, new: Mapping[int, Item]) -> str:
    return "; ".join(names.counted(names.swap(order.items[at], new[at]) for at in new))


def order_line(order: Order) -> str:
    when = f", ordered {order.ordered_at}" if order.ordered_at else ""
    worth = amount(total(order.items), order.currency)
    return f"{order.order_id}, {order.status}{when}: {products(order)} ({worth})"


def order_in_full(order: Order, methods: Methods) -> str:
    when = f" It was placed on {order.ordered_at}." if order.ordered_at else ""
    status = f"has its {order.status}" if "requested" in order.status else f"is {order.status}"
    lines = names.counted(
        f"{items([each])}, {amount(each['price_cents'], order.currency)}, item {each['item_id']}"
        for each in order.items
    )
    used = dict.fromkeys(names.method(methods, each["method_id"]) for each in order.payments)
    paid = amount(net_paid(order.payments), order.currency)
    paid += f" ({', '.join(used)})" if used else ""
    if any(each["cents"] < 0 for each in order.payments):
        paid += ", after refunds"
    tracking = f" Tracking: {', '.join(order.tracking_ids)}." if order.tracking_ids else ""
    return (
        f"{listed(f'Order {order.order_id} {status}.{when}', lines)}\n\n"
        f"Address: {address(order.address)}. Paid: {paid}.{tracking}"
    )


def customer(one: Customer, methods: Methods, orders: Sequence[Order], buys: list[str]) -> str:
    lines = [f"Address: {address(one.address)}", f"Email: {one.email or 'none'}"]
    for each in methods.values():
        balance = each.balance_cents
        left = "" if balance is None else f", {amount(balance, each.currency)} left"
        lines.append(f"Payment method: {names.method(methods, each.id)}{left}")
    lines.append(f"Orders: {', '.join(order.order_id for order in orders) or 'none'}")
    if buys:
        lines.append(f"You have bought: {', '.join(buys)}")
    return listed(f"The account of {one.name or one.id}:", lines)


def product(variants: Sequence[Variant], buys: list[str]) -> str:
    name, stocked = variants[0].name, [each for each in variants if each.available]
    before = " You have bought this product before." if name in buys else ""
    heading = f"{name}: {len(stocked)} of {len(variants)} variants in stock.{before}"
    return listed(heading, map(_variant, stocked))


def money_moved(
    order: Order, payments: Sequence[Payment], methods: Methods, verb: str = "is"
) -> str:
    """It names no balance: another write's refund would then void this one's approval."""
    sentences = []
    for payment in payments:
        cents, method_id = payment["cents"], payment["method_id"]
        name, money = names.method(methods, method_id), amount(abs(cents), order.currency)
        if cents > 0:
            sentences.append(f"{money} {verb} charged to {name}.")
        elif is_gift_card(methods, method_id):
            sentences.append(f"{money} {verb} refunded to {name} at once.")
        else:
            when = "in 5 to 7 business days"
            sentences.append(f"{money} will be refunded to {name} {when}.")
    return "\n\n".join(sentences) or "No money moves."


def money_due(order: Order, payments: Sequence[Payment], methods: Methods) -> str:
    sentences = []
    for payment in payments:
        cents, name = payment["cents"], names.method(methods, payment["method_id"])
        what = f"charged to {name} once your items arrive" if cents > 0 else f"refunded to {name}"
        sentences.append(f"{amount(abs(cents), order.currency)} will be {what}.")
    return "\n\n".join(sentences) or "No money moves."


def discounted(order: Order, places: Collection[int]) -> str:
    """Why a return brings less than the prices that the customer was shown."""
    paid = paid_for(order)
    is_less = 0 < sum(paid[at] for at in places) < total([order.items[at] for at in places])
    return "A refund is of what you paid after discounts. " if is_less else ""


def what_is_left(order: Order, places: Collection[int]) -> str:
    """An order allows one return or exchange, so the customer hears what they would give up."""
    sent = {order.items[at]["name"] for at in places}
    kept = (each for at, each in enumerate(order.items) if at not in places)
    left = names.counted(items([each]) if each["name"] in sent else each["name"] for each in kept)
    return (
        f" You then cannot return or exchange its other items: {', '.join(left)}." if left else ""
    )


def after_a_return(order: Order, cents: int) -> str:
    money = f"Once they arrive, we will refund {amount(abs(cents), order.currency)}."
    return f"{_SEND_BACK} {money if cents else 'No money moves.'}"


def after_an_exchange(order: Order, cents: int) -> str:
    """A negative amount is a refund."""
    verb = "charge" if cents > 0 else "refund"
    money = f" and {verb} {amount(abs(cents), order.currency)}" if cents else ""
    return f"{_SEND_BACK} Once they arrive, we will ship the new ones{money}."


def priced(one: Variant) -> str:
    return f"{names.item(one.name, one.options)}, {amount(one.price_cents, one.currency)}"


def _variant(one: Variant) -> str:
    parts = [names.options(one.options), amount(one.price_cents, one.currency), f"item {one.id}"]
    return ", ".join(filter(None, parts))
