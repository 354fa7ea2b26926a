"""Builds the `bulkheads` wheel: the library, plus the template and all that its services need."""

import runpy
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

ROOT = Path(__file__).parent


class Template(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        template = runpy.run_path(str(ROOT / "shared/tools/bulkheads_tools/scaffold/template.py"))
        for place, path in template["template_files"](ROOT).items():
            build_data["force_include"][str(path)] = f"bulkheads/{template['PACKAGED']}/{place}"


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        library, *services = (
            tomllib.loads(path.read_text())["project"]
            for path in (ROOT / "shared/pyproject.toml", *ROOT.glob("services/*/pyproject.toml"))
        )
        needed = {each for member in (library, *services) for each in member["dependencies"]}
        needed.update(
            tomllib.loads((ROOT / "shared/tools/pyproject.toml").read_text())["project"][
                "dependencies"
            ]
        )
        metadata["dependencies"] = sorted(n for n in needed if not n.startswith(library["name"]))
