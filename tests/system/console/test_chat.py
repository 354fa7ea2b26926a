"""Asking, in real Chromium."""

import json
import os
import signal

import pytest
from playwright.async_api import expect

from tests.system.console.pages import ask, button, fits, open_thread, send, thread_of

THREE = "Where is order #W1000003, what is your return policy, and how much have I spent by month?"


async def test_three_experts_results_appear_as_each_finishes_and_outlast_a_reload(fleet, visit):
    page = await visit()
    reports = fleet.processes()["reports"].pid
    os.kill(reports, signal.SIGSTOP)
    try:
        turn = await send(page, THREE)
        await expect(turn).to_contain_text("Backpack")
        await expect(turn).to_contain_text("shop-policy.md")
        await expect(turn.locator(".result")).to_have_count(2)
        await page.reload()
        await expect(turn).to_contain_text("Working")
    finally:
        os.kill(reports, signal.SIGCONT)

    await expect(turn.get_by_role("heading")).to_have_text(["orders", "knowledge_base", "reports"])
    bars = [await bar.bounding_box() for bar in await turn.locator(".bar").all()]
    assert len(bars) == 3
    assert max(bar["x"] for bar in bars) < min(bar["x"] + bar["width"] for bar in bars)

    orders = turn.locator(".span", has_text="get_order")
    await orders.locator("summary").click()
    read = await fleet.chat().request("GET", f"/conversations/{thread_of(page)}/messages")
    sent = [span["task"] for span in read["turns"][0]["trace"]["spans"]]
    shown = json.loads(await orders.locator("pre").inner_text())
    assert shown in sent
    assert shown["arguments"] == {"order_id": "#W1000003"}


@pytest.mark.parametrize("is_reloaded", [False, True])
async def test_stop_ends_a_turn_and_the_conversation_goes_on(fleet, visit, is_reloaded):
    page = await visit(viewport={"width": 340, "height": 640})
    await expect(button(page, "Stop")).to_be_hidden()
    reports = fleet.processes()["reports"].pid
    os.kill(reports, signal.SIGSTOP)
    try:
        turn = await send(page, THREE)
        await expect(turn).to_contain_text("Backpack")
        if is_reloaded:
            await page.reload()
        await expect(button(page, "Stop")).to_be_visible()
        assert await fits(page)
        await button(page, "Stop").click()
        await expect(turn).to_contain_text("This turn ended without a reply.")
    finally:
        os.kill(reports, signal.SIGCONT)
    await expect(page.get_by_label("Message")).to_be_focused()
    await expect(await ask(page, "List my orders")).to_contain_text("Your orders")
    await expect(button(page, "Stop")).to_be_hidden()
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_a_turn_that_a_program_sent_shows_what_its_model_cost(fleet, model, visit):
    model.script("Thirty days.")
    chat = fleet.chat()
    output = await chat.send({"expert": "knowledge_base", "instruction": "How long to return?"})
    page = await visit()
    await open_thread(page, chat.thread)
    await expect(page.get_by_role("article")).to_contain_text("Thirty days.")
    tokens = f"{model.usage['input_tokens']:,} tokens in, {model.usage['output_tokens']} out"
    bill = f"1 model call · {tokens} · cost {output['cost']['money']:.4f}"
    await expect(page.locator(".bill")).to_contain_text(bill)


async def test_an_example_starts_a_conversation_that_fits_a_phone_and_is_listed(visit):
    page = await visit("mei", viewport={"width": 340, "height": 640}, color_scheme="dark")
    await page.locator(".offers button").first.click()
    await page.locator(".span summary").click()
    assert await fits(page)

    asked = await page.locator(".asked").inner_text()
    await page.get_by_text("Conversations", exact=True).click()
    await page.get_by_role("link", name="New conversation").click()
    await expect(page.get_by_role("article")).to_have_count(0)
    await page.get_by_text("Conversations", exact=True).click()
    await page.get_by_role("link", name=asked).click()
    await expect(page.get_by_role("region", name="Waterfall")).to_be_visible()
