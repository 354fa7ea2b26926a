"""A file that an expert returns, in the console and at the command."""

from tests.system.console.pages import ask, button

EXPORT, NAME = "Export my spending as csv", "spending-by-status.csv"


async def test_an_export_is_saved_at_once_and_after_the_page_is_opened_again(visit):
    page = await visit()
    await ask(page, EXPORT)
    for _ in range(2):
        async with page.expect_download() as waiting:
            await button(page, f"Save {NAME}").click()
        download = await waiting.value
        assert download.suggested_filename == NAME
        assert "status,orders,amount" in (await download.path()).read_text()
        await page.reload()


def test_the_command_names_an_export_and_saves_it_at_once_or_later(fleet, tmp_path):
    said = fleet.cli("ask", EXPORT, "--user", "demo", "--thread", "export").stdout
    assert f"File: {NAME} (" in said
    command = said.partition("To save it: bulkheads ")[2].splitlines()[0].split()
    fleet.cli(*command, "--output", tmp_path)
    assert "status,orders,amount" in (tmp_path / NAME).read_text()

    job = "Download the order ledger, a row for each", "--user", "lee", "--role", "staff"
    fleet.cli("ask", *job, "--output", tmp_path / "all.csv")
    assert "#W1000001" in (tmp_path / "all.csv").read_text()
