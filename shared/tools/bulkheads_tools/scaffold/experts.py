"""Adds an expert to a project, or takes one out. Each happens wholly or not at all."""

import keyword
import re
import shutil
import sys
import sysconfig
from importlib.machinery import PathFinder
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from bulkheads.errors import BulkheadsError
from bulkheads.manifest import check_name, read_manifests
from bulkheads_tools.scaffold.api_version import pin_api_version
from bulkheads_tools.scaffold.builds import CORE
from bulkheads_tools.scaffold.deploy import write_deploy_files
from bulkheads_tools.scaffold.files import FILES
from bulkheads_tools.scaffold.snapshot import undone_on_failure
from bulkheads_tools.scaffold.workspace import (
    HOUSE,
    HOUSE_REQUIREMENT,
    editing,
    list_service,
    locked,
    package_of,
    set_listed,
)

_IMPORTS = re.compile(r"(^from .*\n)+", re.MULTILINE)
_FIRST_PORT = 2025
# The project's own modules, and the other hosts in its Compose file.
_TAKEN = {
    *("bulkheads", "bulkheads_core", "bulkheads_tools", "bulkheads_workspace"),
    *(HOUSE, "tests", "examples", "postgres"),
}


def add_expert(root: Path, name: str) -> list[Path]:
    """Write a working service and its manifest, and return the files that are theirs to edit."""
    has_house = (root / "shared" / HOUSE).is_dir()  # the template itself has none
    values = new_values(root, name) | {"dependency": HOUSE_REQUIREMENT if has_house else CORE}
    folder = root / "services" / name
    places = {
        "expert.py": folder / "src" / name / "expert.py",
        "tables.py": folder / "src" / name / "tables.py",
        "test_expert.py": folder / "tests" / f"test_{name}.py",
        "manifest.toml": manifest_path(root, name),
        "graph.py": folder / "src" / name / "graph.py",
        "__init__.py": folder / "src" / name / "__init__.py",
        "langgraph.json": folder / "langgraph.json",
        "pyproject.toml": folder / "pyproject.toml",
    }
    try:
        with undone_on_failure(root, "pyproject.toml", "deploy"):
            for source, place in places.items():
                write_filled(f"expert/{source}", place, values, has_house=has_house)
            pin_api_version(root, places["langgraph.json"])
            list_service(root, name, listed=True)
            write_deploy_files(root)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return list(places.values())[:4]


def new_values(root: Path, name: str) -> dict[str, object]:
    """What the files of a new expert are filled with. Raises unless its name is free."""
    _check_free(root, name)
    ports = [urlsplit(each.url).port or 0 for each in read_manifests(root).values()]
    port = next(n for n in range(_FIRST_PORT, 2**16) if n not in ports)
    topic = name.replace("_", " ")
    return {"name": name, "package": package_of(name), "topic": topic, "port": port}


def write_filled(
    source: str, place: Path, values: dict[str, object], *, has_house: bool = False
) -> None:
    lines = (FILES / f"{source}.tmpl").read_text().splitlines(keepends=True)
    kept = "".join(line for line in lines if has_house or HOUSE not in line)
    text = Template(kept).substitute(values)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_text(_IMPORTS.sub(_sorted_lines, text))  # "billing" < "bulkheads"


def remove_expert(root: Path, name: str, keep_in: Path) -> None:
    """Take an expert out of the project. Its code and manifest move to the folder `keep_in`."""
    manifests = read_manifests(root)
    with undone_on_failure(root, "pyproject.toml", "deploy"):
        keep_in.mkdir(parents=True, exist_ok=True)
        shutil.move(manifest_path(root, name), keep_in)
        (root / "deploy/experts/.gitkeep").touch()  # this folder marks a project, even when empty
        for other in manifests.keys() - {name}:
            with editing(manifest_path(root, other)) as manifest:
                manifest.get("callers", {}).pop(name, None)
                for key in ("handoffs", "shares_with"):
                    set_listed(manifest.get(key, []), name, listed=False)
        list_service(root, name, listed=False)
        write_deploy_files(root)
        if (folder := root / "services" / name).exists():
            shutil.move(folder, keep_in)


def _check_free(root: Path, name: str) -> None:
    check_name(name)
    if name.endswith("_") or "__" in name or keyword.iskeyword(name):
        raise BulkheadsError(f"{name!r} cannot name a Python package. Choose another name.")
    for path in (root / "services" / name, manifest_path(root, name)):
        if path.exists():
            raise BulkheadsError(f"{path} exists already. Choose another name, or remove it first.")
    if (
        name in _TAKEN | sys.stdlib_module_names
        or package_of(name) in locked(root, "registry")
        or PathFinder.find_spec(name, [sysconfig.get_path("purelib")])
    ):
        raise BulkheadsError(
            f"An expert named {name!r} would hide the module or service of that name. "
            f"Choose another, such as '{name}_desk'."
        )


def _sorted_lines(match: re.Match[str]) -> str:
    return "".join(sorted(match[0].splitlines(keepends=True)))


def manifest_path(root: Path, name: str) -> Path:
    folder = root / "deploy/experts"
    return next(folder.glob(f"{name}.[tT][oO][mM][lL]"), folder / f"{name}.toml")
