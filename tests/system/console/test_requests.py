"""Many requests to one approver, and one that changes, in real Chromium."""

import pytest
from playwright.async_api import expect

from tests.fleets import running, task
from tests.stand_ins.office_users import PAY, decide, office_workspace, ticket_of
from tests.system.console.pages import button


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with running(office_workspace(tmp_path_factory.mktemp("requests"))) as fleet:
        yield fleet


async def test_a_long_inbox_comes_in_pages(fleet, visit):
    chats = [fleet.chat(f"asker{n}") for n in range(3)]
    for chat in chats:
        await chat.send(*[task("office", "pay", dollars=n) for n in range(17)])
        await chat.decide(*["approve"] * 17)
    page = await visit("fay", "finance")
    await page.get_by_role("link", name="Inbox (50+)").click()
    requests = page.get_by_role("listitem").filter(has_text="asks")
    await expect(requests).to_have_count(50)
    await button(page, "Next page").click()
    await expect(requests).to_have_count(1)
    await expect(requests).to_contain_text("Pay $16")
    await button(requests, "Reject").click()
    await expect(requests).to_have_count(50)
    await expect(button(page, "Next page")).to_have_count(0)


async def test_a_changed_request_comes_back_as_a_card_without_reloading(fleet, visit):
    chat = fleet.chat("dee")
    ticket = await ticket_of(chat, PAY)
    page = await visit("dee")
    await page.get_by_role("link", name="Inbox").click()
    await page.get_by_role("link", name="Its conversation").click()
    await expect(page.get_by_role("list", name="Pending work")).to_contain_text("Pay $100")
    await fleet.chat("dee").send(task("office", "note", text="fee=800"))
    await decide(fleet.chat("flo", "finance"), ticket)
    await expect(page.get_by_role("article").last).to_contain_text("Pay $900")
    await button(page, "Approve").click()
    await expect(page.get_by_role("article").last).to_contain_text("now waits for approval")
