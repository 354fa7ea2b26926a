"""A program written against a release keeps working."""

import json
import subprocess
import sys

import pytest

from tests.fleets import ROOT, SHOP, Fleet, make_workspace
from tests.public import surface
from tests.public.freezing import check


@pytest.mark.parametrize("part", ["python_names", "flags", "settings", "manifest"])
def test_no_name_is_lost_or_left_unfrozen(part):
    assert check(part, getattr(surface, part)()) == []


def test_the_reference_lists_every_setting_key_and_command():
    reference = (ROOT / "docs/reference.md").read_text()
    keys = {line.rpartition(".")[2] for line in surface.manifest() if " " not in line}
    commands = {path.split()[1] for path, _ in surface.commands()}
    names = {*surface.settings(), *keys, *commands}
    assert {name for name in names if f"`{name}" not in reference} == set()


def test_the_services_keep_their_routes_and_operations(tmp_path):
    shop = Fleet(make_workspace(tmp_path), runtime="dev")

    def routes(service, module):
        code = f"import json, {module} as m; print(json.dumps(m.app.openapi()['paths']))"
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=shop.environment(service)
        )
        return [
            f"{service} {verb} {path}"
            for path, verbs in json.loads(printed).items()
            for verb in verbs
        ]

    lines = routes("orchestrator", "orchestrator.server") + routes("orders", "orders.graph")
    for name in SHOP:
        for operation in __import__(f"{name}.expert").expert.expert.card.operations:
            lines += surface.schema(f"{name}.{operation.name}", operation.parameters)
    assert check("services", lines) == []
