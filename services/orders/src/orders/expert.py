"""The orders expert. Each write checks the rules, states its effect, and only then acts."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from bulkheads import Call, Expert, Reply
from orders import account, data, feed, memory, names, phrases, probes, questions, rules, words
from orders.account import Change
from orders.arguments import (
    Dollars,
    Fault,
    ItemIds,
    Line,
    OrderId,
    PaymentMethodId,
    ProductId,
    Reason,
    Text,
)
from orders.importing import import_shop
from orders.money import sign

expert = Expert(
    name="orders",
    description=(
        "The customer's own orders, account and products: looks them up, cancels, changes, "
        "returns and exchanges. Not for policy questions or spending totals."
    ),
    guidance=(
        "Before a change, look up list_orders, get_customer and, for a swap, get_product at once.\n"
        "A pending order can be cancelled, or have its address, payment or items changed. "
        "A delivered one can be returned or exchanged. No other status allows anything.\n"
        "An order gets one item change, return or exchange in all, so put all its items in one "
        "task, with an id for each unit. Nothing can follow change_items, so change that order's "
        "address and payment first.\n"
        "A new item is another available variant of the same product.\n"
        "Only a whole order can be cancelled, for a listed reason. Ask if the customer gave none.\n"
        "A return is refunded to the order's paid_with or to a gift card. A swap may use any "
        "method, but a gift card must cover the charge. Propose paid_with unless they name one."
    ),
    prompt="Look up ids rather than guessing them. Put all of an order's items in one change.",
    migrations=Path(__file__).parent / "migrations",
    sample=Path(__file__).parent / "sample.json",
)
expert.importer(import_shop)


@expert.read(scope="orders:read", examples=phrases.GET_CUSTOMER)
async def get_customer(call: Call) -> Reply:
    """Show the customer's address, payment methods and gift card balances."""
    customer = await account.own_customer(call)
    methods, orders = await account.own_methods(call), await account.own_orders(call)
    answer = words.customer(customer, methods, orders, memory.buys(call.memory))
    return Reply(answer, data.customer(customer, methods, orders))


@expert.read(scope="orders:read", examples=phrases.LIST_ORDERS)
async def list_orders(call: Call) -> Reply:
    """List the customer's orders, with statuses, items, destinations and how each was paid."""
    orders = await account.own_orders(call)
    memory.remember(call.memory, orders)
    lines = [words.order_line(order) for order in orders]
    return Reply(
        words.listed("Your orders:", lines) if orders else "You have no orders.",
        {"orders": [data.order_summary(order) for order in orders]},
    )


@expert.read(scope="orders:read", examples=phrases.GET_ORDER)
async def get_order(call: Call, order_id: OrderId) -> Reply:
    """Show one order: status, items with their ids, address, payment and tracking."""
    order = await account.own_order(call, order_id)
    memory.remember(call.memory, [order])
    return Reply(words.order_in_full(order, await account.own_methods(call)), data.order(order))


@expert.read(scope="orders:read", examples=phrases.GET_PRODUCT)
async def get_product(call: Call, product_id: ProductId) -> Reply:
    """Show a product's variants and prices, by its id or name. Data has those out of stock too."""
    variants = await account.product_variants(call, product_id)
    return Reply(words.product(variants, memory.buys(call.memory)), data.product(variants))


@expert.write(
    scope="orders:write",
    verbs=["cancel", "call off"],
    examples=phrases.CANCEL_ORDER,
    probe=probes.CANCEL_ORDER,
    questions=questions.CANCEL_ORDER,
)
async def cancel_order(call: Call, order_id: OrderId, reason: Reason) -> Reply:
    """Cancel a pending order and refund it."""
    change = await Change.begin(call, order_id)
    order = change.order
    rules.require_status(order, "pending", "be cancelled")
    refunds = rules.refunds(order.payments, change.methods)
    money = words.money_moved(order, refunds, change.methods, "will be")
    await call.confirm(
        f"Cancel order {order.order_id} ({words.products(order)}): {reason}. {money}"
    )
    order.status, order.request = "cancelled", {"cancel_reason": reason}
    await change.save(refunds)
    money = words.money_moved(order, refunds, change.methods)
    return Reply(f"Order {order.order_id} is cancelled. {money}", data.order(order))


@expert.write(
    scope="orders:write",
    verbs=["return", "send back", "refund"],
    examples=phrases.RETURN_ITEMS,
    probe=probes.RETURN_ITEMS,
    questions=questions.RETURN_ITEMS,
)
async def return_items(
    call: Call, order_id: OrderId, item_ids: ItemIds, payment_method_id: PaymentMethodId
) -> Reply:
    """Return items of a delivered order, refunded to the original method or a gift card."""
    change = await Change.begin(call, order_id)
    order = change.order
    rules.require_status(order, "delivered", "be returned")
    places = rules.find_items(order, item_ids)
    items = [order.items[place] for place in places]
    method = rules.own_method(change.methods, payment_method_id)
    rules.require_refundable_to(order, change.methods, method)
    due = rules.refund_to(order, change.methods, method, rules.return_refund(order, places))
    await call.confirm(
        f"Return {words.items(items)} from order {order.order_id}. "
        f"{words.discounted(order, places)}{words.money_due(order, due, change.methods)}"
        f"{words.what_is_left(order, places)}"
    )
    order.status = "return requested"
    order.request = {
        "return_items": sorted(item_ids),
        "return_payment_method_id": payment_method_id,
        "refunds_due": due,
    }
    await change.save()
    then = words.after_a_return(order, rules.net_paid(due))
    return Reply(f"The return from order {order.order_id} is requested. {then}", data.order(order))


@expert.write(
    scope="orders:write",
    verbs=["exchange", "swap", "trade"],
    examples=phrases.EXCHANGE_ITEMS,
    probe=probes.EXCHANGE_ITEMS,
    questions=questions.EXCHANGE_ITEMS,
)
async def exchange_items(
    call: Call,
    order_id: OrderId,
    item_ids: ItemIds,
    new_item_ids: ItemIds,
    payment_method_id: PaymentMethodId,
) -> Reply:
    """Exchange items of a delivered order for other variants of the same products, once."""
    change = await Change.begin(call, order_id)
    order = change.order
    rules.require_status(order, "delivered", "be exchanged")
    variants = await account.variants_by_id(call, new_item_ids)
    new = rules.replacements(order, item_ids, new_item_ids, variants)
    difference = rules.price_difference(order, new)
    due = rules.settle_difference(order, change.methods, payment_method_id, difference)
    await call.confirm(
        f"Exchange in order {order.order_id}: {words.swaps(order, new)}. "
        f"{words.money_due(order, due, change.methods)}{words.what_is_left(order, new)}"
    )
    order.status = "exchange requested"
    order.request = {
        "exchange_items": sorted(item_ids),
        "exchange_new_items": sorted(new_item_ids),
        "exchange_payment_method_id": payment_method_id,
        "exchange_cents": difference,
        "refunds_due": due if difference < 0 else [],
    }
    await change.save()
    then = words.after_an_exchange(order, difference)
    return Reply(f"The exchange in order {order.order_id} is requested. {then}", data.order(order))


@expert.write(
    scope="orders:write",
    verbs=["change", "modify", "switch", "replace"],
    examples=phrases.CHANGE_ITEMS,
    probe=probes.CHANGE_ITEMS,
    questions=questions.CHANGE_ITEMS,
)
async def change_items(
    call: Call,
    order_id: OrderId,
    item_ids: ItemIds,
    new_item_ids: ItemIds,
    payment_method_id: PaymentMethodId,
) -> Reply:
    """Change items of a pending order to other variants. No other change can follow."""
    change = await Change.begin(call, order_id)
    order = change.order
    rules.require_status(order, "pending", "have its items changed")
    variants = await account.variants_by_id(call, new_item_ids)
    new = rules.replacements(order, item_ids, new_item_ids, variants)
    difference = rules.price_difference(order, new)
    payments = rules.settle_difference(order, change.methods, payment_method_id, difference)
    money = words.money_moved(order, payments, change.methods, "will be")
    await call.confirm(
        f"Change order {order.order_id}: {words.swaps(order, new)}. "
        f"{money} The order cannot be changed or cancelled afterwards."
    )
    order.status = "pending (item modified)"
    order.items = rules.changed_items(order, new)
    await change.save(payments)
    money = words.money_moved(order, payments, change.methods)
    return Reply(f"The items of order {order.order_id} are changed. {money}", data.order(order))


@expert.write(
    scope="orders:write",
    verbs=["change", "update", "modify", "redirect", "correct"],
    examples=phrases.CHANGE_ORDER_ADDRESS,
    probe=probes.CHANGE_ORDER_ADDRESS,
)
async def change_order_address(
    call: Call,
    *,
    order_id: OrderId,
    address1: Text,
    address2: Line = "",
    city: Text,
    state: Line,
    country: Text,
    zip: Text,
) -> Reply:
    """Change where a pending order is shipped."""
    change = await Change.begin(call, order_id)
    order = change.order
    rules.require_status(order, "pending", "have its address changed")
    address = data.address(address1, address2, city, state, country, zip)
    await call.confirm(f"Ship order {order.order_id} to {words.address(address)}, at no charge.")
    order.address = address
    await change.save()
    return Reply(f"Order {order.order_id} will go to {words.address(address)}.", data.order(order))


@expert.write(
    scope="orders:write",
    verbs=["change", "switch", "update", "modify"],
    examples=phrases.CHANGE_PAYMENT,
    probe=probes.CHANGE_PAYMENT,
    questions=questions.CHANGE_PAYMENT,
)
async def change_payment(
    call: Call, order_id: OrderId, payment_method_id: PaymentMethodId
) -> Reply:
    """Pay for a pending order with another of the customer's payment methods, once."""
    change = await Change.begin(call, order_id)
    order = change.order
    rules.require_status(order, "pending", "have its payment changed")
    method = rules.own_method(change.methods, payment_method_id)
    payments = rules.move_payment(order, change.methods, method)
    money = words.money_moved(order, payments, change.methods, "will be")
    await call.confirm(f"Change the payment of order {order.order_id}. {money}")
    await change.save(payments)
    name = names.method(change.methods, method.id)
    return Reply(f"Order {order.order_id} is now paid with {name}.", data.order(order))


@expert.write(
    scope="orders:write",
    verbs=["change", "update", "modify", "set"],
    examples=phrases.CHANGE_DEFAULT_ADDRESS,
    probe=probes.CHANGE_DEFAULT_ADDRESS,
)
async def change_default_address(
    call: Call,
    *,
    address1: Text,
    address2: Line = "",
    city: Text,
    state: Line,
    country: Text,
    zip: Text,
) -> Reply:
    """Change the account's default address. Existing orders keep theirs."""
    customer = await account.own_customer(call, lock=True)
    address = data.address(address1, address2, city, state, country, zip)
    await call.confirm(f"Make {words.address(address)} your default address, at no charge.")
    customer.address, customer.changed = address, True
    return Reply(f"Your default address is now {words.address(address)}.", {"address": address})


@expert.write(
    scope="orders:write",
    verbs=["credit"],
    examples=phrases.GOODWILL_CREDIT,
    probe=probes.GOODWILL_CREDIT,
    questions=questions.GOODWILL_CREDIT,
)
async def goodwill_credit(call: Call, order_id: OrderId, dollars: Dollars, reason: Fault) -> Reply:
    """Credit part of a delivered order, once, if they ask for that. Over $20 it goes to staff."""
    change = await Change.begin(call, order_id)
    order, cents = change.order, dollars * 100
    rules.require_status(order, "delivered", "get a goodwill credit")
    refunds = rules.goodwill(order, change.methods, cents)
    credit = f"{sign(order.currency)}{dollars}"
    money = words.money_moved(order, refunds, change.methods, "will be")
    await call.confirm(
        f"Give a {credit} credit on order {order.order_id}, which came {reason}.\n\n{money}",
        approver_role="staff" if cents > rules.GOODWILL_WITHOUT_STAFF_CENTS else None,
    )
    order.request = {"goodwill_reason": reason}
    await change.save(refunds)
    return Reply(words.money_moved(order, refunds, change.methods), data.order(order))


@expert.read(scope="orders:feed")
async def read_feed(
    call: Call,
    after: Annotated[int, Field(ge=0, lt=2**63)] = 0,
    limit: Annotated[int, Field(ge=1)] = 100,
) -> Reply:
    """Read every customer's orders that changed after a place in the feed. For services."""
    page = await feed.read_page(call.db, after, limit)
    return Reply(f"{len(page['entries'])} changed orders.", page)
