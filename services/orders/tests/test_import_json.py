import json
from collections import Counter
from importlib.resources import files

import pytest

from bulkheads import BulkheadsError

SAMPLE = (files("orders") / "sample.json").read_text()
ADDRESS = {"address1": "1 Main St", "city": "Reno", "state": "NV", "country": "USA", "zip": "89501"}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "shop.json").write_bytes(text.encode(encoding))
        return path

    return save


async def feed(shop):
    return (await shop.call("read_feed")).data


async def test_the_retail_shop_imports_to_the_cent(empty, retail):
    assert "Orders: 1,000 new" in await empty.load(retail / "db.json")
    sums = Counter()
    for after in range(0, 1000, 100):
        for entry in (await empty.call("read_feed", after=after)).data["entries"]:
            sums[entry["order"]["status"]] += sum(i["price_cents"] for i in entry["order"]["items"])
    assert sums == {
        "pending": 727_580_50,
        "delivered": 626_551_83,
        "processed": 148_601_04,
        "cancelled": 174_087_69,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_importing_the_same_shop_again_changes_nothing(shop, saved, encoding):
    before = await feed(shop)
    text = SAMPLE.replace("\n", "\r\n").replace('"pending"', '"Pending"')
    assert "11 unchanged" in await shop.load(
        saved(text.replace("2026-03-18", "18 Mar 2026"), encoding)
    )
    assert await feed(shop) == before


async def test_a_shop_is_read_in_the_named_encoding(empty, saved):
    await empty.load(saved(SAMPLE.replace("Portland", "Łódź"), "cp1250"), encoding="cp1250")
    assert (await empty.call("get_customer")).data["address"]["city"] == "Łódź"


async def test_a_wrong_record_is_named_with_its_field_and_without_its_value(empty, saved):
    shop = json.loads(SAMPLE)
    shop["users"][0]["email"] = ["private"]
    with pytest.raises(BulkheadsError, match="users record 1: email: ") as raised:
        await empty.load(saved(json.dumps(shop)))
    assert "private" not in str(raised.value)


async def test_a_record_that_differs_in_the_file_is_updated_and_fed(shop, saved):
    await shop.load(saved(SAMPLE.replace('"processed"', '"delivered"')))
    entries = (await shop.call("read_feed", after=11)).data["entries"]
    assert [entry["order"]["status"] for entry in entries] == ["delivered", "delivered"]


async def test_what_a_customer_changed_is_kept_unless_replaced(shop, saved):
    async def state():
        customer = (await shop.call("get_customer")).data
        order = (await shop.call("get_order", order_id="#W1000001")).data
        balance = customer["payment_methods"]["gift_card_1000001"]["balance"]
        return order["status"], balance, customer["address"]["city"]

    await shop.write("cancel_order", order_id="#W1000001", reason="no longer needed")
    await shop.write("change_default_address", **ADDRESS)
    assert "--replace" in await shop.load(saved(SAMPLE))
    assert await state() == ("cancelled", 129, "Reno")
    await shop.load(saved(SAMPLE), replace=True)
    assert await state() == ("pending", 40, "Portland")
    assert (await feed(shop))["entries"][-1]["order"]["order_id"] == "#W1000001"


def with_last_order(**fields):
    document = json.loads(SAMPLE)
    document["orders"][-1] |= fields
    document["orders"] = dict(enumerate(document["orders"]))
    return json.dumps(document)


BROKEN = {
    "line 3 column": "\n".join(SAMPLE.splitlines()[:3]),
    "no 'products'": "[]",
    "orders record 10: status": with_last_order(status="lost"),
    "orders record 10: items.0.price": with_last_order(
        items=[{"item_id": "1", "product_id": "1", "name": "Mug", "price": -1}]
    ),
    "#W4000002: nobody is not among the users": with_last_order(user_id="nobody"),
    "#W4000002: ordered_at: 'soon' is not a date": with_last_order(ordered_at="soon"),
    "order W1000001: it appears twice": with_last_order(order_id="w1000001"),
    "'9' appears twice": with_last_order().replace('"10": ', '"9": '),
    "users record 1: payment_methods.0": SAMPLE.replace(', "balance": 40', ""),
}


@pytest.mark.parametrize(("fault", "text"), BROKEN.items(), ids=BROKEN)
async def test_a_broken_file_names_its_fault_and_changes_nothing(empty, saved, fault, text):
    with pytest.raises(BulkheadsError) as error:
        await empty.load(path := saved(text))
    assert str(path) in str(error.value)
    assert fault in str(error.value)
    assert (await feed(empty))["head"] == 0
    assert (await empty.call("get_customer")).status == "refused"
