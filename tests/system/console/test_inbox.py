"""Work that outlives its turn, in real Chromium and from the command."""

import csv

from playwright.async_api import expect

from tests.fleets import task
from tests.stand_ins.office_users import ticket_of
from tests.system.console.pages import MARKUP, ask, button


def credit(order):
    return task("orders", "goodwill_credit", order_id=order, dollars=30, reason="late")


async def test_one_user_asks_a_second_approves_and_the_first_sees_it_without_reloading(visit):
    asker = await visit()
    turn = await ask(asker, "Credit order #W9100000 with $35, it came late")
    await expect(turn).to_contain_text("it goes to staff")
    await button(turn, "Approve").click()
    strip = asker.get_by_role("list", name="Pending work")
    await expect(strip).to_contain_text("It waits for approval by staff.")
    await asker.get_by_label("Message").fill("Half a sentence")

    staff = await visit("sam", "staff")
    await staff.get_by_role("link", name="Inbox (1)").click()
    request = staff.get_by_role("listitem").filter(has_text="demo asks")
    await expect(request).to_contain_text("Give a $35 credit on order #W9100000")
    await request.get_by_label("Message").fill(f"Sorry {MARKUP}")
    await button(request, "Approve").click()
    await expect(staff.get_by_role("status")).to_contain_text("it is done")
    await expect(request).to_have_count(0)

    told = asker.get_by_role("article").nth(1)
    await expect(told).to_contain_text(f"sam approved it, and wrote: “Sorry {MARKUP}”")
    await expect(told).to_contain_text("$35.00")
    await expect(strip.get_by_role("listitem")).to_have_count(0)
    await expect(asker.get_by_label("Message")).to_have_value("Half a sentence")
    await expect(asker.get_by_role("article")).to_have_count(2)


async def test_a_request_is_withdrawn_from_the_list_and_a_jobs_file_is_saved(fleet, visit):
    await ticket_of(fleet.chat(), credit("#W9100001"))
    await ticket_of(fleet.chat("demo", "staff"), task("reports", "export_ledger"))
    page = await visit()
    await page.get_by_role("link", name="Inbox").click()
    request = page.get_by_role("listitem").filter(has_text="#W9100001")
    await button(request, "Cancel").click()
    await expect(request).to_contain_text("you withdrew it")

    async with page.expect_download() as download:
        await button(page, "Save ledger-all.csv").click()
    saved = await (await download.value).path()
    assert "#W9100001" in {row[0] for row in csv.reader(saved.read_text().splitlines())}


async def test_the_command_lists_decides_and_waits(fleet, tmp_path):
    granted = await ticket_of(fleet.chat(), credit("#W9100002"))
    sam = "--user", "sam", "--role", "staff"
    assert f"{granted[:8]} " in fleet.cli("approvals", "list", *sam).stdout
    unseen = fleet.cli("approvals", "approve", granted[:8], *sam, check=False)
    assert (unseen.returncode, "--yes" in unseen.stderr) == (1, True)
    assert fleet.json("approvals", "approve", granted[:8], *sam, "--yes")["status"] == "ok"
    assert "$30.00" in fleet.cli("pending", "show", granted[:8], "--user", "demo").stdout
    late = fleet.cli("pending", "cancel", granted, "--user", "demo", check=False)
    assert (late.returncode, "too late" in late.stderr) == (1, True)

    fleet.cli("call", "reports", "export_ledger", *sam, "--output", tmp_path / "all.csv")
    assert "#W9100002" in (tmp_path / "all.csv").read_text()
    assert [each["status"] for each in fleet.json("pending", "list", "--user", "sam")] == ["ok"]
