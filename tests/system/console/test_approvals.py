"""The approval card, in real Chromium. Each test has orders of its own."""

import re

from playwright.async_api import expect

from tests.fleets import task
from tests.system.console.pages import MARKUP, RUNS, ask, button, lose_reply, open_thread, send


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


async def test_edit_is_offered_only_where_it_is_allowed(visit):
    page = await visit()
    buttons = await page.evaluate(
        """async () => {
          const main = document.querySelector("script[type=module]").src;
          const { approvalCard } = await import(new URL("approval.js", main));
          return [["approve", "edit", "reject"], ["approve", "reject"]].map((allowed_decisions) => {
            const value = { action_requests: [{}], review_configs: [{ allowed_decisions }] };
            return [...approvalCard({ value }).querySelectorAll("button")].map((b) => b.innerText);
          });
        }"""
    )
    assert buttons == [["Approve", "Edit", "Reject"], ["Approve", "Reject"]]


async def test_of_two_writes_one_is_rejected_and_the_other_edited(fleet, visit):
    page = await visit()
    turn = await ask(page, "Cancel orders #W9000003 and #W9000004, I ordered them by mistake")
    kept, edited = (turn.locator(".action", has_text=order) for order in ("#W9000003", "#W9000004"))
    await button(kept, "Approve").click()
    await button(kept, "Undo").click()
    await button(kept, "Reject").click()
    await button(edited, "Edit").click()
    order, reason = turn.get_by_label("order_id"), turn.get_by_label("reason")
    await expect(reason.locator("option")).to_have_text(["no longer needed", "ordered by mistake"])
    await reason.select_option("no longer needed")
    await order.fill(MARKUP)
    await order.press("Enter")
    await expect(edited.get_by_role("alert")).to_contain_text("The edit was not taken")
    await expect(order).to_have_value(MARKUP)
    await expect(reason).to_have_value("no longer needed")

    await order.fill("#W9000005")
    await order.press("Enter")
    shown = turn.locator(".action", has_text="Cancel order #W9000005")
    await expect(shown).to_contain_text("no longer needed. $")
    await expect(turn.locator(".said")).not_to_contain_text("#W9000004")
    badges = ["rejected", "proposed", "refused", "needs approval"]
    await expect(turn.locator(".span .badge")).to_have_text(badges)
    assert await statuses_of(fleet, "#W9000005") == ["pending"]
    await button(shown, "Approve").click()

    await expect(turn).to_contain_text("#W9000005 is cancelled")
    await expect(turn).to_contain_text("you declined it")
    await expect(turn).not_to_contain_text(re.compile("needs approval|Waiting for"))
    found = await statuses_of(fleet, "#W9000003", "#W9000004", "#W9000005")
    assert found == ["pending", "pending", "cancelled"]


async def test_a_failed_approve_keeps_its_card_and_a_second_sends_nothing_twice(fleet, visit):
    page = await visit()
    turn = await ask(page, "Cancel order #W9000000, I ordered it by mistake")
    await page.context.set_offline(True)
    await send(page, "Hello")
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    await button(turn, "Approve").click()
    await expect(turn.get_by_role("region", name="Approval")).to_be_focused()
    await page.context.set_offline(False)
    assert await statuses_of(fleet, "#W9000000") == ["pending"]

    runs = await lose_reply(page)
    await button(turn, "Approve").click()
    await button(turn, "Approve").click()
    await expect(turn.get_by_text("written")).to_be_visible()
    assert (len(runs), await statuses_of(fleet, "#W9000000")) == (1, ["cancelled"])


async def test_a_turn_says_what_the_next_message_did_with_its_approval(visit):
    page = await visit()
    first = await ask(page, "Cancel order #W1000001, I ordered it by mistake")
    await expect(first.locator(".badge")).to_have_text("needs approval")
    second = await ask(page, "Cancel order #W1000004, I ordered it by mistake")
    await ask(page, "yes")
    await expect(first.locator(".badge")).to_have_text("declined")
    await page.reload()
    await expect(first.locator(".badge")).to_have_text("declined")
    await expect(first).to_contain_text("Your next message declined this")
    await expect(second.locator(".badge")).to_have_text("asked again")
    await expect(page.get_by_role("log")).not_to_contain_text("Waiting for your approval")


async def test_an_edit_that_is_not_json_is_named_and_one_that_cannot_be_sent_is_kept(fleet, visit):
    chat, page = fleet.chat(), await visit()
    items = {"order_id": "#W1000002", "item_ids": ["2000000201"]}
    await chat.send(task("orders", "return_items", payment_method_id="gift_card_1000001", **items))
    await open_thread(page, chat.thread)
    await button(page, "Edit").click()
    await page.get_by_label("item_ids").fill("[oops")
    await button(page, "Review the edit").click()
    await expect(page.get_by_role("alert")).to_contain_text("item_ids must be JSON")

    await page.route(RUNS, lambda route: route.abort())
    await page.get_by_label("item_ids").fill('["2000000202"]')
    await button(page, "Review the edit").click()
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    await expect(page.get_by_label("item_ids")).to_have_value('[\n  "2000000202"\n]')
