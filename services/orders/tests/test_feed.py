import json

from sqlalchemy import text

HEADER = "order_id,customer,status,product,quantity,price\n"


async def pages(shop, limit=100):
    found = [(await shop.call("read_feed", limit=limit)).data]
    while found[-1]["more"]:
        after = found[-1]["entries"][-1]["seq"]
        found.append((await shop.call("read_feed", after=after, limit=limit)).data)
    return found


async def test_the_feed_pages_through_every_imported_order(shop):
    found = await pages(shop, limit=4)
    assert [len(page["entries"]) for page in found] == [4, 4, 3]
    assert found[0]["entries"][0] == {
        "seq": 1,
        "order": {
            "order_id": "#W1000001",
            "user_id": "demo",
            "status": "pending",
            "state": "OR",
            "ordered_at": "2026-03-18",
            "items": [{"name": "Mechanical Keyboard", "price_cents": 8900}],
        },
    }


async def test_an_approved_write_moves_its_order_to_the_head_and_a_proposal_does_not(shop):
    asked = await shop.call("cancel_order", order_id="#W1000001", reason="no longer needed")
    assert (await shop.call("read_feed", after=11)).data["entries"] == []
    await shop.apply(asked.proposals[0])
    (page,) = await pages(shop)
    last = page["entries"][-1]
    assert (len(page["entries"]), page["head"]) == (11, 12)
    assert (last["seq"], last["order"]["status"]) == (12, "cancelled")


async def test_a_customer_may_not_read_the_feed(shop):
    shop.scopes = {"orders:read", "orders:write"}
    assert (await shop.call("read_feed")).status == "denied"


async def test_a_page_stays_small_and_its_sums_right_whatever_the_orders_size(empty, tmp_path):
    rows = [f"{n},ana,pending,Nail,1500,0.01" for n in range(5)] + ["many,ana,pending,Nail,9000,1"]
    rows += [f"varied,ana,pending,{'钉' * 240}{n},1,2" for n in range(200)]
    (path := tmp_path / "large.csv").write_text(HEADER + "\n".join(rows), encoding="utf-8")
    await empty.load(path)
    found = await pages(empty)
    assert max(len(json.dumps(page)) for page in found) < 200_000
    orders = [entry["order"] for page in found for entry in page["entries"]]
    sums = [sum(item["price_cents"] for item in order["items"]) for order in orders]
    assert sums == [1500] * 5 + [900_000, 40_000]


async def test_each_database_has_its_own_epoch_and_a_restore_can_be_announced(shop, empty):
    assert (await pages(shop))[0]["epoch"] != (await pages(empty))[0]["epoch"]
    async with shop.database.write() as db:
        await db.execute(text("UPDATE feed SET epoch = 'restored'"))
    assert (await pages(shop))[0]["epoch"] == "restored"
