"""A model that fails and requests that are refused, in real Chromium and at the terminal."""

import asyncio
import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from bulkheads.errors import BulkheadsError
from tests.fleets import make_workspace, running, task
from tests.stand_ins.ag_ui_client import AgUi, message
from tests.system.console.pages import MARKUP, button, fits

PHONE = {"width": 340, "height": 640}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, model_server):
    """An orchestrator alone, with a priced model and low limits. Its one expert never starts."""
    folder = tmp_path_factory.mktemp("causes")
    workspace = make_workspace(folder, shop=(), manifests={"gift_cards": ""})
    env = {"BULKHEADS_MAX_TASKS": "1", "BULKHEADS_MAX_MESSAGES": "2"}
    env |= model_server.env | {"BULKHEADS_PRICE_INPUT": "100", "BULKHEADS_PRICE_OUTPUT": "100"}
    with running(workspace, env=env, only=["orchestrator"]) as fleet:
        yield fleet


def turns_on(page):
    return page.get_by_role("list", name="Turns found").get_by_role("listitem")


async def search(page, **fields):
    """Press Search with only these fields filled in."""
    for field in await page.locator("form input").all():
        await field.fill(fields.get(await field.get_attribute("name"), ""))
    await page.get_by_label("Expert").select_option(fields.get("expert", ""))
    await button(page, "Search").click()


async def test_the_models_row_is_red_while_it_fails_and_leads_to_the_turn(fleet, visit, model):
    page = await visit("olga", "operator", viewport=PHONE)
    panel = page.get_by_role("region", name="Orchestrator")
    own, models = (
        panel.get_by_role("row").filter(has_text=name).locator("[data-label=Health] .badge")
        for name in ("orchestrator", "scripted")
    )
    model.script(model.error(401), "Hello.")
    trace = (await fleet.chat().say("Hello"))["trace"]["id"]
    await expect(models).to_have_text("failing")
    await expect(models).to_have_class("badge bad")
    await expect(own).to_have_text("up")
    await expect(panel.locator("[data-label=Failed] .bad")).to_have_text("100%")
    await expect(panel).to_contain_text("model_failed (ModelAuthenticationError)")
    assert await fits(page)
    status = (await asyncio.to_thread(fleet.cli, "status")).stdout
    assert "model, scripted, is failing" in status
    assert f"ModelAuthenticationError. See `bulkheads turns {trace[:8]}`" in status

    await page.get_by_role("link", name="Open that turn").click()
    await expect(page.get_by_label("Trace or conversation")).to_have_value(trace)
    await expect(turns_on(page)).to_contain_text(["model_failed"])

    await page.get_by_role("link", name="Fleet").click()
    await expect(models).to_have_text("failing")
    await fleet.chat().say("Hello")
    await expect(models).to_have_text("up")
    await expect(panel).not_to_contain_text("model_failed")


async def test_a_refusal_shows_its_code_and_its_limit_by_both_ways_in(fleet, visit):
    tasks, messages = [task("gift_cards", "look")] * 2, [message("a-private-wish")] * 3
    by_sdk, by_ag_ui = fleet.chat(MARKUP), AgUi.of(fleet, MARKUP)
    trace = (await by_sdk.send(*tasks))["trace"]["id"]
    await by_ag_ui.run(forwardedProps={"tasks": tasks})
    with pytest.raises(BulkheadsError, match="413"):
        await by_sdk.say("", messages=messages)
    refused = await by_ag_ui.http.post("/ag-ui", json=by_ag_ui.body(messages=messages))
    assert refused.status_code == 413
    missing = await by_ag_ui.http.post(f"/threads/{uuid.uuid4()}/runs/wait", json={})
    assert missing.status_code == 422  # from the server itself

    page = await visit("olga", "operator", viewport=PHONE)
    await expect(page.get_by_text("3 requests turned away")).to_be_visible()
    await page.get_by_role("link", name="See why").click()
    await expect(turns_on(page)).to_contain_text(["too_many_tasks"] * 2)
    await turns_on(page).first.get_by_text(MARKUP).click()
    cause = "too_many_tasks. The limit is BULKHEADS_MAX_TASKS."
    await expect(turns_on(page).first.get_by_text(cause)).to_be_visible()
    counts = page.get_by_role("list", name="Turned away").get_by_role("listitem")
    early = "too_many_messages. The limit is BULKHEADS_MAX_MESSAGES."
    await expect(counts.filter(has_text=early)).to_contain_text(f"{MARKUP} 2 requests")
    await expect(counts.filter(has_text="bad_request")).to_contain_text(f"{MARKUP} 1 request")
    assert "a-private-wish" not in await page.content()
    assert await fits(page)

    commands = [("turns", "--status", "refused"), ("turns", trace[:8])]
    listed, drawn = await asyncio.gather(*(asyncio.to_thread(fleet.cli, *c) for c in commands))
    assert (listed.stdout.count("too_many_tasks"), early in listed.stdout) == (2, True)
    assert cause in drawn.stdout


async def test_turns_are_found_by_id_user_expert_and_minute_and_all_are_in_the_total(
    fleet, visit, model
):
    model.script(lambda _: "Hello.")
    ann = fleet.chat("ann")
    first, second = [await ann.say("Hello") for _ in range(2)]
    await AgUi.of(fleet, "anna").run(forwardedProps={"tasks": [task("gift_cards", "look")]})
    money = f"{first['cost']['money'] + second['cost']['money']:.4f}"
    minute = datetime.fromtimestamp(first["trace"]["started_at"], UTC)

    page = await visit("olga", "operator", timezone_id="UTC")
    await page.get_by_role("link", name="Turns").click()
    experts = page.get_by_label("Expert").locator("option")
    await expect(experts).to_have_text(["any", "gift_cards", "orchestrator"])
    trace, until = first["trace"]["id"], f"{minute:%Y-%m-%dT%H:%M}"
    for fields, users in [
        ({"name": "ann"}, ["anna", "ann", "ann"]),
        ({"id": trace, "until": until}, ["ann"]),
        ({"id": trace, "until": f"{minute - timedelta(minutes=1):%Y-%m-%dT%H:%M}"}, []),
        ({"id": ann.thread}, ["ann", "ann"]),
        ({"name": "ann", "expert": "gift_cards"}, ["anna"]),
    ]:
        await search(page, **fields)
        await expect(page.get_by_text("Loading…")).to_be_hidden()
        await expect(page.locator(".found > li > details > summary b")).to_have_text(users)
    await page.reload()
    await expect(page.get_by_label("Expert")).to_have_value("gift_cards")

    async def only_one(route):
        await route.continue_(url=route.request.url.replace("limit=50", "limit=1"))

    await page.route("**/ledger?*", only_one)
    await search(page, user="ann")
    await expect(turns_on(page)).to_have_count(1)
    await expect(page.locator(".total")).to_contain_text("2 turns · 2 model calls")
    await expect(page.locator(".total")).to_contain_text(f"cost {money}")

    commands = [
        ("turns", ann.thread, "--limit", 1, "--json"),
        ("turns", trace, "--until", f"{until}+00:00", "--json"),
    ]
    done = await asyncio.gather(*(asyncio.to_thread(fleet.cli, *each) for each in commands))
    latest, in_minute = (json.loads(each.stdout) for each in done)
    assert (len(latest["turns"]), f"{latest['total']['money']:.4f}") == (1, money)
    assert [turn["trace"]["id"] for turn in in_minute["turns"]] == [trace]
