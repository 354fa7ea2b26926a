"""The operator's view, in real Chromium."""

import asyncio
import os
import re
import signal

from playwright.async_api import expect

from tests.fleets import eventually, statuses, task
from tests.system.console.pages import ask, fits


def cell(page, expert, column):
    row = page.get_by_role("region", name="Experts").get_by_role("row").filter(has_text=expert)
    return row.locator(f"[data-label='{column}']")


async def test_a_killed_expert_shows_as_down_with_its_breaker_open_until_it_is_back(fleet, visit):
    async def reports_answers():
        spending = task("reports", "my_spending", group_by="month")
        return statuses(await fleet.chat().send(spending)) == ["ok"]

    await eventually(reports_answers)
    page = await visit("olga", "operator", viewport={"width": 340, "height": 640})
    await expect(cell(page, "reports", "Health")).to_have_text("up")
    revision = fleet.health(fleet.urls()["reports"])["revision"]
    await expect(cell(page, "reports", "Revision")).to_have_text(revision)
    await expect(cell(page, "reports", "Median")).to_contain_text("s")
    assert await fits(page)

    fleet.kill("reports")
    try:
        turn = await ask(await visit(), "Where is order #W1000003, and how much have I spent?")
        await expect(turn).to_contain_text("Backpack")
        await expect(turn.locator(".result", has_text="reports")).to_contain_text("unavailable")
        await expect(cell(page, "reports", "Health")).to_have_text("down")
        await expect(cell(page, "reports", "Breaker")).to_contain_text("open")
        await expect(cell(page, "reports", "Failed")).not_to_have_text("0%")
        await expect(cell(page, "orders", "Health")).to_have_text("up")
    finally:
        await asyncio.to_thread(fleet.up, ["reports"])
        await eventually(reports_answers)
    await expect(cell(page, "reports", "Health")).to_have_text("up")
    await expect(cell(page, "reports", "Breaker")).to_have_text("closed")


async def test_a_frozen_orchestrator_shows_as_stale_with_the_time_of_its_last_answer(fleet, visit):
    page = await visit("olga", "operator")
    experts, health = page.get_by_role("region", name="Experts"), cell(page, "orders", "Health")
    await expect(health).to_have_text("up")
    green = await health.locator(".badge").evaluate("badge => getComputedStyle(badge).color")
    os.kill(frozen := fleet.processes()["orchestrator"].pid, signal.SIGSTOP)
    try:
        await expect(experts.get_by_role("alert")).to_contain_text("does not answer")
        await expect(health.locator(".badge")).not_to_have_css("color", green)
        await expect(experts).to_contain_text(re.compile(r"Updated \d+:\d\d:\d\d"))
    finally:
        os.kill(frozen, signal.SIGCONT)
    await expect(health.locator(".badge")).to_have_css("color", green)
