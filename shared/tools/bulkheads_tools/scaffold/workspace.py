"""A project's `pyproject.toml` and `uv.lock`, kept in step with its services."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads.text import read_text

_SECONDS = 120


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    """A TOML file, saved afterwards with its comments and layout."""
    try:
        document = tomlkit.parse(text := read_text(path))
        yield document
    except TOMLKitError as error:
        raise BulkheadsError(f"Cannot edit {path}: {error}") from None
    if document.as_string() != text:
        path.write_text(document.as_string(), encoding="utf-8")


def package_of(service: str) -> str:
    return service.replace("_", "-")


def list_service(root: Path, name: str, *, listed: bool) -> None:
    """Put a service into, or take it out of, the environment and the import rules."""
    with editing(root / "pyproject.toml") as project:
        package, sources = package_of(name), project["tool"]["uv"]["sources"]
        _keep(project["dependency-groups"]["dev"], package, listed)
        sources.pop(package, None)
        if listed:
            sources[package] = tomlkit.value("{ workspace = true }")
        if rules := project["tool"].get("importlinter"):
            _keep(rules["root_packages"], name, listed)
            for contract in rules["contracts"]:
                for at, layer in enumerate(contract.get("layers", ())):
                    if ORCHESTRATOR in (services := layer.split(" | ")):
                        _keep(services, name, listed)
                        contract["layers"][at] = " | ".join(services)


def _keep(items: list[str], item: str, wanted: bool) -> None:
    if wanted and item not in items:
        items.append(item)
    elif not wanted and item in items:
        items.remove(item)


def locked(root: Path, source: str) -> set[str]:
    """The packages in `uv.lock` of one kind: `registry`, or `editable` for the project's own."""
    text = read_text(root / "uv.lock") if (root / "uv.lock").exists() else ""
    return set(re.findall(rf'^name = "(.+)"\nversion = .+\nsource = {{ {source}', text, re.M))


def relock(root: Path) -> bool:
    """Update `uv.lock`, from which images are built. False with no uv, or no network for it."""
    if uv := shutil.which("uv") or shutil.which(root / ".tools/bin/uv"):
        with suppress(subprocess.SubprocessError):
            done = subprocess.run([uv, "lock"], cwd=root, capture_output=True, timeout=_SECONDS)
            return done.returncode == 0
    return False
