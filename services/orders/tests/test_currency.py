"""A shop has one currency, and its customers are told amounts in it."""

import pytest
from openpyxl import Workbook

from bulkheads import BulkheadsError

from .steps import cancel

HEADER = "order;user;status;item;price"
EUROS = {
    "a sign": f"{HEADER}\n1;demo;pending;Mug;12,50 €",
    "a column": f"{HEADER};currency\n1;demo;pending;Mug;12,50;eur",
    "a sign and a column": f"{HEADER};currency\n1;demo;pending;Mug;€12,50;EUR",
    "a sign and a word": f"{HEADER};currency\n1;demo;pending;Mug;€12,50;Euro",
    "a heading": f"{HEADER} (EUR)\n1;demo;pending;Mug;12,50",
    "a row of units": f"{HEADER}\n;;;;€\n1;demo;pending;Mug;12,50",
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "orders.csv").write_text(text, encoding="utf-8")
        return path

    return save


async def told(shop):
    return (await shop.call("get_order", order_id="1")).answer


@pytest.mark.parametrize("text", EUROS.values(), ids=EUROS)
async def test_a_table_in_euros_is_told_in_euros(empty, saved, text):
    await empty.load(saved(text))
    operation, arguments = cancel("1")
    results = [
        await empty.call("get_order", order_id="1"),
        await empty.call("list_orders"),
        await empty.call("get_product", product_id="Mug"),
        await empty.call(operation, **arguments),
        await empty.write(operation, **arguments),
    ]
    assert all("€12.50" in each.answer and "$" not in each.answer for each in results)
    assert (await empty.call("read_feed")).data["currency_sign"] == "€"


async def test_a_workbook_gives_its_currency_in_a_cells_format(empty, tmp_path):
    book = Workbook()
    book.active.append(HEADER.split(";"))
    book.active.append([1, "demo", "pending", "Mug", 12.5])
    book.active["E2"].number_format = "[$£-809]#,##0.00"
    book.save(path := tmp_path / "orders.xlsx")
    await empty.load(path)
    assert "£12.50" in await told(empty)


async def test_a_currency_with_no_sign_is_told_by_its_code(empty, saved):
    await empty.load(saved(f"{HEADER};currency\n1;demo;delivered;Mug;12,50;CZK"))
    credit = await empty.call("goodwill_credit", order_id="1", dollars=5, reason="late")
    assert "Give a CZK 5 credit" in credit.answer


async def test_a_file_that_names_no_currency_is_in_the_shops(empty, saved):
    await empty.load(saved(EUROS["a sign"]))
    await empty.load(saved(f"{HEADER}\n1;demo;pending;Mug;7"))
    assert "€7.00" in await told(empty)


async def test_a_second_currency_is_refused_even_if_it_has_the_same_sign(empty, saved):
    await empty.load(saved(f"{HEADER};currency\n1;demo;pending;Mug;$5;CAD"))
    with pytest.raises(BulkheadsError, match="is in USD, and the shop is in CAD"):
        await empty.load(saved(f"{HEADER};currency\n2;demo;pending;Mug;$5;USD"))


async def test_stored_amounts_change_their_currency_only_by_an_option(shop, saved):
    with pytest.raises(BulkheadsError, match="--option shop_currency=EUR"):
        await shop.load(saved(EUROS["a column"]))
    assert "$40.00 left" in (await shop.call("get_customer")).answer
    await shop.load(saved(EUROS["a column"]), shop_currency="EUR")
    assert "€40.00 left" in (await shop.call("get_customer")).answer
