"""No import makes or destroys gift card money."""

import asyncio
import random
from collections import Counter

import pytest
from sqlalchemy import text

from .exports import HEADPHONES, KEYBOARD, LAMP, SWAPS, export, return_all, swap, table
from .steps import CARD, GIFT, PAYPAL, balance, cancel, do, move, pay

OLD_TABLE = table((KEYBOARD, "pending", GIFT), (LAMP, "pending", CARD))
NEW_TABLE = table((KEYBOARD, "cancelled", GIFT))
NEW_EXPORT = export(129, order=KEYBOARD, paid=[(GIFT, 89), (GIFT, -89)], status="cancelled")


async def order(shop, order_id=KEYBOARD):
    return (await shop.call("get_order", order_id=order_id)).data


def by_method(entries):
    net = Counter()
    for each in entries:
        sign = -1 if each["transaction_type"] == "refund" else 1
        net[each["payment_method_id"]] += sign * round(each["amount"] * 100)
    return net


WRITES = {
    "a cancellation": ([cancel(KEYBOARD)], 289),
    "a payment moved off the card": ([pay(KEYBOARD, CARD)], 289),
    "a payment moved onto the card": ([pay(LAMP, GIFT)], 109.75),
    "a difference charged": ([swap("dearer keyboard", GIFT)], 195),
    "a difference refunded": ([swap("cheaper lamp", GIFT)], 211.5),
    "several writes": ([pay(LAMP, GIFT), cancel(LAMP), cancel(KEYBOARD)], 289),
}


@pytest.mark.parametrize("released", [False, True], ids=["new rows", "released rows"])
@pytest.mark.parametrize(("steps", "after"), WRITES.values(), ids=WRITES)
async def test_replacing_an_order_undoes_what_its_writes_did_to_a_gift_card(
    shop, load, steps, after, released
):
    await load(export(200))
    for _ in range(2):
        await do(shop, *steps)
        assert await balance(shop) == after
        if released:
            async with shop.database.write() as db:
                await db.execute(text("UPDATE orders SET tallies = NULL"))
        await load(OLD_TABLE)
        assert await balance(shop) == 200


async def test_the_summary_and_a_dry_run_tell_what_is_taken_back(shop, load):
    await do(shop, cancel(KEYBOARD))
    tried = await load(OLD_TABLE, dry_run=True)
    assert f"{GIFT} of demo from $129.00 to $40.00" in tried
    assert (await balance(shop), (await order(shop))["status"]) == (129, "cancelled")
    assert await load(OLD_TABLE) == tried


@pytest.mark.parametrize("newer", [NEW_TABLE, NEW_EXPORT], ids=["table", "JSON"])
async def test_a_refund_counts_once_whichever_export_comes_last(shop, load, newer):
    await do(shop, cancel(KEYBOARD))
    seen = []
    for content, replace in [(newer, True), (OLD_TABLE, False), (NEW_TABLE, False)]:
        await load(content, replace)
        seen.append(await balance(shop))
    assert seen == [129, 40, 129]


async def test_a_refund_that_only_a_table_shows_is_reported_and_never_paid_or_taken(shop, load):
    assert f"are not in the balance: {KEYBOARD}" in await load(NEW_TABLE)
    assert await balance(shop) == 40
    await load(OLD_TABLE)
    assert await balance(shop) == 40


async def test_a_refund_that_came_with_an_imported_balance_is_not_paid_again(shop, load):
    for content in (NEW_TABLE, export(129, without=[KEYBOARD]), OLD_TABLE):
        await load(content)
    await do(shop, cancel(KEYBOARD))
    assert await balance(shop) == 129


async def test_an_order_whose_refund_is_spent_is_kept(shop, load):
    await do(shop, cancel(KEYBOARD), pay(LAMP, GIFT))
    summary = await load(table((KEYBOARD, "pending", GIFT)))
    assert "Orders: 1 kept" in summary
    assert f"{KEYBOARD} (its refund to {GIFT} is spent)" in summary
    assert "--replace overwrites" not in summary
    assert (await balance(shop), (await order(shop))["status"]) == (38.75, "cancelled")
    await load(OLD_TABLE)
    assert (await balance(shop), (await order(shop))["status"]) == (40, "pending")


async def test_a_table_that_names_no_method_leaves_the_order_paid_by_its_gift_card(shop, load):
    for _ in range(2):
        await load(table((KEYBOARD, "pending", "")))
        assert await balance(shop) == 40
        await do(shop, cancel(KEYBOARD))
        assert await balance(shop) == 129


@pytest.mark.parametrize(
    "content",
    [table((KEYBOARD, "pending", "Voucher")), table((KEYBOARD, "pending", GIFT), customer="mei")],
    ids=["another method", "another customer"],
)
async def test_a_refunded_order_is_not_reopened_as_paid_from_elsewhere(shop, load, content):
    await do(shop, cancel(KEYBOARD))
    assert "Orders: 1 kept" in await load(content)
    assert (await balance(shop), (await order(shop))["status"]) == (129, "cancelled")


async def test_renaming_an_orders_payment_method_refunds_nothing(shop, load):
    split = export(order=KEYBOARD, paid=[(CARD, 1), (GIFT, 88)])
    split["orders"][0]["order_id"] = "new"
    await load(split)
    await do(shop, move("new"))
    renamed = table((KEYBOARD, "pending", CARD)).replace(KEYBOARD, "new")
    assert "Orders: 1 updated" in await load(renamed)
    assert await balance(shop) == 40


@pytest.mark.parametrize(
    ("step", "stated", "after"),
    [(cancel(KEYBOARD), 40, 129), (cancel(KEYBOARD), 129, 129), (pay(KEYBOARD, CARD), 0, 129)],
)
async def test_a_balance_is_not_replaced_without_the_order_that_moved_it(
    shop, load, step, stated, after
):
    await do(shop, step)
    summary = await load(export(stated, without=[KEYBOARD]))
    assert await balance(shop) == after
    assert (f"{GIFT} of demo (order {KEYBOARD})" in summary) == (stated != after)


async def test_a_balance_is_replaced_when_the_missing_orders_never_moved_it(shop, load):
    await do(shop, swap("cheaper lamp", GIFT))
    await load(export(75, without=[KEYBOARD]))
    assert await balance(shop) == 75


async def test_a_balance_is_replaced_when_the_missing_orders_are_in_the_last_one(shop, load):
    await load(NEW_EXPORT)
    await load(export(75, without=[KEYBOARD]))
    assert await balance(shop) == 75


async def test_a_file_with_the_balance_and_its_orders_is_taken_at_its_word(shop, load):
    await load(NEW_EXPORT)
    await load(export(129))
    assert (await balance(shop), (await order(shop))["status"]) == (129, "pending")


async def test_an_old_balance_does_not_make_a_tables_refund_count(shop, load):
    await load(NEW_TABLE)
    await load(export(without=[KEYBOARD], order=LAMP, paid=[(PAYPAL, 90.25)]))
    assert "Orders: 2 updated" in await load(OLD_TABLE)
    assert await balance(shop) == 40


async def test_a_balance_does_not_gain_the_refund_of_an_order_that_is_kept_open(shop, load):
    await do(shop, move(KEYBOARD))
    await load(NEW_EXPORT, replace=False)
    await do(shop, cancel(KEYBOARD))
    assert await balance(shop) == 129


@pytest.mark.parametrize("seed", range(6))
async def test_money_is_conserved_over_random_writes_and_imports(shop, load, seed):
    """The files are exports of earlier moments, whole or in part, as JSON or as a table."""
    rng, ids, methods = random.Random(seed), (KEYBOARD, HEADPHONES, LAMP), (GIFT, CARD, PAYPAL)
    steps = [cancel(KEYBOARD), cancel(LAMP), *(return_all(method) for method in methods)]
    steps += [pay(each, method) for each in (KEYBOARD, LAMP) for method in methods]
    steps += [swap(name, method) for name in SWAPS for method in methods]
    steps += [move(KEYBOARD)]

    async def now():
        orders = await asyncio.gather(*(order(shop, each) for each in ids))
        return export(await balance(shop)) | {"orders": [o | {"user_id": "demo"} for o in orders]}

    def gift_money(state):
        held = sum(by_method(each["payment_history"])[GIFT] for each in state["orders"])
        return round(state["users"][0]["payment_methods"][0]["balance"] * 100) + held

    await load(export(20 * seed, order=HEADPHONES, paid=[(GIFT, 146), (CARD, 1)]))
    moments = [await now()]
    for _ in range(40):
        if rng.random() < 0.6:
            operation, arguments = rng.choice(steps)
            await shop.write(operation, **arguments)
        elif rng.random() < 0.5:
            await load(rng.choice(moments), replace=rng.random() < 0.7)
        else:
            part = rng.sample(rng.choice(moments)["orders"], rng.randint(1, 3))
            paid = [(each, +by_method(each["payment_history"])) for each in part]
            rows = [
                (each["order_id"], "pending", *net)
                for each, net in paid
                if each["status"] == "pending" and len(net) == 1
            ]
            await load(table(*rows) if rows else moments[-1], replace=rng.random() < 0.7)
        moments.append(state := await now())
        assert gift_money(state) == gift_money(moments[0])
        assert state["users"][0]["payment_methods"][0]["balance"] >= 0
        for each in state["orders"]:
            net = by_method(each["payment_history"] + each.get("refunds_due", []))
            assert net[CARD] + net[PAYPAL] >= 0
