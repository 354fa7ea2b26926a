"""Writes a new project: the files that its owner would edit, and a pin for all else."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads.manifest import read_manifests
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.scaffold.builds import CORE
from bulkheads_tools.scaffold.deploy import write_deploy_files
from bulkheads_tools.scaffold.files import copy_files, write_file
from bulkheads_tools.scaffold.pin import write_pin
from bulkheads_tools.scaffold.template import find_template, template_files
from bulkheads_tools.scaffold.workspace import HOUSE, HOUSE_REQUIREMENT, editing, list_service

_OWN_FILES = {
    "README.md": "README.md",
    "Makefile": "Makefile",
    "pyproject.toml": "pyproject.toml",
    ".dockerignore": "dockerignore",
    ".github/workflows/ci.yml": "ci.yml",
    "tests/test_fleet.py": "test_fleet.py",
}
"""A project's files that differ from the template's: the place, and the name in `files/project`."""

# The lock is only a start: it keeps the versions that the template was tested with.
_FROM_TEMPLATE = ("langgraph.json", "uv.lock", ".env.example", ".gitignore")
_SHOP_DEV = ("types-openpyxl", "types-python-dateutil", "types-pyyaml", "hypothesis")
_HARMLESS = {".git", ".venv", "venv", ".DS_Store"}
_EXPERT_ARGUMENTS = re.compile(r"^expert = Expert\(\n(    .*\n)+(?=\)\n)", re.MULTILINE)


def require_template() -> Path:
    """The template's folder. Raise if this command is a project's own, which has none."""
    if template := find_template():
        return template
    raise BulkheadsError(
        "This `bulkheads` is the one that a project pins, and it has no template. Use the one that "
        "you installed, with the project's .venv deactivated."
    )


def write_project(root: Path, *, empty: bool) -> None:
    """Fill a new or empty folder, wholly or not at all."""
    template = require_template()
    with filling(root):
        _fill(root.absolute(), template, empty)


@contextmanager
def filling(root: Path) -> Iterator[None]:
    """Make sure of an empty folder, and leave it as it was if the block fails."""
    existed = root.exists()
    before = set(root.iterdir()) if root.is_dir() else set()
    if root.is_file() or {path.name for path in before} - _HARMLESS:
        raise BulkheadsError(f"{root} exists and is not an empty folder. Name a new one.")
    root.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for path in set(root.iterdir()) - before if existed else {root}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise


def _fill(root: Path, template: Path, empty: bool) -> None:
    _copy(template, root, *_FROM_TEMPLATE)
    for place, name in _OWN_FILES.items():
        write_file(f"project/{name}", root / place)
    write_house_and_orchestrator(root, template)
    (root / "deploy/experts").mkdir(parents=True)
    (root / "deploy/experts/.gitkeep").touch()  # this folder marks a project, even when empty
    write_pin(root, template)
    if not empty:
        _add_shop(root, template)
    write_deploy_files(root)


def write_house_and_orchestrator(root: Path, template: Path) -> None:
    """Write the project's own package, and the small orchestrator that uses it."""
    write_file("project/house.py", root / "shared" / HOUSE / "__init__.py")
    write_file("project/house.pyproject.toml", root / "shared/pyproject.toml")
    _copy(template, root, f"services/{ORCHESTRATOR}")
    service = root / "services" / ORCHESTRATOR
    write_file("project/graph.py", service / "src" / ORCHESTRATOR / "graph.py")
    _depend_on_house(service)


def _add_shop(root: Path, template: Path) -> None:
    _copy(template, root, "deploy/experts", "examples")
    for name in read_manifests(root):
        if (template / "services" / name).is_dir():
            _copy(template, root, f"services/{name}")
            _depend_on_house(root / "services" / name)
            _pass_house_middleware(root / "services" / name / "src" / name / "expert.py")
            list_service(root, name, listed=True)
    with editing(root / "pyproject.toml") as project:
        project["dependency-groups"]["dev"].extend(_SHOP_DEV)


def _depend_on_house(service: Path) -> None:
    """Make a service reach the library through the package that holds the pin."""
    with editing(service / "pyproject.toml") as project:
        needs = project["project"]["dependencies"]
        needs[needs.index(CORE)] = HOUSE_REQUIREMENT


def _pass_house_middleware(module: Path) -> None:
    """A guardrail in the project's package must hold for the shop's experts too."""
    source = module.read_text(encoding="utf-8")
    source, found = _EXPERT_ARGUMENTS.subn(rf"\g<0>    middleware={HOUSE}.MIDDLEWARE,\n", source)
    if not found:
        raise BulkheadsError(f"The template's {module.parent.name} has no `expert = Expert(` call.")
    source = source.replace("\nfrom bulkheads ", f"\nimport {HOUSE}\nfrom bulkheads ", 1)
    module.write_text(source, encoding="utf-8")


def _copy(template: Path, root: Path, *parts: str) -> None:
    files = template_files(template)
    copy_files({p: path for p, path in files.items() if any(map(p.is_relative_to, parts))}, root)
