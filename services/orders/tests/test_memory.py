from orders.memory import remember
from orders.tables import Order

BEFORE = "You have bought this product before."


async def test_it_remembers_what_a_customer_buys_and_says_so(shop):
    assert BEFORE not in (await shop.call("get_product", product_id="headphones")).answer
    await shop.call("get_order", order_id="#W1000002")
    assert await shop.memory() == {"buys": ["Headphones", "Water Bottle"]}
    assert BEFORE in (await shop.call("get_product", product_id="1000000002")).answer
    assert BEFORE not in (await shop.call("get_product", product_id="Backpack")).answer
    assert "Headphones, Water Bottle" in (await shop.call("get_customer")).answer


async def test_its_memory_is_of_one_customer_and_leaves_out_cancelled_orders(shop):
    await shop.call("list_orders")
    shop.user = "mei"  # who cancelled her headphones
    await shop.call("list_orders")
    assert sorted((await shop.memory())["buys"]) == [
        "Coffee Grinder",
        "Desk Lamp",
        "Mechanical Keyboard",
    ]


def test_many_of_one_product_do_not_crowd_out_another():
    items, memory = [{"name": "Mug"}] * 12 + [{"name": "Teapot"}], {}
    remember(memory, [Order(status="pending", items=items)])
    assert memory == {"buys": ["Mug", "Teapot"]}
