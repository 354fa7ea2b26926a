"""Keeps a project's `pyproject.toml` and `uv.lock` in step with its services."""

import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads.text import read_text

HOUSE = "house"
"""The project's own package in `shared/`."""
HOUSE_REQUIREMENT = f"{HOUSE}==0+local"

_UV_SECONDS = 600


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    """Open a TOML file, and save it afterwards with its comments and layout."""
    try:
        document = tomlkit.parse(text := read_text(path))
        yield document
    except TOMLKitError as error:
        raise BulkheadsError(f"Cannot edit {path}: {error}") from None
    if document.as_string() != text:
        path.write_text(document.as_string(), encoding="utf-8")


def package_of(service: str) -> str:
    """The name of a service's distribution."""
    return service.replace("_", "-")


def list_service(root: Path, name: str, *, listed: bool) -> None:
    """Put a service into, or take it out of, the environment and the import rules."""
    with editing(root / "pyproject.toml") as project:
        package, sources = package_of(name), project["tool"]["uv"]["sources"]
        set_listed(project["dependency-groups"]["dev"], package, listed=listed)
        sources.pop(package, None)
        if listed:
            sources[package] = tomlkit.value("{ workspace = true }")
        if rules := project["tool"].get("importlinter"):
            set_listed(rules["root_packages"], name, listed=listed)
            for contract in rules["contracts"]:
                for at, layer in enumerate(contract.get("layers", ())):
                    if ORCHESTRATOR in (services := layer.split(" | ")):
                        set_listed(services, name, listed=listed)
                        contract["layers"][at] = " | ".join(services)


def set_listed(items: list[str], item: str, *, listed: bool) -> None:
    """Add an item to a list or remove it, unless that is so already."""
    if listed and item not in items:
        items.append(item)
    elif not listed and item in items:
        items.remove(item)


def locked(root: Path, source: str) -> set[str]:
    """The packages in `uv.lock` of one kind: `registry`, or `editable` for workspace members."""
    return {package["name"] for package in locked_packages(root) if source in package["source"]}


def locked_packages(root: Path) -> list[dict[str, Any]]:
    """The entries of `uv.lock`, or none if there is no lock."""
    path = root / "uv.lock"
    try:
        return tomllib.loads(read_text(path)).get("package", []) if path.exists() else []
    except tomllib.TOMLDecodeError as error:
        raise BulkheadsError(f"{path} is not valid TOML: {error}. Restore or delete it.") from None


def run_uv(root: Path, command: str, folder: Path | None = None) -> bool:
    """Run `uv lock` or `uv sync`, there or in `folder`. False if there is no uv; it may raise."""
    uv = shutil.which("uv") or shutil.which(root.absolute() / ".tools/bin/uv")
    if uv is None:
        return False
    try:
        done = subprocess.run(
            [uv, command, "--quiet"],
            cwd=folder or root,
            capture_output=True,
            text=True,
            timeout=_UV_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BulkheadsError(f"`uv {command}` took over {_UV_SECONDS} seconds.") from None
    if done.returncode:
        raise BulkheadsError(f"`uv {command}` failed:\n{done.stderr.strip()}")
    return True
