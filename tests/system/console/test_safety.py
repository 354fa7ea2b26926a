"""Text stays text, each user sees their own, and the token stays out of sight."""

import sys

from playwright.async_api import expect

from bulkheads.identity.keys import Keyring
from bulkheads.identity.tokens import user_token
from tests.fleets import Fleet
from tests.system.console.pages import MARKUP, ask, button, get, link, open_thread, thread_of


async def test_markup_in_a_message_an_article_or_a_product_name_is_shown_as_text(visit):
    page = await visit()
    article = await ask(page, f"What is your policy on zebras? {MARKUP}")
    product = await ask(page, "Cancel order #W9000006, I ordered it by mistake")
    for shown in (
        article.locator(".asked"),
        article.locator(".result"),
        article.locator("pre"),
        page.locator(".threads [aria-current]"),
        product.get_by_role("region", name="Approval"),
    ):
        await expect(shown).to_contain_text(MARKUP)
    assert await page.locator("main img").count() == 0


async def test_the_browser_itself_refuses_markup_should_a_script_ever_write_some(browser, fleet):
    page = await browser.new_page()
    await page.goto(link(fleet, ""))
    write = "text => { try { document.body.innerHTML = text } catch (error) { return error.name } }"
    assert await page.evaluate(write, MARKUP) == "TypeError"
    await page.close()


async def test_a_customer_sees_no_other_users_turn_and_no_operator_view(fleet, visit):
    theirs = fleet.chat("robin")
    await theirs.say("Where is order #W2000001?")
    page = await visit("jonas")
    await open_thread(page, theirs.thread)
    await expect(page.get_by_role("alert")).to_contain_text("no such conversation")
    async with page.expect_response("**/conversations?*") as listed:
        await page.goto(page.url.partition("#")[0] + "#fleet")
    assert (await (await listed.value).json())["conversations"] == []
    await expect(page.locator(".offers")).to_be_visible()
    assert "W2000001" not in await page.content()
    assert await page.get_by_role("table").count() == 0
    assert await page.get_by_role("link", name="Fleet").count() == 0

    roles = (None, "customer", "staff", "monitor", "operator")
    assert [get(fleet, "/fleet", role).status_code for role in roles] == [401, 403, 403, 403, 200]


async def test_the_commands_link_signs_in_and_leaves_no_token_in_an_address_or_log(fleet, visit):
    url = fleet.cli("console", "--user", "robin", "--link").stdout.strip()
    token = url.partition("#token=")[2]
    page = await visit(url=url)
    await expect(page.get_by_role("banner")).to_contain_text("robin")
    assert "#" not in page.url
    await page.go_back()
    assert token not in page.url

    requested = []
    page.on("request", lambda request: requested.append(request.url))
    await page.goto(url)
    await ask(page, "List my orders")
    assert all(each.startswith(fleet.urls()["orchestrator"]) for each in requested)
    logs = "".join(log.read_text() for log in fleet.home.glob("logs/*.log"))
    read = await fleet.chat("robin").request("GET", f"/conversations/{thread_of(page)}/messages")
    assert read["turns"][0]["id"] in logs
    assert token.rpartition(".")[2] not in logs + "".join(requested) + await page.content()

    await button(page, "Sign out").click()
    await page.reload()
    await expect(button(page, "Sign in")).to_be_visible()


async def test_an_expired_token_is_named_and_another_can_be_pasted(fleet, visit):
    expired = user_token(Keyring(fleet.settings), "demo", "customer", seconds=-60)
    page = await visit(url=link(fleet, expired))
    await expect(page.get_by_role("alert")).to_contain_text("expired")
    await page.get_by_label("paste a token").fill(fleet.token("mei"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("banner")).to_contain_text("mei")


def test_the_command_hands_the_link_to_a_browser_and_does_not_print_it(fleet, tmp_path):
    opened, browser = tmp_path / "opened", tmp_path / "browser.py"
    browser.write_text(f"import sys; open({str(opened)!r}, 'w').write(sys.argv[1])")
    desktop = Fleet(fleet.settings.root, {"BROWSER": f"{sys.executable} {browser} %s"})
    done = desktop.cli("console")
    assert opened.read_text().startswith(link(fleet, "ey"))
    assert "token" not in done.stdout + done.stderr


def test_only_the_pages_own_files_are_served(fleet):
    assert get(fleet, "/console").headers["location"] == "console/"
    assert "frame-ancestors 'none'" in get(fleet, "/console/").headers["content-security-policy"]
    assert get(fleet, "/console/..%2F__init__.py").status_code == 404
