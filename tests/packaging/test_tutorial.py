"""docs/tutorial.md, followed to the letter with only the installed wheel."""

import re
from pathlib import Path

from tests.fleets import ROOT
from tests.packaging.shell import run

BLOCKS = re.findall(
    r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$',
    (ROOT / "docs/tutorial.md").read_text(),
    re.MULTILINE | re.DOTALL,
)


def test_the_tutorial_leads_from_init_to_a_finished_rollout(install, wheel, shell, tmp_path):
    install(wheel)
    folder, printed = tmp_path, ""
    try:
        for language, title, body in BLOCKS:
            if language == "sh":
                # The usual ports may be taken, by another test for one.
                script = body.replace("up --detach", "up --detach --port 0")
                printed = run("bash", "-ec", f"{script}pwd", env=shell, cwd=folder)
                folder = Path(printed.splitlines()[-1])
            elif language == "python":
                (folder / title).write_text(body)
            elif language == "text":
                assert [line for line in body.splitlines() if line not in printed] == [], printed
        assert "finished" in printed
    finally:
        run("bulkheads", "down", env=shell, cwd=tmp_path / "depot")


def test_its_expert_with_a_read_and_a_write_is_under_40_lines():
    (source,) = (body for _, title, body in BLOCKS if title.endswith("/expert.py"))
    assert "@expert.read" in source
    assert "@expert.write" in source
    assert len(source.splitlines()) < 40
