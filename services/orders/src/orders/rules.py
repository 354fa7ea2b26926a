"""The shop's policy. Each rule returns what follows from it, or raises `Refused` with the reason.

Nothing here reads or changes the database.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from bulkheads import Refused
from orders import names
from orders.money import amount, apportion
from orders.tables import Item, Order, Payment, PaymentMethod, Status, Variant

Methods = Mapping[str, PaymentMethod]
"""One customer's payment methods, by id."""

GOODWILL_WITHOUT_STAFF_CENTS = 2_000


def require_status(order: Order, status: Status, action: str) -> None:
    if order.status == status:
        return
    if order.status == "pending (item modified)" and status == "pending":
        raise Refused(
            f"The items of order {order.order_id} have been changed, "
            "so it can no longer be changed or cancelled."
        )
    raise Refused(
        f"Order {order.order_id} is {order.status}, and only a {status} order can {action}."
    )


def own_method(methods: Methods, method_id: str) -> PaymentMethod:
    if method_id not in methods:
        own = ", ".join(f"{names.method(methods, each)} is {each}" for each in methods)
        raise Refused(f"You have no payment method {method_id}" + (f": {own}." if own else "."))
    return methods[method_id]


def require_funds(method: PaymentMethod, cents: int) -> None:
    if method.balance_cents is not None and method.balance_cents < cents:
        raise Refused(
            f"That gift card does not cover {amount(cents, method.currency)}.\n\n"
            f"It holds {amount(method.balance_cents, method.currency)}."
        )


def total(items: Sequence[Item]) -> int:
    return sum(item["price_cents"] for item in items)


def net_paid(payments: Sequence[Payment]) -> int:
    return sum(payment["cents"] for payment in payments)


def paid_for(order: Order) -> list[int]:
    """What was paid for each unit. If less was charged than they cost, they share the shortfall."""
    costs = [item.get("paid_cents", item["price_cents"]) for item in order.items]
    return apportion(min(sum(costs), _charged(order.payments)), costs)


def costing(item: Item, cents: int) -> Item:
    """The unit, with a record of what it cost if that is not its price."""
    is_plain = cents == item.get("paid_cents", item["price_cents"])
    return item if is_plain else {**item, "paid_cents": cents}


def paid_by(payments: Sequence[Payment]) -> Counter[str]:
    """What each method has paid, less what it got back."""
    paid: Counter[str] = Counter()
    for payment in payments:
        paid[payment["method_id"]] += payment["cents"]
    return paid


def is_gift_card(methods: Methods, method_id: str) -> bool:
    return method_id in methods and methods[method_id].balance_cents is not None


def refunds(
    payments: Sequence[Payment], methods: Methods, most: int | None = None
) -> list[Payment]:
    """What is still paid, or `most` of it, back to the methods that paid it."""
    # An earlier refund may have gone to another method, so the sums are limits too.
    left = net_paid(payments) if most is None else most
    left_for_cards, due = _paid_by_cards(payments, methods), []
    for method_id, cents in paid_by(payments).items():
        gift_card = is_gift_card(methods, method_id)
        if (refund := min(cents, left, left if gift_card else left_for_cards)) > 0:
            due.append(Payment(method_id=method_id, cents=-refund))
            left -= refund
            left_for_cards -= 0 if gift_card else refund
    return due


def refund_to(order: Order, methods: Methods, method: PaymentMethod, cents: int) -> list[Payment]:
    """A refund to the chosen method. What a card did not pay goes back to the methods that did.

    A gift card may take it all. A card that has no part in the order stands in for those that
    have, because the policy lets any of the customer's methods receive a price difference.
    """
    if cents == 0:
        return []
    share = cents
    if method.balance_cents is None:
        own = paid_by(order.payments).get(method.id, cents)
        share = min(cents, own, _paid_by_cards(order.payments, methods))
    if share <= 0:
        raise Refused(
            f"Order {order.order_id} cannot be refunded to {names.method(methods, method.id)}, "
            f"which did not pay that money. Choose {_refundable_names(order, methods)}."
        )
    first = Payment(method_id=method.id, cents=-share)
    return [first, *refunds([*order.payments, first], methods, cents - share)]


def settle_difference(order: Order, methods: Methods, method_id: str, cents: int) -> list[Payment]:
    """The charge for a price difference or, if it is negative, the refunds."""
    method = own_method(methods, method_id)
    if cents <= 0:
        return refund_to(order, methods, method, -cents)
    require_funds(method, cents)
    return [Payment(method_id=method_id, cents=cents)]


def move_payment(order: Order, methods: Methods, method: PaymentMethod) -> list[Payment]:
    """The charge to the new method, then the refund to the old one."""
    if any(payment["cents"] < 0 for payment in order.payments):
        raise Refused(
            f"Order {order.order_id} has had its payment changed or refunded, "
            "and a payment can be changed only once."
        )
    if not (back := refunds(order.payments, methods)):
        raise Refused(f"Nothing has been paid for order {order.order_id} yet.")
    if [refund["method_id"] for refund in back] == [method.id]:
        name = names.method(methods, method.id)
        raise Refused(f"Order {order.order_id} is already paid with {name}.")
    cents = net_paid(order.payments)
    require_funds(method, cents)
    return [Payment(method_id=method.id, cents=cents), *back]


def refundable_to(order: Order, methods: Methods) -> list[str]:
    """The methods that a return may be refunded to: those that paid, then the gift cards."""
    original = [refund["method_id"] for refund in refunds(order.payments, methods)]
    gift_cards = [each for each in methods if is_gift_card(methods, each)]
    return [each for each in dict.fromkeys(original + gift_cards) if each in methods]


def require_refundable_to(order: Order, methods: Methods, method: PaymentMethod) -> None:
    if method.id not in refundable_to(order, methods):
        raise Refused(
            "A refund goes to the original payment method or to a gift card, not to "
            f"{names.method(methods, method.id)}. Choose {_refundable_names(order, methods)}."
        )


def find_items(order: Order, item_ids: Sequence[str]) -> list[int]:
    """Where each named item is in the order. A repeated id names a further unit of it."""
    places: dict[str, list[int]] = {}
    for place, item in enumerate(order.items):
        places.setdefault(item["item_id"], []).append(place)
    for item_id, named in Counter(item_ids).items():
        if item_id not in places:
            held = ", ".join(
                f"{each} ({order.items[at[0]]['name']})" for each, at in places.items()
            )
            raise Refused(f"Order {order.order_id} has no item {item_id}. It has: {held}.")
        if named > len(places[item_id]):
            raise Refused(
                f"Item {item_id} is named {named} times, "
                f"but order {order.order_id} holds only {len(places[item_id])}."
            )
    return [places[item_id].pop(0) for item_id in item_ids]


def replacements(
    order: Order,
    item_ids: Sequence[str],
    new_item_ids: Sequence[str],
    variants: Mapping[str, Variant],
) -> dict[int, Item]:
    """The new items, by the place in the order of the one that each replaces."""
    if len(item_ids) != len(new_item_ids):
        raise Refused(
            f"Name one new item for each old one: got {len(item_ids)} old "
            f"and {len(new_item_ids)} new."
        )
    places = find_items(order, item_ids)
    return {
        place: _replacement(order.items[place], new_id, variants.get(new_id))
        for place, new_id in zip(places, new_item_ids, strict=True)
    }


def price_difference(order: Order, new: Mapping[int, Item]) -> int:
    """What is owed, or refunded if negative. Never more is refunded than was paid."""
    before, after = paid_for(order), _paid_after(order, new)
    return max(sum(after) - sum(before), -_refundable(order))


def changed_items(order: Order, new: Mapping[int, Item]) -> list[Item]:
    items = (new.get(place, item) for place, item in enumerate(order.items))
    return list(map(costing, items, _paid_after(order, new)))


def return_refund(order: Order, places: Sequence[int]) -> int:
    """What was paid for those units, unless an earlier refund has left less."""
    paid = paid_for(order)
    return min(sum(paid[place] for place in places), _refundable(order))


def goodwill(order: Order, methods: Methods, cents: int) -> list[Payment]:
    """Back to the methods that paid. Any later refund is limited to what is then left."""
    if "goodwill_reason" in order.request:
        raise Refused(f"Order {order.order_id} has had its one goodwill credit.")
    if cents > (most := _refundable(order)):
        paid = amount(most, order.currency)
        raise Refused(f"A credit cannot be more than the {paid} paid for that order.")
    return refunds(order.payments, methods, cents)


def _refundable_names(order: Order, methods: Methods) -> str:
    allowed = (names.method(methods, each) for each in refundable_to(order, methods))
    return " or ".join(allowed) or "a gift card"


def _refundable(order: Order) -> int:
    return max(net_paid(order.payments), 0)


def _charged(payments: Sequence[Payment]) -> int:
    """All that was charged, before refunds. A change of payment repeats it, and adds nothing."""
    refunded = -sum(min(payment["cents"], 0) for payment in payments)
    charged = 0
    for payment in payments:
        is_repeat = payment["cents"] == charged <= refunded
        charged += 0 if is_repeat else max(payment["cents"], 0)
    return charged


def _paid_after(order: Order, new: Mapping[int, Item]) -> list[int]:
    """A replacement keeps the old unit's discount. Only a rise in price is charged in full."""
    paid = paid_for(order)
    for place, item in new.items():
        old, price = order.items[place]["price_cents"], item["price_cents"]
        paid[place] += price - old if price >= old else -((old - price) * paid[place] // old)
    return paid


def _paid_by_cards(payments: Sequence[Payment], methods: Methods) -> int:
    """Here a card is any method but a gift card, PayPal included."""
    return net_paid([each for each in payments if not is_gift_card(methods, each["method_id"])])


def _replacement(old: Item, new_id: str, variant: Variant | None) -> Item:
    if new_id == old["item_id"]:
        name = names.item(old["name"], old["options"])
        raise Refused(f"{name} is the one you have. Choose other options.")
    if variant is None or variant.product_id != old["product_id"]:
        raise Refused(
            f"Item {new_id} is not a variant of {old['name']} (product {old['product_id']}). "
            "An item can be replaced only by the same product with other options."
        )
    if not variant.available:
        raise Refused(f"{names.item(variant.name, variant.options)} is out of stock.")
    return Item(
        item_id=variant.id,
        product_id=variant.product_id,
        name=variant.name,
        options=variant.options,
        price_cents=variant.price_cents,
    )
