"""Tables in other shops' layouts import with the right amounts, or stop and name the option."""

import re
import shlex

import pytest

from bulkheads import BulkheadsError
from orders import rules
from orders.importing.table import read_table
from orders.tables import Order

from .other_shops import (
    ADVANCED_ORDER_EXPORT,
    AMAZON,
    BIGCOMMERCE,
    EBAY,
    ETSY,
    MAGENTO,
    ONE_ROW_PER_ITEM,
    SQUARESPACE,
    WIX,
)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "orders.csv").write_text(text)
        return read_table(path, {"default_status": "delivered"} | options)

    return read


def amounts(shop):
    """What was paid for each unit of the first order, and that order's payments."""
    order = Order(**shop.orders[0])
    return [c / 100 for c in rules.paid_for(order)], [p["cents"] / 100 for p in order.payments]


def answered(read, text, options, truth):
    """Import as a user would who knows what each column is. Returns also what was asked."""
    asked = set()
    for _ in range(len(truth) + 1):
        try:
            return amounts(read(text, **options)), asked
        except BulkheadsError as error:
            message = str(error)
        headings = re.findall(r"column (.*): its meaning is not certain", message)
        assert headings, message
        for heading in headings:
            offered = [shlex.split(x)[0] for x in re.findall(r"--option (.*) if it is", message)]
            (choice,) = (
                x
                for x in offered
                if re.fullmatch(f"{truth[heading]}=(.*,)?{re.escape(heading)}", x)
            )
            name = choice.partition("=")[0]
            given = [*filter(None, options.get(name, "").split(",")), heading]
            options = options | {name: ",".join(given)}
            asked.add(heading)
    pytest.fail(message)


def other(headings, cup, pot):
    """Two cups and a pot, in a layout that is not ours."""
    return f"Order,Buyer,Item,Qty,{headings}\n1,jo,Cup,2,{cup}\n1,jo,Pot,1,{pot}"


BUYER = {"customer": "Buyer"}
CASES = {
    "ours, with another heading for the customer": (
        "order_id,Buyer,product,quantity,price,discount\n1,jo,Cup,2,10,5\n1,jo,Pot,1,30,5",
        BUYER,
        {},
        [9, 9, 27],
        [45],
    ),
    "Etsy": (ETSY, BUYER, {}, [13.5, 13.5, 18], [49]),
    "Amazon": (
        AMAZON,
        {"email": "buyer-email"},
        {
            "item-price": "line_subtotal",
            "item-tax": "line_tax",
            "shipping-price": "line_shipping",
            "shipping-tax": "line_tax",
            "item-promotion-discount": "line_discount",
            "ship-promotion-discount": "line_shipping_discount",
        },
        [8, 8, 30],
        [54.2],
    ),
    "eBay": (
        EBAY,
        {"customer": "Buyer Username", "product": "Item Title"},
        {
            "Sold For": "price",
            "Shipping And Handling": "shipping",
            "eBay Collected Tax": "tax",
            "Total Price": "paid",
        },
        [9, 9, 30],
        [56],
    ),
    "Squarespace": (
        SQUARESPACE,
        {},
        {"Discount Amount": "discount", "Lineitem price": "price"},
        [9, 9, 27],
        [53.6, -4],
    ),
    "BigCommerce": (
        BIGCOMMERCE,
        {},
        {
            "Subtotal (ex tax)": "ignore",
            "Tax Total": "tax",
            "Shipping Cost (ex tax)": "shipping",
            "Coupon Value": "discount",
            "Order Total (inc tax)": "paid",
        },
        [9, 9, 27],
        [55.6],
    ),
    "Magento": (
        MAGENTO,
        {"order_id": "increment_id"},
        {
            "discount_percent": "ignore",
            "discount_amount": "line_discount",
            "price": "price",
        },
        [9, 9, 30],
        [51.84, -6],
    ),
    "Wix": (
        WIX,
        {"email": "Contact email"},
        {
            "Price": "price",
            "Shipping rate": "shipping",
            "Discount": "discount",
            "Total": "paid",
            "Net amount": "ignore",
        },
        [9, 9, 27],
        [55.1],
    ),
    "WooCommerce, by unit": (ADVANCED_ORDER_EXPORT, {}, {}, [9, 9, 30], [56.84]),
    "WooCommerce, by row": (ONE_ROW_PER_ITEM, {}, {}, [9, 9, 30], [57.84, -4]),
    "a price that may be the row's": (
        other("Price", 20, 30),
        BUYER,
        {"Price": "line_subtotal"},
        [10, 10, 30],
        [50],
    ),
    "a total that repeats the order's sum": (
        other("Unit price,Total", "10,50", "30,50"),
        BUYER,
        {},
        [10, 10, 30],
        [50],
    ),
    "a total that is less than the prices": (
        other("Unit price,Total", "10,25", "30,25"),
        BUYER,
        {"Total": "paid"},
        [5, 5, 15],
        [25],
    ),
    "the same tax on two rows, beside their amounts": (
        other("Unit price,Tax,Amount", "10,2,20", "30,2,30"),
        BUYER,
        {"Tax": "line_tax"},
        [10, 10, 30],
        [54],
    ),
    "a discount that may be repeated": (
        other("Unit price,Coupon", "10,5", "30,5"),
        BUYER,
        {"Coupon": "discount"},
        [9, 9, 27],
        [45],
    ),
    "a discount on the first row": (
        other("Unit price,Coupon", "10,5", "30,"),
        BUYER,
        {"Coupon": "line_discount"},
        [7.5, 7.5, 30],
        [45],
    ),
    "a row's total that includes its discount": (
        other("Unit price,Discount Amount,Item total", "10,5,15", "30,0,30"),
        BUYER,
        {},
        [7.5, 7.5, 30],
        [45],
    ),
    "a discount that may be a percentage": (
        other("Unit price,Discount", "10,10", "30,20"),
        BUYER,
        {"Discount": "line_discount_percent"},
        [9, 9, 24],
        [42],
    ),
    "a discount that may be a fraction": (
        other("Unit price,Discount", "10,0.1", "30,0.2"),
        BUYER,
        {"Discount": "line_discount_fraction"},
        [9, 9, 24],
        [42],
    ),
    "rows' totals that leave out their discounts": (
        other("Unit price,Coupon,Item total", "10,4,20", "30,4,30"),
        BUYER,
        {"Coupon": "line_discount"},
        [8, 8, 26],
        [42],
    ),
    "percentages": (other("Unit price,Discount", "10,10%", "30,20%"), BUYER, {}, [9, 9, 24], [42]),
    "a refund that may be repeated": (
        other("Unit price,Refund", "10,5", "30,5"),
        BUYER,
        {"Refund": "refunded"},
        [10, 10, 30],
        [50, -5],
    ),
    "tax that may be in the prices": (
        other("Unit price,VAT", "10,3.33", "30,5"),
        BUYER,
        {"VAT": "ignore"},
        [10, 10, 30],
        [50],
    ),
    "an unknown column of money": (
        other("Unit price,Remise", "10,2.00", "30,0"),
        BUYER,
        {"Remise": "line_discount"},
        [9, 9, 30],
        [48],
    ),
    "rows' subtotals that are less than their prices": (
        other("Unit price,Subtotal", "10,16", "30,27"),
        BUYER,
        {"Subtotal": "line_total"},
        [8, 8, 27],
        [43],
    ),
    "rows' subtotals that repeat their prices": (
        other("Unit price,Subtotal", "10,20", "30,30"),
        BUYER,
        {},
        [10, 10, 30],
        [50],
    ),
    "a discount that is stated twice": (
        other("Unit price,Discount %,Discount Amount", "10,10,2", "30,20,6"),
        BUYER,
        {"Discount %": "ignore", "Discount Amount": "line_discount"},
        [9, 9, 24],
        [42],
    ),
    "a refund that is stated twice": (
        other("Unit price,Refund Amount,Refunded", "10,8,8", "30,,"),
        BUYER,
        {"Refund Amount": "ignore", "Refunded": "refunded"},
        [10, 10, 30],
        [50, -8],
    ),
    "a percentage that is written as a fraction": (
        other("Unit price,Discount %", "10,0.1", "30,0.2"),
        BUYER,
        {"Discount %": "line_discount_fraction"},
        [9, 9, 24],
        [42],
    ),
    "an unknown rate": (
        other("Unit price,Discount Rate", "10,10", "30,20"),
        BUYER,
        {"Discount Rate": "line_discount_percent"},
        [9, 9, 24],
        [42],
    ),
    "an unknown column with percent signs": (
        other("Unit price,Promo", "10,10%", "30,20%"),
        BUYER,
        {"Promo": "line_discount_percent"},
        [9, 9, 24],
        [42],
    ),
    "an accountant's zero": (
        other("Unit price,Coupon Value", "10, $-   ", "30, $2.00 "),
        BUYER,
        {"Coupon Value": "line_discount"},
        [10, 10, 28],
        [48],
    ),
    "a coupon's code of digits": (
        other("Unit price,Coupon", "10,2026", "30,2026"),
        BUYER,
        {"Coupon": "ignore"},
        [10, 10, 30],
        [50],
    ),
    "columns that only look like money": (
        other("Unit price,Weight (kg),Weight (lb),", "10,1.25,2.75,3.00", "30,1.25,2.75,3.00"),
        BUYER,
        {"Weight (kg)": "ignore", "Weight (lb)": "ignore"},
        [10, 10, 30],
        [50],
    ),
    "tax that is left out": (
        other("Unit price,Tax Amount", "10,3", "30,5"),
        BUYER | {"tax": ""},
        {},
        [10, 10, 30],
        [50],
    ),
    "a coupon's code": (
        other("Unit price,Coupon", "10,NEW10", "30,"),
        BUYER,
        {},
        [10, 10, 30],
        [50],
    ),
}


@pytest.mark.parametrize(
    ("text", "options", "truth", "units", "payments"), CASES.values(), ids=CASES
)
def test_only_what_is_uncertain_is_asked_and_the_answers_give_the_right_amounts(
    read, text, options, truth, units, payments
):
    assert answered(read, text, options, truth) == ((units, payments), truth.keys())


def test_a_meaning_that_makes_no_difference_is_not_asked(read):
    text = "Order,Buyer,Item,Qty,Item price,Discount Amount\n1,jo,Cup,1,10,2"
    assert amounts(read(text, **BUYER)) == ([8], [8])


@pytest.mark.parametrize("heading", ["Price (total)", "Price (cents)"])
def test_brackets_that_may_change_an_amount_are_not_passed_over(read, heading):
    with pytest.raises(BulkheadsError, match="found no column for price"):
        read(f"order_id,customer,product,quantity,{heading}\n1,jo,Cup,3,30")


def test_an_unknown_heading_for_the_quantity_must_be_named(read):
    text = "order_id,customer,product,Qty Sold,price\n1,jo,Cup,3,10"
    with pytest.raises(BulkheadsError, match="--option quantity=HEADING"):
        read(text)
    assert amounts(read(text, quantity="Qty Sold")) == ([10, 10, 10], [30])


def test_woocommerces_guests_are_kept_apart_with_no_column_of_tax(read):
    header = "order_id,customer_id,billing_email,item_name,item_total"
    orders = read(f"{header}\n1,0,a@example.com,Cup,9\n2,0,b@example.com,Cup,9").orders
    assert [order["user_id"] for order in orders] == ["a@example.com", "b@example.com"]


def test_an_orders_total_is_never_taken_for_a_price(read):
    with pytest.raises(BulkheadsError, match="found no column for price"):
        read(other("Total", 50, 50), **BUYER)


def test_woocommerces_shipping_address_is_the_orders(read):
    assert read(ADVANCED_ORDER_EXPORT).orders[0]["address"]["city"] == "Salem"
