"""A rollout on the operator's page, in real Chromium."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.fleets import eventually, statuses, task
from tests.system.console.pages import button, fits
from tests.system.rollout.candidates import candidate

HIGHLIGHTED = re.compile("primary")
CUSTOMER = task("orders", "get_customer")
ORDERS = task("orders", "list_orders")
PRODUCT = task("orders", "get_product", product_id="1000000003")


@pytest.fixture(scope="module")
def failing(fleet):
    """A candidate for orders that fails three calls of `get_product` in ten, and rewords a read."""
    with candidate(fleet, "orders", "failing") as url:
        yield url


@pytest.fixture
async def begin(fleet, failing, visit):
    """Begins a rollout, and gives its card."""
    operator = fleet.chat("olga", "operator")

    async def begin(**plan):
        page = await visit("olga", "operator", viewport={"width": 340, "height": 640})
        plan = {"stages": ["shadow", 100], "max_slowdown": 1000} | plan
        await operator.request("POST", "/rollouts/orders", json={"url": failing, "plan": plan})
        card = page.get_by_role("region", name="Rollout of orders")
        await expect(card.locator("[aria-current]")).to_contain_text("now")
        return card

    yield begin
    await operator.request("POST", "/rollouts/orders/abort")


async def read_until(fleet, card, words, tasks=(ORDERS,), users=("demo",)):
    async def shown():
        for user in users:
            output = await fleet.chat(user).send(*tasks)
            assert set(statuses(output)) == {"ok"}
        return words in await card.inner_text()

    await eventually(shown, 240)


async def test_a_bad_rollout_is_seen_to_roll_back(fleet, begin):
    card = await begin()
    await read_until(fleet, card, "rolled back", [PRODUCT] * 8, ["demo", "robin", "nobody"])
    await expect(card).to_contain_text("error rate")
    stable, bad = await card.locator("[data-label=Failed]").all_inner_texts()
    assert float(stable.strip("%")) == 0 < float(bad.strip("%"))
    await expect(card.get_by_role("button")).to_have_count(0)
    assert await fits(card.page)


async def test_by_keyboard_a_stage_is_promoted_only_once_passed_and_then_aborted(fleet, begin):
    card = await begin(min_samples=1, min_users=1)
    keyboard = card.page.keyboard
    await expect(button(card, "Promote")).not_to_have_class(HIGHLIGHTED)
    await button(card, "Promote").focus()
    await keyboard.press("Enter")
    await expect(card.get_by_role("alert")).to_contain_text("must wait at shadow")

    await read_until(fleet, card, "passed")
    await expect(card.get_by_role("alert")).to_have_count(0)
    await expect(button(card, "Promote")).to_have_class(HIGHLIGHTED)
    await keyboard.press("Enter")  # the redraws have left the focus where it was
    await expect(card).to_contain_text("promoted by olga")
    await expect(button(card, "Finish")).to_be_focused()
    await expect(card).to_contain_text("Never compared, so still on stable: cancel_order")
    await keyboard.press("Tab")
    await keyboard.press("Enter")
    await expect(card).to_contain_text("Aborted by olga")


async def test_a_card_that_has_gone_stale_promotes_no_other_rollout(fleet, begin):
    card, operator = await begin(), fleet.chat("olga", "operator")
    await card.page.route("**/rollouts", lambda route: route.abort())
    await expect(card.page.get_by_text("keeps trying")).to_be_visible()
    await operator.request("POST", "/rollouts/orders/abort")
    await read_until(fleet, await begin(min_samples=1, min_users=1), "passed")

    await button(card, "Promote").click()
    await expect(card.get_by_role("alert")).to_contain_text("another has begun")
    (rollout,) = await operator.request("GET", "/rollouts")
    assert rollout["stage"] == "shadow"


async def test_a_difference_is_read_in_its_example_and_accepted_on_the_card(fleet, begin):
    card = await begin(min_samples=1, min_users=1, example_seconds=60)
    await card.get_by_text("Examples").click()
    await expect(card).to_contain_text("None are kept now.")
    await read_until(fleet, card, "needs you", [CUSTOMER])
    await expect(card).to_contain_text("<b>Hello</b>")
    assert await fits(card.page)
    await button(card, "Accept the differences").click()
    await expect(card.get_by_role("list", name="Differences")).to_contain_text("accepted by olga")
    await expect(card).to_contain_text("passed")


async def test_at_100_a_difference_is_shown_as_a_diff_and_bars_finishing(fleet, begin):
    card = await begin(stages=[100])
    await expect(card).to_contain_text("Deploy it at the stable address")
    await read_until(fleet, card, "Bye", users=["bye-1", "bye-2", "bye-3"])
    await expect(card.locator("ins")).to_have_text("<i>Bye</i>")
    await expect(card).to_contain_text(
        "Back on stable while a difference waits: instructions, list"
    )
    await expect(card).not_to_contain_text("Deploy it")
    await expect(button(card, "Finish")).to_be_disabled()
    assert await fits(card.page)
    await button(card, "Accept the differences").click()
    await expect(card).to_contain_text("Deploy it at the stable address")
    await expect(button(card, "Finish")).to_be_enabled()


async def test_at_100_a_candidate_that_does_not_answer_bars_finishing(fleet, begin):
    card = await begin(stages=[100], max_absence_seconds=600)
    await expect(button(card, "Finish")).to_be_enabled()
    frozen = fleet.processes()["orders-failing"].handle()
    frozen.suspend()
    try:
        await expect(card).to_contain_text("does not answer")
        await expect(card).not_to_contain_text("Deploy it")
        await expect(button(card, "Finish")).to_be_disabled()
    finally:
        frozen.resume()


async def test_a_press_shows_while_it_is_under_way_and_its_error_goes_with_its_cause(begin):
    card, is_lost = await begin(), asyncio.Event()

    async def lose(route):
        await is_lost.wait()
        await route.abort()

    await card.page.clock.install()
    await card.page.route("**/promote*", lose)
    await button(card, "Promote").click()
    await expect(button(card, "Promoting…")).to_be_disabled()
    await expect(button(card, "Abort")).to_be_enabled()
    is_lost.set()
    await expect(card.get_by_role("alert")).to_contain_text("does not answer")
    await expect(button(card, "Promote")).to_be_enabled()
    await card.page.clock.fast_forward(8000)
    await expect(card.get_by_role("alert")).to_have_count(0)
