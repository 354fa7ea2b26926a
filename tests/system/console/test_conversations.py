"""Many conversations, long ones, and one in two windows, in real Chromium."""

import os

from playwright.async_api import expect

from tests.fleets import task
from tests.stand_ins.ag_ui_client import AgUi
from tests.stand_ins.office_users import decide
from tests.system.console.pages import ask, button, open_thread, thread_of


async def test_two_windows_both_learn_what_staff_decide_and_are_told_once(fleet, visit):
    first, second = await visit(), await visit()
    await ask(first, "Where is order #W1000003?")
    await open_thread(second, thread_of(first))
    await expect(second.get_by_role("article")).to_have_count(1)
    await second.get_by_label("Message").fill("Half a sentence")

    await ask(first, "Credit order #W9100003 with $35, it came late")
    await button(second, "Approve").click()
    await expect(first.get_by_role("region", name="Approval")).to_have_count(0)
    for page in (first, second):
        await expect(page.get_by_role("list", name="Pending work")).to_contain_text("by staff")
    [waiting] = await fleet.chat().request("GET", f"/pending?thread={thread_of(first)}")
    await decide(fleet.chat("sam", "staff"), waiting["ticket"])

    for page in (first, second):
        await expect(page.get_by_role("article").nth(2)).to_contain_text("sam approved it")
    await ask(first, "List my orders")
    await expect(second.get_by_role("article").last).to_contain_text("Your orders")
    await expect(second.get_by_role("article")).to_have_count(4)
    await expect(second.get_by_label("Message")).to_have_value("Half a sentence")


async def test_each_of_43_conversations_can_be_reached(fleet, visit):
    for number in range(43):
        await AgUi.of(fleet, "many").say(f"Hello {number}")
    page = await visit("many")
    listed = page.locator(".threads li a")
    await expect(listed).to_have_count(30)
    await button(page, "More conversations").click()
    await expect(listed).to_have_text([f"Hello {number}" for number in range(42, -1, -1)])
    await expect(button(page, "More conversations")).to_have_count(0)
    await listed.last.click()
    await expect(page.locator(".asked")).to_have_text("Hello 0")


async def test_a_photo_is_not_loaded_again_and_earlier_messages_come_on_request(fleet, visit):
    page, sizes = await visit("robin"), []
    photo = {"name": "photo.png", "mimeType": "image/png", "buffer": os.urandom(2_000_000)}
    await page.locator("input[type=file]").set_input_files(photo)
    await ask(page, "Hello")
    client = AgUi.of(fleet, "robin", thread=thread_of(page))
    for number in range(30):
        await client.say(f"Hello {number}")

    async def weigh(route):
        response = await route.fetch()
        sizes.append(len(await response.body()))
        await route.fulfill(response=response)

    await page.route(lambda url: "/console/" not in url, weigh)
    await page.reload()
    asked = page.locator(".asked")
    await expect(asked).to_have_count(25)
    await button(page, "Earlier messages").click()
    await expect(asked).to_have_text(["Hello (photo.png)", *(f"Hello {n}" for n in range(30))])
    await expect(button(page, "Earlier messages")).to_have_count(0)
    await ask(page, "List my orders")
    await expect(asked).to_have_count(32)
    await page.unroute_all(behavior="ignoreErrors")
    assert 0 < sum(sizes) < 200_000


async def test_a_conversation_is_deleted_with_its_thread_once_that_is_confirmed(fleet, visit):
    chat = fleet.chat("tidy")
    await chat.send(task("orders", "list_orders"))
    page, other = await visit("tidy"), await visit("tidy")
    for each in (page, other):
        await open_thread(each, chat.thread)
        await expect(each.get_by_role("article")).to_have_count(1)
    await page.get_by_label("Message").fill("Half a sentence")
    await button(page, "Delete this conversation").click()  # its question is dismissed
    assert len((await chat.request("GET", "/conversations"))["conversations"]) == 1

    page.once("dialog", lambda dialog: dialog.accept())
    await button(page, "Delete this conversation").click()
    await expect(page.locator(".offers")).to_be_visible()
    await expect(other.get_by_role("alert")).to_contain_text("no such conversation")
    await expect(other.get_by_role("article")).to_have_count(0)
    assert (await chat.request("GET", "/conversations"))["conversations"] == []
    assert await chat.client.threads.search() == []
    assert await page.evaluate("localStorage.length") == 0
