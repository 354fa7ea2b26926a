"""One shop and one Chromium for the folder. Tests may kill an expert, if they start it again."""

import json
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.fleets import make_workspace, need, running
from tests.system.console.pages import MARKUP, PATIENCE_MS, link

# Without these, Chromium calls home.
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="package")
def fleet(tmp_path_factory, model_server):
    """The offline planner, a model for the knowledge base, markup in the data, spare orders."""
    workspace = make_workspace(tmp_path_factory.mktemp("console"))
    sample = workspace / "services/orders/src/orders/sample.json"
    shop = json.loads(sample.read_text().replace("Mechanical Keyboard", MARKUP))
    shop["orders"] += [shop["orders"][0] | {"order_id": f"#W900000{n}"} for n in range(10)]
    shop["orders"] += [shop["orders"][1] | {"order_id": f"#W910000{n}"} for n in range(4)]
    sample.write_text(json.dumps(shop))
    articles = workspace / "services/knowledge_base/src/knowledge_base/sample"
    (articles / "zebras.txt").write_text(f"Zebras are shipped in crates marked {MARKUP}")
    (workspace / "deploy/experts/reports.toml").write_text(
        'url = "http://127.0.0.1:1"\n[roles]\ncustomer = ["reports:own"]\n'
        'staff = ["reports:shop"]\n'
        "[limits]\ndeadline_seconds = 120\nbreaker_failures = 1\nbreaker_reset_seconds = 2\n"
    )
    env = {"BULKHEADS_EMBEDDINGS": "none"}
    priced = model_server.env | {"BULKHEADS_PRICE_INPUT": "100", "BULKHEADS_PRICE_OUTPUT": "100"}
    with running(workspace, env=env, extra={"knowledge_base": priced}) as fleet:
        yield fleet


@pytest.fixture(scope="package")
async def browser():
    need("chromium")
    chromium = shutil.which("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
async def visit(browser, fleet):
    """Opens the console as a user. A script's error or a breach of the policy fails the test."""
    pages, faults = [], []

    async def visit(user="demo", role="customer", *, url=None, **options):
        page = await browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        await page.goto(url or link(fleet, fleet.token(user, role)))
        await expect(page.get_by_role("button", name="Sign")).to_be_visible()
        return page

    yield visit
    for page in pages:
        await page.close()
    assert faults == []
