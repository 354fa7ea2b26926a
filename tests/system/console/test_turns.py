"""From a complaint to its turn, in real Chromium and at the terminal."""

import asyncio
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.async_api import expect

from tests.fleets import statuses
from tests.system.console.pages import ask, button, fits

ZONE = "Asia/Kolkata"


async def test_from_a_customers_name_and_the_hour_to_the_failed_turn_and_its_cause(
    fleet, visit, model
):
    model.script(model.error(401))
    question = {"expert": "knowledge_base", "instruction": "a-private-wish"}
    hour = datetime.now(ZoneInfo(ZONE)).replace(minute=0)
    failed = await fleet.chat("mei_kovacs").send(question)
    assert statuses(failed) == ["failed"]
    await fleet.chat("mei_kovacs").say("Hello")
    await fleet.chat("sam").send(question)

    page = await visit("olga", "operator", timezone_id=ZONE, viewport={"width": 340, "height": 640})
    await page.get_by_role("link", name="Turns").click()
    turns = page.get_by_role("list", name="Turns found").get_by_role("listitem")

    async def search(since):
        await page.get_by_label("From").fill(f"{since:%Y-%m-%dT%H:%M}")
        await page.get_by_label("Until").fill(f"{since + timedelta(hours=2):%Y-%m-%dT%H:%M}")
        await button(page, "Search").click()

    await page.get_by_label("Name").fill("Mei Kovacs")
    await search(hour - timedelta(hours=2))
    await expect(page.get_by_text("No turn matches.")).to_be_visible()
    await search(hour)
    await expect(turns).to_have_count(2)
    await page.reload()
    await expect(turns).to_have_count(2)
    turn = turns.filter(has_text="failed")
    await turn.get_by_text("mei_kovacs").click()

    trace = failed["trace"]["id"]
    cause = f"knowledge_base: ModelAuthenticationError. Look for trace={trace} in the log of"
    await expect(turn.get_by_text(f"{cause} knowledge_base")).to_be_visible()
    await expect(turn.get_by_role("region", name="Waterfall")).to_contain_text("a task in words")
    assert f"trace={trace}" in fleet.processes()["knowledge_base"].log.read_text()
    assert "a-private-wish" not in await page.content()
    assert await fits(page)

    commands = [
        ("turns", "--name", "mei", "--since", "1h", "--status", "failed"),
        ("turns", trace[:8]),
        ("trace", "--user", "mei_kovacs"),
        ("trace", "--user", "kovacs"),
    ]
    runs = (asyncio.to_thread(fleet.cli, *each, check=False) for each in commands)
    listed, drawn, latest, nobody = await asyncio.gather(*runs)
    assert (trace[:8] in listed.stdout, "sam" in listed.stdout) == (True, False)
    assert f"{cause} knowledge_base: {fleet.processes()['knowledge_base'].log}" in drawn.stdout
    assert ("mei_kovacs" in latest.stdout, "sam" in latest.stdout) == (True, False)
    assert (nobody.stdout, "No turn of kovacs" in nobody.stderr) == ("", True)


async def test_a_thumb_outlasts_a_reload_and_leads_the_operator_to_its_turn(fleet, visit):
    page = await visit("robin")
    turn = await ask(page, "Show me my orders")
    for name in ("Helpful", "Not helpful"):
        await button(turn, name).click()
        await expect(button(turn, name)).to_have_attribute("aria-pressed", "true")
    await page.reload()
    await expect(button(turn, "Not helpful")).to_have_attribute("aria-pressed", "true")
    await expect(button(turn, "Helpful")).to_have_attribute("aria-pressed", "false")

    page = await visit("olga", "operator")
    await page.get_by_role("link", name="Turns").click()
    await page.get_by_label("Thumb").select_option("down")
    await button(page, "Search").click()
    turns = page.get_by_role("list", name="Turns found").get_by_role("listitem")
    await expect(turns).to_contain_text(["robin orders"])
    await expect(turns).to_have_count(1)
    revision = fleet.health(fleet.urls()["orders"])["revision"]
    await expect(page.get_by_role("row", name=revision).locator("td")).to_have_text(
        [revision, "0", "1"]
    )
