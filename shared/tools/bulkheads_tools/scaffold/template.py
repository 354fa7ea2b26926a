"""The template's files, which `init`, `update` and `demo` read.

The wheel's build runs this module too, so it imports only the standard library.
"""

from collections.abc import Iterator
from pathlib import Path

TOOLS_PACKAGE = Path(__file__).parents[1]
PACKAGED = "template"
"""The folder in the command's package where the `bulkheads` wheel keeps the template."""

_PARTS = (
    *("services", "deploy/experts", "docs", "examples", "langgraph.json", "uv.lock", "LICENSE"),
    "CHANGELOG.md",
    *("shared/pyproject.toml", "shared/tools/pyproject.toml", ".env.example", ".gitignore"),
)
_LEFTOVERS = (
    ".*",
    "__pycache__",
    "node_modules",
    "secrets",
    "*.env",
    "*.key",
    "*.db",
    "*.egg-info",
)


def find_template() -> Path | None:
    """The template in the wheel or the checkout. The command that a project pins has none."""
    places = (TOOLS_PACKAGE / PACKAGED, TOOLS_PACKAGE.parents[2])
    return next((each for each in places if (each / "shared/tools/pyproject.toml").is_file()), None)


def template_files(root: Path) -> dict[Path, Path]:
    """Each file's place in the template, and its path. The two packages are not among them."""
    return {path.relative_to(root): path for part in _PARTS for path in source_files(root / part)}


def source_files(path: Path) -> Iterator[Path]:
    """The files at or under a path, without what a working checkout gathers, such as `.env`."""
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not any(map(child.match, _LEFTOVERS)):
                yield from source_files(child)
