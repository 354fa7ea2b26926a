"""A new project: the template, with its own copy of the library."""

import shutil
import tempfile
from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads.manifest import read_manifests
from bulkheads.text import read_text
from bulkheads_tools.scaffold.experts import remove_expert
from bulkheads_tools.scaffold.template import library_files, template_files, template_root
from bulkheads_tools.scaffold.workspace import editing

_FILES = Path(__file__).parent / "files/project"
_OWN_FILES = {
    "README.md": "README.md",
    ".github/workflows/ci.yml": "ci.yml",
    "tests/test_fleet.py": "test_fleet.py",
}
_HARMLESS = {".git", ".venv", "venv", ".DS_Store"}


def write_project(root: Path, *, empty: bool) -> None:
    """Fill a new or empty folder, or else leave it as it was."""
    existed = root.exists()
    before = set(root.iterdir()) if root.is_dir() else set()
    if root.is_file() or {path.name for path in before} - _HARMLESS:
        raise BulkheadsError(f"{root} exists and is not an empty folder. Name a new one.")
    root.mkdir(parents=True, exist_ok=True)
    try:
        _fill(root, empty)
    except BaseException:
        for path in set(root.iterdir()) - before if existed else {root}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise


def _fill(root: Path, empty: bool) -> None:
    files = template_files(template_root()) | library_files()
    files |= {Path(place): _FILES / f"{name}.tmpl" for place, name in _OWN_FILES.items()}
    for place, source in files.items():
        if not (empty and place.parts[0] == "examples"):  # they all call the shop
            (root / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, root / place)
    _drop_packaging(root)
    if empty:
        with tempfile.TemporaryDirectory() as discarded:
            for name in read_manifests(root):
                remove_expert(root, name, Path(discarded))


def _drop_packaging(root: Path) -> None:
    """A project is only a workspace: it builds no wheel, and has no benchmarks."""
    makefile = root / "Makefile"
    makefile.write_text(read_text(makefile).partition("\n# For the template itself")[0])
    with editing(root / "pyproject.toml") as project:
        for key in set(project["project"]) - {"name", "version", "requires-python"}:
            del project["project"][key]
        project["project"]["name"] = "bulkheads-workspace"
        project.pop("build-system", None)
        project["tool"].pop("hatch", None)
        project["tool"]["uv"].pop("cache-keys", None)
        project["dependency-groups"].pop("bench", None)
        checked = project["tool"]["mypy"]["files"]
        project["tool"]["mypy"]["files"] = [each for each in checked if (root / each).exists()]
