"""Nothing that a user types is lost, sent twice or shown to another, in real Chromium."""

import asyncio
import re

from playwright.async_api import expect

from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from tests.system.console.pages import RUNS, button, link, lose_reply, send, thread_of


def unsent(page):
    return page.get_by_role("list", name="Not sent").get_by_role("listitem")


async def sign_in(page, given, user):
    await page.get_by_label("paste a token").fill(given)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("banner")).to_contain_text(user)


async def test_what_is_typed_outlasts_a_reload_and_a_sign_in_for_its_user_alone(fleet, visit):
    page = await visit("robin")
    box, own = page.get_by_label("Message"), link(fleet, fleet.token("robin"))

    async def expire(route):
        token = user_token(Keyring(fleet.settings), "robin", "customer", seconds=-60)
        await route.continue_(headers=route.request.headers | {"authorization": f"Bearer {token}"})

    await box.fill("List my")
    await page.reload()
    await expect(box).to_have_value("List my")
    await page.route(RUNS, expire, times=1)
    await send(page, "List my orders")
    await expect(page.get_by_role("alert")).to_contain_text("expired")
    await sign_in(page, fleet.token("mei"), "mei")
    await expect(page.locator(".offers")).to_be_visible()
    await expect(box).to_have_value("")
    await expect(unsent(page)).to_have_count(0)

    await button(page, "Sign out").click()
    await sign_in(page, own, "robin")
    await expect(unsent(page)).to_contain_text(["List my orders"])
    await expect(unsent(page).locator(".badge")).to_have_text("not sent")
    await button(page, "Send again").click()
    await expect(page.get_by_role("region", name="Waterfall")).to_be_visible()
    await expect(unsent(page)).to_have_count(0)

    await box.fill("And then")
    await page.evaluate("sessionStorage.clear()")  # as in another tab
    await page.goto(own)
    await page.get_by_role("link", name="draft List my orders").click()
    await expect(box).to_have_value("And then")
    await button(page, "Sign out").click()
    assert await page.evaluate("localStorage.length") == 0


async def test_nothing_of_one_user_is_shown_or_sent_once_anothers_link_is_opened(fleet, visit):
    page, looks, runs = await visit("robin"), asyncio.Queue(), []
    await page.route(RUNS, lambda route: route.abort(), times=1)
    await send(page, "List my orders")
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.on("request", lambda request: request.url.endswith("/ag-ui") and runs.append(request))
    await page.route("**/conversations/*", looks.put)
    await button(page, "Send again").click()
    await page.get_by_label("Message").fill("And then")
    look = await looks.get()

    checks = asyncio.Queue()
    await page.route("**/me", checks.put)  # the new token is still being checked
    await page.goto(link(fleet, fleet.token("mei")))
    await expect(page.locator("main")).to_be_empty()
    await look.continue_()
    await look.request.response()
    await (await checks.get()).continue_()
    await expect(page.locator(".offers")).to_be_visible()
    await page.unroute_all()
    await page.goto(link(fleet, fleet.token("robin")))
    await expect(page.get_by_label("Message")).to_have_value("And then")
    await expect(unsent(page).locator(".badge")).to_have_text("not sent")
    assert runs == []

    await button(page, "Send again").click()
    await expect(page.get_by_role("region", name="Waterfall")).to_be_visible()
    swap = """token => {
        sessionStorage.setItem("bulkheads.token", token);
        dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true }));
    }"""
    await page.evaluate(swap, fleet.token("mei"))  # Back, to a page that the browser has kept
    await expect(page.get_by_role("alert")).to_contain_text("no such conversation")
    await expect(page.get_by_label("Message")).to_have_value("")
    await expect(unsent(page)).to_have_count(0)


async def test_a_message_is_kept_when_the_browsers_storage_is_full(visit):
    page = await visit()
    await page.evaluate("""() => {
        for (let size = 2 ** 23; size >= 1; size /= 2) {
            try { localStorage.setItem(size, "x".repeat(size)) } catch {}
        }
    }""")
    await page.context.set_offline(True)
    await send(page, "List my orders")
    await expect(unsent(page)).to_contain_text(["List my orders"])


async def test_a_message_that_was_not_sent_is_marked_and_can_be_changed(visit):
    page = await visit()
    file = {"name": "note.txt", "mimeType": "text/plain", "buffer": b"Hello"}
    await page.locator("input[type=file]").set_input_files(file)
    await page.context.set_offline(True)
    await send(page, "List my orders")
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    await expect(page.get_by_role("article")).to_have_count(0)
    await button(page, "Change").click()
    await expect(page.get_by_label("Message")).to_have_value("List my orders")
    await expect(button(page, "Remove note.txt")).to_be_visible()
    await expect(unsent(page)).to_have_count(0)

    await button(page, "Send").click()
    await expect(button(page, "Send again")).to_be_visible()
    await page.context.set_offline(False)
    await page.reload()
    await expect(unsent(page)).to_contain_text([re.compile(r"note\.txt.*attached again")])
    await expect(button(page, "Send again")).to_have_count(0)


async def test_a_message_whose_reply_was_lost_is_not_sent_twice(visit):
    page = await visit()
    runs = await lose_reply(page)
    await send(page, "List my orders")
    await button(page, "Change").click()
    await button(page, "Send").click()
    await expect(page.get_by_role("region", name="Waterfall")).to_be_visible()
    await expect(button(page, "Send")).to_be_enabled()
    assert (len(runs), await page.locator(".asked").count()) == (1, 1)


async def test_a_first_message_whose_reply_was_lost_is_found_after_a_reload(visit):
    page = await visit()
    runs = await lose_reply(page)
    await send(page, "List my orders")
    await expect(button(page, "Send again")).to_be_visible()
    await page.reload()
    await button(page, "Send again").click()
    await expect(page.get_by_role("region", name="Waterfall")).to_be_visible()
    assert [run["threadId"] for run in runs] == [thread_of(page)]


async def test_a_message_whose_run_failed_is_answered_in_its_place(fleet, visit):
    page = await visit()

    async def fail(route):
        given, runs = route.request.post_data_json, fleet.chat().client.runs
        how = {"interrupt_before": ["plan"], "if_not_exists": "create"}
        await runs.wait(
            given["threadId"], "orchestrator", input={"messages": given["messages"]}, **how
        )
        events = (
            'data: {"type": "RUN_STARTED"}\n\ndata: {"type": "RUN_ERROR", "message": "No."}\n\n'
        )
        await route.fulfill(body=events)

    await page.route(RUNS, fail, times=1)
    await send(page, "List my orders")
    await expect(unsent(page).locator(".badge")).to_have_text("no answer")
    await button(page, "Send again").click()
    await expect(page.get_by_role("article")).to_contain_text(["Your orders"])
    await expect(button(page, "Send")).to_be_enabled()
    assert await page.locator(".asked").count() == 1
