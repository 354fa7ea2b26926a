"""The documented API changes only on purpose."""

import difflib

import pytest

from tests.public import api


def test_the_snapshot_is_the_api_of_this_code():
    saved, now = api.SNAPSHOT.read_text("utf-8").splitlines(), api.snapshot().splitlines()
    if diff := "\n".join(difflib.unified_diff(saved, now, "api.txt", "this code", lineterm="")):
        advice = "If you mean it, run `make api`, and put any upgrade step in CHANGELOG.md."
        pytest.fail(f"The documented API has changed. {advice}\n{diff}", pytrace=False)


def test_the_reference_lists_every_setting_key_and_command():
    reference = (api.DOCS / "reference.md").read_text("utf-8")
    keys = {part for name, _ in api.manifest() for part in name.split(".")}
    commands = {path.split()[1] for path, _ in api.commands()}
    names = {*api.settings(), *keys, *commands}
    assert {name for name in names if f"`{name}" not in reference} == set()
