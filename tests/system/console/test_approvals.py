"""The approval card, in real Chromium. Each test has orders of its own."""

from playwright.async_api import expect

from tests.fleets import task
from tests.system.console.pages import ask, button, open_thread


async def statuses_of(fleet, *orders):
    output = await fleet.chat().send(*(task("orders", "get_order", order_id=o) for o in orders))
    return [result["data"]["status"] for result in output["results"]]


async def test_a_cancellation_is_asked_for_and_approved_by_keyboard_alone(fleet, visit):
    page = await visit()
    await expect(page.get_by_label("Message")).to_be_focused()
    await page.keyboard.type("Cancel order #W9000001, I ordered it by mistake\n")
    card = page.get_by_role("region", name="Approval")
    await expect(card).to_be_focused()
    await expect(card).to_contain_text("$89.00")
    await page.keyboard.press("Enter")  # a stray one
    assert await statuses_of(fleet, "#W9000001") == ["pending"]

    await page.keyboard.press("Tab")
    await expect(button(card, "Approve")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("written")).to_be_visible()
    await expect(page.get_by_label("Message")).to_be_focused()
    assert await statuses_of(fleet, "#W9000001") == ["cancelled"]

    await page.keyboard.press("Shift+Tab")
    await page.keyboard.press("Enter")
    await expect(page.locator("pre").last).to_be_visible()


async def test_a_reload_rebuilds_each_waterfall_and_the_approval_which_then_works(fleet, visit):
    page = await visit()
    first = await ask(page, "Where is order #W1000003?")
    second = await ask(page, "Cancel order #W9000002, I ordered it by mistake")
    before = [await first.inner_text(), await second.inner_text()]
    assert "get_order" in before[0]

    await page.reload()
    await expect(button(second, "Approve")).to_be_visible()
    assert await page.get_by_role("article").all_inner_texts() == before
    await button(second, "Approve").click()
    await expect(second.get_by_text("written")).to_be_visible()
    await expect(second.get_by_role("region", name="Approval")).to_have_count(0)
    assert await statuses_of(fleet, "#W9000002") == ["cancelled"]


async def test_of_two_writes_one_is_rejected_and_the_other_edited(fleet, visit):
    page = await visit()
    turn = await ask(page, "Cancel orders #W9000003 and #W9000004, I ordered them by mistake")
    kept, edited = (turn.locator(".action", has_text=order) for order in ("#W9000003", "#W9000004"))
    await button(kept, "Approve").click()
    await button(kept, "Undo").click()
    await button(kept, "Reject").click()
    await button(edited, "Edit").click()
    await edited.get_by_label("order_id").fill("#W9000005")
    await page.keyboard.press("Enter")
    shown = turn.locator(".action", has_text="Cancel order #W9000005")
    await expect(shown).to_contain_text("$")
    assert await statuses_of(fleet, "#W9000005") == ["pending"]
    await button(shown, "Approve").click()

    await expect(turn).to_contain_text("#W9000005 is cancelled")
    await expect(turn).to_contain_text("you declined it")
    found = await statuses_of(fleet, "#W9000003", "#W9000004", "#W9000005")
    assert found == ["pending", "pending", "cancelled"]


async def test_an_edit_that_is_not_json_is_named_and_not_sent(fleet, visit):
    chat, page = fleet.chat(), await visit()
    items = {"order_id": "#W1000002", "item_ids": ["2000000201"]}
    await chat.send(task("orders", "return_items", payment_method_id="gift_card_1000001", **items))
    await open_thread(page, chat.thread)
    await button(page, "Edit").click()
    await page.get_by_label("item_ids").fill("[oops")
    await button(page, "Review the edit").click()
    await expect(page.get_by_role("alert")).to_contain_text("item_ids must be JSON")
