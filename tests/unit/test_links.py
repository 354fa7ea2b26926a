"""The manual's links, and the paths that it names, lead somewhere."""

import re
import subprocess

from tests.fleets import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FOLDERS = "benchmarks|deploy|docs|examples|services|shared|tests|\\.ci"

# These are in a reader's own project, or are made by a command that the reader runs.
READERS_OWN = re.compile(r"NAME|shipping|deploy/secrets|shared/house|tests/test_fleet\.py")


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """The anchor of each heading, as GitHub spells it."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_leads_to_a_file_and_a_heading():
    links = [
        (link, page) for page in PAGES for link in re.findall(r"\]\((?!http)(.+?)\)", prose(page))
    ]
    assert links
    assert [f"{page.name}: {link}" for link, page in links if not resolves(link, page)] == []


def test_every_page_that_a_file_mentions_exists():
    search = ["git", "grep", "-IoE", r"docs/[a-z-]+\.md(#[a-z0-9-]+)?"]
    mentions = subprocess.check_output(search, cwd=ROOT, text=True).splitlines()
    assert [each for each in mentions if not resolves(each.rpartition(":")[2], PAGES[0])] == []


def test_every_path_that_a_page_names_exists():
    paths = [
        (path, page)
        for page in PAGES
        for span in re.findall(r"`([^`]+)`", prose(page))
        for path in re.findall(rf"(?<![\w/.])(?:{FOLDERS})/[\w./-]*", span)
        if not READERS_OWN.search(path)
    ]
    assert paths
    assert [f"{page.name}: {path}" for path, page in paths if not (ROOT / path).exists()] == []


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert [page for page in pages if f"({page.relative_to(ROOT)})" not in prose(readme)] == []
