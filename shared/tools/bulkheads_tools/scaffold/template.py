"""The files that a new project starts from. The wheel's build reads this too: import nothing."""

from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
LIBRARY = Path("shared/bulkheads")
"""Where a project keeps its copy of this package."""
PACKAGED = "template"
"""The folder in this package under which the wheel carries the rest."""

_PARTS = (
    *("services", "deploy", "docs", "examples", "shared/pyproject.toml", "pyproject.toml"),
    *("uv.lock", "langgraph.json", "Makefile", "LICENSE", ".env.example", ".gitignore"),
    ".dockerignore",
)
_HIDDEN_BUT_WANTED = (".gitkeep", ".env.example")
_LEFTOVERS = ("__pycache__", "node_modules", "secrets", "*.env", "*.key", "*.db", "*.egg-info")


def template_root() -> Path:
    """The template that the wheel carries or, in a checkout, the checkout."""
    packaged = PACKAGE / PACKAGED
    return packaged if packaged.is_dir() else PACKAGE.parents[1]


def template_files(root: Path) -> dict[Path, Path]:
    """Each file's place in a project, and where it is now. The library is not among them."""
    return {path.relative_to(root): path for part in _PARTS for path in _walk(root / part)}


def library_files() -> dict[Path, Path]:
    parts = [part for part in _children(PACKAGE) if part.name != PACKAGED]
    return {LIBRARY / path.relative_to(PACKAGE): path for part in parts for path in _walk(part)}


def _walk(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in _children(path):
            yield from _walk(child)


def _children(folder: Path) -> list[Path]:
    """Less what a working checkout gathers, above all a service's `.env`."""
    return [
        child
        for child in sorted(folder.iterdir())
        if child.name in _HIDDEN_BUT_WANTED or not any(map(child.match, (".*", *_LEFTOVERS)))
    ]
