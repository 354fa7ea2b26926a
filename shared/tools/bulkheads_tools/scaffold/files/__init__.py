"""The files that scaffolding starts from, and the two ways in which they reach a project."""

import shutil
from collections.abc import Mapping
from pathlib import Path

FILES = Path(__file__).parent


def write_file(name: str, target: Path) -> None:
    """Copy one of the `.tmpl` files in this package as it is."""
    copy_files({Path(target.name): FILES / f"{name}.tmpl"}, target.parent)


def copy_files(files: Mapping[Path, Path], root: Path) -> None:
    """Copy each file to its place under `root`."""
    for place, source in files.items():
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, root / place)
