"""A refund is of what was paid for the item, which a discount makes less than its price."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bulkheads import BulkheadsError
from orders import rules
from orders.importing.table import read_table
from orders.tables import Order

from .exports import HEADPHONES, LAMP, entry, export, swap
from .steps import CARD, PAYPAL, do, give_back, pay

SHOPIFY = """\
Name,Email,Financial Status,Fulfillment Status,Subtotal,Shipping,Taxes,Total,Discount Amount,\
Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Payment Method
#31,demo,paid,fulfilled,90.00,12.00,7.20,109.20,30.00,1,Tent,80.00,T,Card
#31,demo,,,,,,,,2,Stool,20.00,S,
"""


@pytest.fixture
def read(tmp_path):
    """One order of a tent and a stool, from the further headings and the cells of each."""

    def read(headings, tent, stool, **options):
        rows = [f"order,user,status,item,{headings}", f"1,li,delivered,Tent,{tent}"]
        (path := tmp_path / "orders.csv").write_text("\n".join([*rows, f"1,,,Stool,{stool}"]))
        return read_table(path, options)

    return read


def paid_for(shop):
    (row,) = shop.orders
    return [cents / 100 for cents in rules.paid_for(Order(**row))]


async def test_a_return_refunds_the_items_share_of_what_the_goods_cost(shop, load):
    await load(SHOPIFY)
    items = (await shop.call("get_order", order_id="31")).data["items"]
    assert [(item["price"], item["paid"]) for item in items] == [(80, 60), (20, 15), (20, 15)]
    operation, arguments = give_back("31", ["T", "S"], "card")
    effect = (await shop.call(operation, **arguments)).answer
    assert "after discounts. $75.00 will be refunded" in effect
    assert (await do(shop, (operation, arguments))).data["refunds_due"] == [entry("card", -75)]


def test_a_negative_balance_or_a_column_left_out_does_not_lose_the_order(tmp_path):
    text = SHOPIFY.replace("Taxes", "Outstanding Balance").replace("7.20", "-7.20")
    (path := tmp_path / "orders.csv").write_text(text.replace("90.00", "about 90"))
    assert paid_for(read_table(path, {})) == [60, 15, 15]
    assert paid_for(read_table(path, {"subtotal": ""})) == [60, 15, 15]


def test_an_amount_that_is_not_available_is_not_a_zero(tmp_path):
    other = "#32,demo,paid,fulfilled,n/a,0,0,20.00,0,1,Stool,20.00,S,Card"
    (path := tmp_path / "orders.csv").write_text(SHOPIFY + other)
    assert rules.paid_for(Order(**read_table(path, {}).orders[1])) == [20_00]


TABLES = {
    "a total": ("price,order total", "80,75", "20,", [60, 15]),
    "a total with shipping": ("price,shipping,order total", "80,5,80", "20,5,80", [60, 15]),
    "a discount": ("price,discount", "80,-25", "20,", [60, 15]),
    "a discount in brackets": ("price,discount", "80,($25.00)", "20,", [60, 15]),
    "a discount with a true minus": ("price,discount", "80,−25", "20,", [60, 15]),
    "shipping that hides a discount": ("price,discount,paid", "80,25,100", "20,,", [60, 15]),
    "a discount on every row": ("price,discount", "80,25", "20,25", [60, 15]),
    "discounts that differ": ("price,discount", "80,8", "20,3", [72, 17]),
    "a row's own discount": ("price,line_discount", "80,8", "20,0", [72, 20]),
    "a row's and the order's": ("price,line_discount,discount", "80,20,8", "20,,", [54, 18]),
    "a rate that the total settles": ("price,discount,paid", "80,25%,75", "20,,", [60, 15]),
    "a fraction that the total settles": ("price,discount,paid", "80,0.25,75", "20,,", [60, 15]),
    "a rate known by its heading": ("price,Discount (%)", "80,10", "20,50", [72, 10]),
    "a line's total": ("price,line total", "80,72", "20,20", [72, 20]),
    "totals before a discount": ("line total,discount,paid", "80,25,75", "20,,", [60, 15]),
    "totals after a discount": ("line total,discount,paid", "60,25,75", "15,,", [60, 15]),
    "prices after a discount": (
        "price,discount,shipping,tax,paid",
        "60,25,5,6,86",
        "15,,,,",
        [60, 15],
    ),
    "tax and shipping alone": ("price,shipping,tax,paid", "80,5,8,113", "20,,,", [80, 20]),
    "a gift": ("price,discount", "80,100", "20,", [0, 0]),
}


@pytest.mark.parametrize(("headings", "tent", "stool", "paid"), TABLES.values(), ids=TABLES)
def test_a_discount_is_found_however_a_table_gives_it(read, headings, tent, stool, paid):
    assert paid_for(read(headings, tent, stool)) == paid


def test_line_totals_that_may_include_the_discount_need_an_option(read):
    table = ("line total,discount", "80,25", "20,")
    with pytest.raises(BulkheadsError, match="--option line_subtotal='line total'"):
        read(*table)
    assert paid_for(read(*table, discount="")) == [80, 20]
    assert paid_for(read(*table, line_total="line total")) == [80, 20]
    assert paid_for(read(*table, line_subtotal="line total")) == [60, 15]


def test_a_discount_on_one_row_beside_a_zero_needs_an_option(read):
    table = ("price,discount", "80,10", "20,0")
    with pytest.raises(BulkheadsError, match="--option line_discount=discount"):
        read(*table)
    assert paid_for(read(*table, discount="discount")) == [72, 18]
    assert paid_for(read(*table, line_discount="discount")) == [70, 20]


def test_an_order_with_no_discount_puts_no_other_in_doubt(read):
    shop = read("price,discount", "80,25", "20,25\n2,li,delivered,Mug,5,0")
    assert rules.paid_for(Order(**shop.orders[0])) == [60_00, 15_00]


def test_an_orders_amount_that_differs_between_its_rows_names_the_option(read):
    table = ("price,refunded", "80,8", "20,3")
    with pytest.raises(BulkheadsError, match="--option line_refunded=HEADING"):
        read(*table)
    assert rules.net_paid(read(*table, line_refunded="refunded").orders[0]["payments"]) == 89_00


def test_a_column_of_codes_or_carriers_is_named_as_not_read(read):
    shop = read("price,discount,shipping,paid", "80,SPRING,DHL,75", "20,,,")
    assert paid_for(shop) == [60, 15]
    assert "Columns not read: discount, shipping." in shop.notes


def test_an_order_with_no_total_was_charged_its_shipping_and_tax(read):
    (order,) = read("price,shipping,tax", "80,5,8", "20,,").orders
    assert rules.net_paid(order["payments"]) == 113_00


async def test_an_order_stored_with_only_its_prices_shares_the_shortfall(shop, load):
    """JSON gives such orders, and so did every table before discounts were read."""
    await load(export(order=HEADPHONES, paid=[(CARD, 73.5)]))
    headphones = (await shop.call("get_order", order_id=HEADPHONES)).data["items"][0]
    returned = await do(shop, give_back(HEADPHONES, [headphones["item_id"]]))
    assert returned.data["refunds_due"] == [entry(CARD, -headphones["price"] / 2)]


async def test_a_cheaper_replacement_keeps_the_discount(shop, load):
    await load(export(order=HEADPHONES, paid=[(CARD, 73.5)]))
    exchanged = await do(shop, swap("cheaper headphones", CARD))
    assert exchanged.data["refunds_due"] == [entry(CARD, -24.75)]


async def test_a_change_of_payment_does_not_hide_a_discount(shop, load):
    await load(export(order=LAMP, paid=[(CARD, 45.13)]))
    changed = await do(shop, pay(LAMP, PAYPAL), swap("cheaper lamp", PAYPAL))
    assert changed.data["payment_history"][-1] == entry(PAYPAL, -5.75)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=8), st.integers(0, 10**7))
def test_single_returns_add_up_to_what_was_paid_and_none_exceeds_its_price(prices, paid):
    items = [{"price_cents": price} for price in prices]
    order = Order(items=items, payments=[{"method_id": CARD, "cents": paid}])
    refunds = [rules.return_refund(order, [place]) for place in range(len(prices))]
    assert sum(refunds) == min(paid, sum(prices))
    assert all(0 <= refund <= price for refund, price in zip(refunds, prices, strict=True))
