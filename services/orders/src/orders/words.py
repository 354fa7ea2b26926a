"""The shop's records as a person reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from orders.money import dollars
from orders.rules import is_gift_card, net_paid, total
from orders.tables import Item, Order, Payment, PaymentMethod, Variant


def address(parts: Mapping[str, str]) -> str:
    region = f"{parts['state']} {parts['zip']}".strip()
    lines = [parts["address1"], parts["address2"], parts["city"], region, parts["country"]]
    return ", ".join(filter(None, lines)) or "no address"


def item(one: Item) -> str:
    options = ", ".join(one["options"].values())
    return f"{one['name']} ({options})" if options else one["name"]


def counted(names: Iterable[str]) -> list[str]:
    return [name if n == 1 else f"{n} × {name}" for name, n in Counter(names).items()]


def products(order: Order) -> str:
    return ", ".join(counted(each["name"] for each in order.items))


def order_line(order: Order) -> str:
    when = f", ordered {order.ordered_at}" if order.ordered_at else ""
    worth = dollars(total(order.items))
    return f"{order.order_id}, {order.status}{when}: {products(order)} ({worth})"


def order_in_full(order: Order) -> str:
    when = f" It was placed on {order.ordered_at}." if order.ordered_at else ""
    status = f"has its {order.status}" if "requested" in order.status else f"is {order.status}"
    items = (f"{item(i)}, {dollars(i['price_cents'])}, item {i['item_id']}" for i in order.items)
    methods = ", ".join(dict.fromkeys(payment["method_id"] for payment in order.payments))
    lines = [f"Order {order.order_id} {status}.{when}", *(f"- {each}" for each in counted(items))]
    lines.append(f"Address: {address(order.address)}")
    lines.append(
        f"Paid: {dollars(net_paid(order.payments))}" + (f" ({methods})" if methods else "")
    )
    if order.tracking_ids:
        lines.append(f"Tracking: {', '.join(order.tracking_ids)}")
    return "\n".join(lines)


def variant(one: Variant) -> str:
    options = ", ".join(f"{name}: {value}" for name, value in one.options.items())
    return f"item {one.id}, {dollars(one.price_cents)}" + (f" ({options})" if options else "")


def method(one: PaymentMethod) -> str:
    if one.balance_cents is not None:
        return f"{one.id} ({dollars(one.balance_cents)} left)"
    if "last_four" in one.details:
        return f"{one.id} ({one.details.get('brand', 'card')} ending {one.details['last_four']})"
    return one.id


def swaps(order: Order, new: Mapping[int, Item]) -> str:
    return "; ".join(counted(f"{item(order.items[at])} to {item(new[at])}" for at in new))


def money_moved(payments: Sequence[Payment], methods: Mapping[str, PaymentMethod]) -> str:
    """It names no balance: another write's refund would then void this one's approval."""
    sentences = []
    for payment in payments:
        cents, method_id = payment["cents"], payment["method_id"]
        if cents > 0:
            sentences.append(f"{dollars(cents)} is charged to {method_id}.")
        else:
            when = "at once" if is_gift_card(methods, method_id) else "in 5 to 7 business days"
            sentences.append(f"{dollars(-cents)} is refunded to {method_id} {when}.")
    return " ".join(sentences) or "No money moves."


def money_due(payments: Sequence[Payment]) -> str:
    sentences = []
    for payment in payments:
        cents, method_id = payment["cents"], payment["method_id"]
        verb = "charged" if cents > 0 else "refunded"
        sentences.append(f"{dollars(abs(cents))} will be {verb} to {method_id}.")
    return " ".join(sentences) or "No money moves."
