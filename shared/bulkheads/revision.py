"""The revision of a service that was given none."""

import ast
import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def source_revision(service: str, policy: str = "") -> str:
    """A hash of the code that a service runs, which is the same wherever that code runs.

    It covers the service's package, the packages in the project's `shared/` that it imports, and
    this library. It covers an expert's policy too, wherever that was read from. It does not cover
    the command, or any other dependency.
    """
    own = _package_folder(service)
    if own is None:
        return "dev"
    code = hash_sources(own, _package_folder)
    return hashlib.sha256(f"{code}{policy}".encode()).hexdigest()[:12] if policy else code


def hash_sources(own: Path, find_package: Callable[[str], Path | None]) -> str:
    """A hash of a folder, of the shared packages that it imports, and of this library."""
    library = Path(__file__).parent
    folders = [own]
    for folder in folders:  # a shared package may import another, so the list grows
        imports = {name.partition(".")[0] for path in _files(folder) for name in imported(path)}
        for name in sorted(imports - {library.name}):
            found = find_package(name)
            if found and found.parent.name == "shared" and found not in folders:
                folders.append(found)
    digest = hashlib.sha256()
    for folder in (*folders, library):
        for path in _files(folder):
            name = path.relative_to(folder).as_posix()
            digest.update(name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


def _package_folder(name: str) -> Path | None:
    with suppress(ValueError):  # raised for a module that has no spec, such as `__main__`
        if (spec := find_spec(name)) and spec.submodule_search_locations:
            return Path(next(iter(spec.submodule_search_locations)))
    return None


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            yield path


def imported(path: Path) -> Iterator[str]:
    """The modules that a Python file imports by their full names, even if those lines never run."""
    with suppress(SyntaxError, ValueError):  # a file that cannot be parsed imports nothing
        for node in ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ():
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
