"""The shop and the examples are what people copy, so they use only what we promise to keep."""

import ast
from pathlib import Path

import pytest

import bulkheads
import bulkheads.testing

ROOT = Path(__file__).parents[2]
PUBLIC = {"bulkheads", "bulkheads.testing"} | {
    f"{module.__name__}.{name}"
    for module in (bulkheads, bulkheads.testing)
    for name in module.__all__
}


def private_imports(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{each.name}" for each in node.names]
    return [name for name in names if name.startswith("bulkheads") and name not in PUBLIC]


@pytest.mark.parametrize(
    "folder", ["services/orders", "services/knowledge_base", "services/reports", "examples"]
)
def test_only_public_names_are_imported(folder):
    found = {path: private_imports(path.read_bytes()) for path in (ROOT / folder).rglob("*.py")}
    assert found
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    [
        "from bulkheads.errors import explain",
        "from bulkheads import settings",
        "def late(): import bulkheads.text",
        "from bulkheads_tools import cli",
    ],
)
def test_a_private_import_is_noticed_however_it_is_written(line):
    assert private_imports(line)
