"""What a person does on the page."""

import httpx
from playwright.async_api import expect

PATIENCE_MS = 90_000
RUNS = "**/ag-ui"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def link(fleet, token):
    return f"{fleet.urls()['orchestrator']}/console/#token={token}"


def get(fleet, path, role=None):
    headers = {"Authorization": f"Bearer {fleet.token('someone', role)}"} if role else {}
    return httpx.get(fleet.urls()["orchestrator"] + path, headers=headers, timeout=60)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def send(page, text):
    """Returns the turn that the message begins."""
    await expect(button(page, "Send")).to_be_enabled()
    earlier = await page.get_by_role("article").count()
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")
    return page.get_by_role("article").nth(earlier)


async def ask(page, text):
    """Send a message, and wait until its turn has ended or waits for approval."""
    turn = await send(page, text)
    await expect(turn.locator(".bill").first).to_be_visible()
    return turn


async def lose_reply(page):
    """The next run reaches the orchestrator, unknown to the page. Returns all runs from now on."""
    runs = []

    async def relay(route):
        runs.append(route.request.post_data_json)
        if len(runs) > 1:
            await route.continue_()
        else:
            await route.fetch(timeout=PATIENCE_MS)
            await route.abort()

    await page.route(RUNS, relay)
    return runs


async def open_thread(page, thread):
    await page.goto(f"{page.url.partition('#')[0]}#thread={thread}")


def thread_of(page):
    return page.url.partition("#thread=")[2]


async def fits(page):
    """Whether nothing must be scrolled sideways."""
    return await page.evaluate(
        "[...document.querySelectorAll('html, main, .scroller')]"
        ".every((each) => each.scrollWidth <= each.clientWidth)"
    )
