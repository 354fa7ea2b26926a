"""Pins a project to the installed build: by git URL and commit, or by wheels that it keeps.

Bulkheads is on no package index. Every requirement written here has either a URL or a version that
PyPI cannot hold, so even an installer that ignores `tool.uv.sources` takes no stranger's package.
"""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tomlkit

from bulkheads_tools.scaffold import builds
from bulkheads_tools.scaffold.builds import CORE, TOOLS
from bulkheads_tools.scaffold.files import copy_files, write_file
from bulkheads_tools.scaffold.workspace import editing, set_listed

WHEELS = ".wheels"
_SHARED = "shared/pyproject.toml"
# LangGraph's Dockerfile copies workspace members, and refuses a source that is a path to a wheel.
# So the library's wheel lies in a member whose build backend only hands that wheel over.
CORE_MEMBER = f"{WHEELS}/{CORE}"
_BACKEND = '{ requires = [], build-backend = "backend", backend-path = ["."] }'
_OURS = re.compile(r"(bulkheads-(?:core|tools))(\[.*?\])?(?![\w.-])")


def write_pin(root: Path, template: Path) -> None:
    """Replace the pin in `pyproject.toml`, `shared/pyproject.toml` and `.wheels/`."""
    for folder in (root / CORE_MEMBER, root / WHEELS / TOOLS):
        if folder.exists():
            shutil.rmtree(folder)
    if origin := builds.installed_origin():
        pins = {name: f" @ {origin.reference(name)}" for name in (CORE, TOOLS)}
        sources = {}
    else:
        versions = builds.wheel_versions(template)
        pins = {name: f"=={version}" for name, version in versions.items()}
        sources = _write_wheels(root, template, versions, pins)

    _apply(root, pins, sources)


def copy_pin(project: Path, root: Path) -> None:
    """Pin a new repository to the same build as a project."""
    with editing(project / "pyproject.toml") as own, editing(project / _SHARED) as shared:
        needs = [*own["dependency-groups"]["dev"], *shared["project"]["dependencies"]]
        sources = {name: each.as_string() for name, each in own["tool"]["uv"]["sources"].items()}
    matches = filter(None, (_OURS.match(str(each)) for each in needs))
    pins = {ours[1]: ours.string[ours.end() :] for ours in matches}
    if (project / WHEELS).is_dir():
        shutil.copytree(project / WHEELS, root / WHEELS, ignore=shutil.ignore_patterns("__py*"))
    _apply(root, pins, sources)


def _apply(root: Path, pins: dict[str, str], sources: dict[str, str]) -> None:
    # A standalone expert depends on the library itself.
    with editing(root / (_SHARED if (root / _SHARED).exists() else "pyproject.toml")) as holder:
        _pin(holder["project"]["dependencies"], pins)
    with editing(root / "pyproject.toml") as project:
        for group in project["dependency-groups"].values():
            _pin(group, pins)
        uv = project["tool"]["uv"]
        set_listed(uv["workspace"]["members"], CORE_MEMBER, listed=CORE in sources)
        for name in (CORE, TOOLS):
            if name in sources:
                uv["sources"][name] = tomlkit.value(sources[name])
            else:
                uv["sources"].pop(name, None)


def _pin(requirements: list[Any], pins: dict[str, str]) -> None:
    """Give each requirement on one of our names its pin, and keep its extras."""
    for at, requirement in enumerate(requirements):
        if isinstance(requirement, str) and (ours := _OURS.match(requirement)):
            requirements[at] = ours[0] + pins[ours[1]]


def _write_wheels(
    root: Path, template: Path, versions: dict[str, str], pins: dict[str, str]
) -> dict[str, str]:
    """Build both wheels from the running code, and return their entries for `tool.uv.sources`."""
    from hatchling.builders.wheel import WheelBuilder  # slow, and few commands need it

    wheels = {}
    for name, version in versions.items():
        folder = root / WHEELS / name
        folder.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as temporary:
            source = Path(temporary)
            copy_files(builds.distribution_files(template, name), source)
            with editing(source / "pyproject.toml") as project:
                del project["project"]["dynamic"], project["tool"]["hatch"]["version"]
                project["project"]["version"] = version
                _pin(project["project"]["dependencies"], pins)
            (wheel,) = WheelBuilder(temporary).build(directory=str(folder), versions=["standard"])
        wheels[name] = Path(wheel).relative_to(root).as_posix()
        if name == CORE:
            member = {"build-system": tomlkit.value(_BACKEND), "project": project["project"]}
            (folder / "pyproject.toml").write_text(tomlkit.dumps(member), encoding="utf-8")
            write_file("pin/backend.py", folder / "backend.py")
    return {CORE: "{ workspace = true }", TOOLS: f'{{ path = "{wheels[TOOLS]}" }}'}
