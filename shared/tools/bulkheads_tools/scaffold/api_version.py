"""Keeps the server in LangGraph's image at the version that a project is tested on."""

import json
from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads.text import read_text
from bulkheads_tools.scaffold.workspace import locked_packages

_KEY = "api_version"


def server_configs(root: Path) -> list[Path]:
    """Every `langgraph.json` of a project, or of a standalone expert."""
    return [*root.glob("langgraph.json"), *sorted(root.glob("services/*/langgraph.json"))]


def pin_api_version(root: Path, path: Path) -> None:
    """Set `api_version` in one `langgraph.json` to that of `langgraph-api` in `uv.lock`."""
    locked = [each["version"] for each in locked_packages(root) if each["name"] == "langgraph-api"]
    if not locked:
        return
    version = locked[-1]  # a lock lists a package's versions in order
    try:
        config = json.loads(read_text(path))
    except ValueError as error:
        raise BulkheadsError(f"{path} is not valid JSON: {error}") from None
    if config.get(_KEY) != version:
        text = json.dumps(config | {_KEY: version}, indent=2, ensure_ascii=False)
        path.write_text(f"{text}\n", encoding="utf-8")
