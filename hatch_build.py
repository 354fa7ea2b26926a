"""Builds the `bulkheads` wheel: the library, the command and the template, in one distribution."""

import runpy
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

ROOT = Path(__file__).parent


class Template(BuildHookInterface):
    """Puts the template inside the command's package."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        template = runpy.run_path(str(ROOT / "shared/tools/bulkheads_tools/scaffold/template.py"))
        folder = f"bulkheads_tools/{template['PACKAGED']}"
        for place, path in template["template_files"](ROOT).items():
            build_data["force_include"][str(path)] = f"{folder}/{place}"


class Dependencies(MetadataHookInterface):
    """Depends on all that the workspace's members need, except each other."""

    def update(self, metadata: dict[str, Any]) -> None:
        folders = ("shared", "shared/tools", "services/*")
        paths = [path for folder in folders for path in ROOT.glob(f"{folder}/pyproject.toml")]
        members = [tomllib.loads(path.read_text()) for path in paths]
        needed = {each for member in members for each in member["project"]["dependencies"]}
        # Our own names are on no package index. Whatever is found there under them is a stranger's.
        metadata["dependencies"] = sorted(n for n in needed if not n.startswith("bulkheads"))
