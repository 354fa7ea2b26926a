import csv
import io
from datetime import date, datetime

import pytest
from openpyxl import Workbook

from bulkheads import BulkheadsError, ImportJob
from orders.importing import import_shop
from orders.importing.table import read_table

CLEAN = """\
order_id,customer,status,ordered_at,product,quantity,price,zip,country
#1001,ana,pending,2026-03-04,机械键盘,1,1249.50,02134,USA
#1001,ana,pending,2026-03-04,Mug,2,8.25,02134,USA
#1002,li,delivered,2026-01-25,茶壶,1,30.00,78704,USA
"""
SHOPIFY = """\
Name,Email,Financial Status,Fulfillment Status,Currency,Total,Created at,Lineitem quantity,\
Lineitem name,Lineitem price,Lineitem sku,Shipping Zip,Shipping Province,Notes,Cancelled at,\
Payment Method,Refunded Amount,Id
#1001,Ana@example.com,paid,fulfilled,USD,90.00,2026-03-04 23:15:00 -0500,1,Table - Oak,100.00,\
TB-1,'02134,MA,"Ring twice,
then wait",,Shopify Payments,0.00,5501
#1001,Ana@example.com,,,,,2026-03-04 23:15:00 -0500,2,Mug,8.25,,,,,,,,
#1002,ana@example.com,refunded,unfulfilled,USD,30.00,2026-01-25 08:00:01 -0500,1,Teapot,30.00,,\
'02134,MA,,2026-01-26 08:00:01 -0500,PayPal Express Checkout,30.00,5502
#1003,ana@example.com,pending,unfulfilled,USD,8.25,2026-03-05 08:00:01 -0500,1,Mug,8.25,\
,,,,,,0.00,5503
#1004,,paid,fulfilled,USD,8.25,2026-03-06 08:00:01 -0500,1,Mug,8.25,,,,,,Cash,0.00,5504
"""


def edited(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def dated(first, second):
    return edited(CLEAN, ("2026-03-04", first), ("2026-01-25", second))


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "orders.csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda text, encoding="utf-8", **options: read_table(saved(text, encoding), options)


async def test_rows_become_orders_that_their_customer_can_cancel(empty, saved):
    assert "Orders: 2 new" in await empty.load(saved(CLEAN))
    assert "Orders: 2 unchanged" in await empty.load(saved(CLEAN))
    empty.user = "ana"
    order = (await empty.call("get_order", order_id="1001")).data
    items = [(item["name"], item["price"]) for item in order["items"]]
    assert items == [("机械键盘", 1249.5), ("Mug", 8.25), ("Mug", 8.25)]
    assert (order["ordered_at"], order["address"]["zip"]) == ("2026-03-04", "02134")
    result = await empty.write("cancel_order", order_id="1001", reason="no longer needed")
    assert "$1,266.00 will be refunded" in result.answer


async def test_shopifys_export_is_read_as_it_comes(empty, saved):
    assert "Orders: 4 new" in await empty.load(saved(SHOPIFY))
    empty.user = "ana@example.com"
    orders = [(await empty.call("get_order", order_id=f"100{n}")).data for n in (1, 2, 3)]
    assert [(o["status"], o["ordered_at"], len(o["items"]), o["net_paid"]) for o in orders] == [
        ("delivered", "2026-03-04", 3, 90),
        ("cancelled", "2026-01-25", 1, 0),
        ("pending", "2026-03-05", 1, 0),
    ]
    assert orders[0]["address"]["zip"] == "02134"
    discounted = await empty.call(
        "return_items", order_id="1001", item_ids=["TB-1"], payment_method_id="shopify_payments"
    )
    assert "$77.25 will be refunded" in discounted.answer


async def test_a_cheaper_item_in_an_unpaid_order_refunds_nothing(shop, saved):
    header = "order,user,status,item,product id,sku,price,paid"
    await shop.load(saved(f"{header}\n7,demo,pending,Desk Lamp,1000000003,2000000301,48,0"))
    swap = {"item_ids": ["2000000301"], "new_item_ids": ["2000000302"]}
    result = await shop.write(
        "change_items", order_id="7", payment_method_id="gift_card_1000001", **swap
    )
    assert (result.status, result.data["payment_history"]) == ("ok", [])


async def test_a_table_never_overwrites_a_known_customer_or_gift_card(shop, saved):
    await shop.write("cancel_order", order_id="#W1000001", reason="no longer needed")
    table = "order,user,status,item,price,payment method\n7,demo,pending,Mug,5,gift_card_1000001"
    await shop.load(saved(table), replace=True)
    customer = (await shop.call("get_customer")).data
    assert customer["payment_methods"]["gift_card_1000001"]["balance"] == 129
    assert (customer["address"]["city"], len(customer["orders"])) == ("Portland", 5)


async def test_an_import_reports_progress_to_the_end(empty, saved):
    seen = []
    async with empty.database.write() as db:
        await import_shop(ImportJob(saved(CLEAN), db, progress=lambda *at: seen.append(at)))
    assert (seen[0], seen[-1]) == ((0, 9), (9, 9))


async def test_a_dry_run_saves_nothing(empty, saved):
    assert "Orders: 2 new" in await empty.load(saved(CLEAN), dry_run=True)
    assert (await empty.call("read_feed")).data["head"] == 0


def test_a_byte_order_mark_and_windows_line_ends_make_no_difference(read):
    assert read(CLEAN.replace("\n", "\r\n"), "utf-8-sig") == read(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-16", "gbk"])
def test_another_encoding_is_refused_until_it_is_named(read, saved, encoding):
    with pytest.raises(BulkheadsError, match="--option encoding=NAME"):
        read(CLEAN, encoding)
    assert read_table(saved(CLEAN, encoding), {"encoding": encoding}).orders == read(CLEAN).orders


@pytest.mark.parametrize(
    ("encoding", "fault"), [("gkb", "no encoding 'gkb'"), ("utf-8", "orders.csv is not utf-8 text")]
)
async def test_an_unknown_or_wrong_encoding_imports_nothing(empty, saved, encoding, fault):
    with pytest.raises(BulkheadsError, match=fault):
        await empty.load(saved(CLEAN, "gbk"), encoding=encoding)
    assert (await empty.call("read_feed")).data["head"] == 0


SAME = {
    "semicolons and decimal commas": edited(CLEAN, (",", ";"), (".", ","), ("1249", "1.249")),
    "tabs": edited(CLEAN, (",", "\t")),
    "thousands and dollar signs": edited(CLEAN, ("1249.50", '"$1,249.50"'), ("30.00", "30 USD")),
    "other case and words": edited(CLEAN, ("order_id", "Order No."), ("pending", " PENDING ")),
    "a title, gaps and a total": f"Orders, 2026\n\n{CLEAN}\n,,,\nTotal,,,,,4,1296.00,,\n",
    "a sum with no word": f"{CLEAN},,,,,4,1296.00,,\n",
    "a total under the products": f"{CLEAN},,,,Total sales,4,1296.00,,\n",
    "a total with counts": f"{CLEAN}Total,2,,,3,4,1296.00,,\n",
    "a subtotal": edited(CLEAN, ("#1002", "#1001 Total,,,,,3,1266.00,,\n#1002")),
    "units in headings": edited(CLEAN, ("quantity,price", "Quantity (pcs),Price (USD)")),
    "units and a footnote": edited(CLEAN, ("country\n", "country\n,,,,,pcs,USD,,\n")) + "By Jo",
    "units with dashes": edited(CLEAN, ("country\n", "country\n-,,,,,-,$,,\n")),
    "two exports joined": edited(CLEAN, ("#1002", CLEAN.splitlines()[0] + "\n#1002")),
    "an order's fields only once": edited(
        CLEAN, ("#1001,ana,pending,2026-03-04,Mug", ",,,,Mug"), ("8.25,02134,USA", "8.25,,")
    ),
    "a zip code without its zero": edited(CLEAN, ("02134", "2134")),
    "day first": dated("04.03.2026", "25.01.2026"),
    "month first": dated("3/4/26 9:30 PM", "1/25/26"),
    "month names": dated("4 Mar 2026", '"January 25, 2026"'),
    "Chinese dates": dated("2026年3月4日", "2026/1/25"),
    "serial dates": dated("46085", "46047"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, text):
    assert read(text).orders == read(CLEAN).orders


def test_a_product_under_merged_cells_is_not_taken_for_a_total(read):
    text = edited(SAME["an order's fields only once"], ("Mug", "Paste Total"))
    assert [item["name"] for item in read(text).orders[0]["items"]][1:] == ["Paste Total"] * 2


def test_an_ambiguous_date_is_named_with_the_option_that_settles_it(read):
    text = dated("04/03/2026", "01/02/2026")
    with pytest.raises(BulkheadsError, match=r"row 2.*'04/03/2026'.*--option dates=day-first"):
        read(text)
    assert read(text, dates="day-first").orders[0]["ordered_at"] == date(2026, 3, 4)
    assert read(text, dates="month-first").orders[0]["ordered_at"] == date(2026, 4, 3)


def test_an_ambiguous_number_is_named_with_the_option_that_settles_it(read):
    text = "order;user;status;item;price\n1;ana;pending;Desk;1.250"
    with pytest.raises(BulkheadsError, match=r"row 2.*'1.250'.*--option decimal=comma"):
        read(text)
    assert read(text, decimal="comma").orders[0]["items"][0]["price_cents"] == 1250_00
    assert read(text, decimal="point").orders[0]["items"][0]["price_cents"] == 1_25


def test_a_number_with_an_exponent_has_no_thousands(read):
    (order,) = read("order,user,status,item,price\n1,ana,pending,Desk,1.250E+01").orders
    assert order["items"][0]["price_cents"] == 12_50


def test_an_id_that_a_spreadsheet_may_have_formatted_is_kept_and_named(read):
    shop = read('order,user,status,item,price\n1,"17,850",pending,Desk,5')
    assert shop.orders[0]["user_id"] == "17,850"
    assert "'17,850' are kept as written" in shop.notes[0]


def test_a_heading_that_we_do_not_know_can_be_named(read):
    text = edited(CLEAN, ("price", "Stückpreis"))
    with pytest.raises(BulkheadsError, match=r"--option price=HEADING.*line_total=HEADING"):
        read(text)
    assert read(text, price="Stückpreis") == read(CLEAN)


def test_the_summary_says_what_was_not_read(read):
    notes = read("order,user,status,item,price,Weight\n1,ana,pending,Desk,5,2.5\nTotal").notes
    assert notes == ["Rows with no item: 3.", "Columns not read: Weight."]


BROKEN = {
    "row 4, column price: 'n/a' is not a number": ("30.00", "n/a"),
    "row 4, column price: it is empty": ("30.00", ""),
    "row 4, column status: 'lost'": ("delivered", "lost"),
    "row 4, column ordered_at: '2026-02-30' is not": ("2026-01-25", "2026-02-30"),
    "row 4, column ordered_at: 'Jan 2026' is not": ("2026-01-25", "Jan 2026"),
    "row 4, column order_id: 1.2E+12 has lost digits": ("#1002", "1.2E+12"),
    "row 4, column product: #N/A": ("茶壶", "#N/A"),
    "row 4: it has 10 cells": ("30.00", "30,00"),
    "row 4: it has no order id": ("#1002", ""),
    "row 4: it has no product": ("茶壶", ""),
    "row 4: its customer differs from row 2's": ("#1002", "#1001"),
    "row 3: a quote is opened": ("Mug", '"Mug'),
    "row 1: two columns are headed": ("zip", "Price"),
    "amounts: in $ and €": (
        "8.25,02134,USA\n#1002,li,delivered,2026-01-25,茶壶,1,",
        "$8,,\n2,li,pending,,Pot,1,€",
    ),
}


@pytest.mark.parametrize(("fault", "edit"), BROKEN.items(), ids=BROKEN)
def test_a_fault_is_named_by_file_and_row(read, fault, edit):
    with pytest.raises(BulkheadsError) as error:
        read(edited(CLEAN, edit))
    assert f"orders.csv, {fault}" in str(error.value)


UNSOUND = {
    "order #1002, row 4: it has no customer": ((",li,", ",,"), "#1001"),
    "order #9, row 4: it has no customer": (("#1002,li,delivered", "#9,,lost"), "#1001"),
    "order #1002, row 4, column price: 30.005 has a fraction": (("30.00", "30.005"), "#1001"),
    "order #1002, row 4, column price: -30.00 is": (("30.00", "-30.00"), "#1001"),
    "order #1002, row 4, column price: -30 is": (("30.00", "(30)"), "#1001"),
    "order #1002, row 4, column quantity: '-1' is": (("茶壶,1", ",-1"), "#1001"),
    "order #1001, row 3, column quantity: '2.5' is": ((",2,", ",2.5,"), "#1002"),
}


@pytest.mark.parametrize(("named", "case"), UNSOUND.items(), ids=UNSOUND)
async def test_an_unsound_order_is_named_and_the_rest_are_imported(empty, saved, named, case):
    edit, sound = case
    assert f"Orders left out: 1.\n- {named}" in await empty.load(saved(edited(CLEAN, edit)))
    feed = (await empty.call("read_feed")).data["entries"]
    assert [each["order"]["order_id"] for each in feed] == [sound]


def test_a_file_with_no_sound_order_is_refused(read):
    with pytest.raises(BulkheadsError, match="order 1, row 2, column qty: '-2'"):
        read("order,user,status,item,qty,price\n1,ana,pending,Mug,-2,5")


def test_a_table_with_no_status_is_refused_with_the_option_that_gives_one(read):
    text = "InvoiceNo,Description,Quantity,UnitPrice,CustomerID\n88,Vase,3,2.50,17"
    with pytest.raises(BulkheadsError, match="--option default_status=STATUS"):
        read(text)
    with pytest.raises(BulkheadsError, match="default_status: 'lost' is not one of"):
        read(text, default_status="lost")
    (order,) = read(text, default_status="Delivered").orders
    assert (order["order_id"], order["user_id"], order["status"]) == ("88", "17", "delivered")
    assert [(item["name"], item["price_cents"]) for item in order["items"]] == [("Vase", 250)] * 3


def test_a_default_status_fills_only_the_gaps(read):
    orders = read(edited(CLEAN, ("delivered", "")), default_status="processed").orders
    assert [order["status"] for order in orders] == ["pending", "processed"]


@pytest.mark.parametrize(
    ("word", "status", "paid"),
    [
        ("processing", "pending", [900]),
        ("wc-on-hold", "pending", []),
        ("Pending payment", "pending", []),
        ("wc-completed", "delivered", [900]),
        ("refunded", "cancelled", [900, -900]),
        ("failed", "cancelled", []),
    ],
)
def test_woocommerces_statuses_say_whether_an_order_was_paid(read, word, status, paid):
    header = "order_number,status,customer_email,product_name,quantity,item_total"
    (order,) = read(f"{header}\n7,{word},li@example.com,Cup,2,9.00").orders
    assert (order["status"], [each["cents"] for each in order["payments"]]) == (status, paid)


def test_a_line_total_is_divided_among_its_units_and_loses_no_cent(read):
    text = "order,user,status,item,qty,Betrag\n1,ana,pending,Cup,3,10.00"
    (order,) = read(text, line_total="Betrag").orders
    assert [item["price_cents"] for item in order["items"]] == [333, 333, 334]


def test_woocommerces_guests_do_not_share_an_account(read):
    header = "order_id,customer_id,billing_email,status,item_name,item_total,item_total_tax"
    rows = ["1,0,li@example.com,completed,Cup,9,0", "2,0,,completed,Cup,9,0"]
    orders = read("\n".join([header, *rows])).orders
    assert [order["user_id"] for order in orders] == ["li@example.com", "guest 2"]


def test_a_workbook_reads_like_the_same_table_in_csv(read, tmp_path):
    book = Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet("Orders")
    header, *rows = csv.reader(io.StringIO(CLEAN))
    for row in (["Orders of 2026"], [], header):
        sheet.append(row)
    for *start, day, product, units, price, code, country in rows:
        typed = [datetime.fromisoformat(day), product, int(units), float(price), int(code)]
        sheet.append([*start, *typed, country])
    book.save(path := tmp_path / "orders.xlsx")
    assert read_table(path, {}) == read(CLEAN)

    with pytest.raises(BulkheadsError, match="leave out --option encoding"):
        read_table(path, {"encoding": "gbk"})

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(BulkheadsError, match="--option sheet=NAME"):
        read_table(path, {})
    assert read_table(path, {"sheet": "Orders"}) == read(CLEAN)

    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(BulkheadsError, match=r"orders\.xlsx.*cannot be opened"):
        read_table(path, {})


@pytest.mark.parametrize("country", ["usa.", "ＵＳＡ"])
def test_rows_of_one_order_agree_however_a_word_is_typed(read, country):
    assert read(edited(CLEAN, ("8.25,02134,USA", f"8.25,02134,{country}"))) == read(CLEAN)


def test_rows_of_one_order_that_disagree_show_both_values(read):
    with pytest.raises(BulkheadsError, match="differs from row 2's: 'Peru', not 'USA'"):
        read(edited(CLEAN, ("8.25,02134,USA", "8.25,02134,Peru")))
