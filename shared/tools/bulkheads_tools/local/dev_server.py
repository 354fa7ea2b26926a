"""One service under `langgraph dev`."""

import json
import sys
from pathlib import Path
from typing import Any

from bulkheads.errors import BulkheadsError
from bulkheads.settings import WORKERS
from bulkheads.text import read_text
from bulkheads_tools.local.process import as_module


def local_config(folder: Path) -> dict[str, Any]:
    """A service's langgraph.json, made to run from any folder, with Studio's door shut."""
    path = folder / "langgraph.json"

    def absolute(target: str) -> str:
        return str(folder / target) if target.startswith(".") else target

    try:
        config: dict[str, Any] = json.loads(read_text(path))
        config["graphs"] = {name: absolute(target) for name, target in config["graphs"].items()}
        config["auth"] |= {"path": absolute(config["auth"]["path"]), "disable_studio_auth": True}
        config["http"] |= {"app": absolute(config["http"]["app"]), "disable_meta": True}
    except ValueError as error:
        raise BulkheadsError(f"{path} is not valid JSON: {error}") from None
    except KeyError as error:
        raise BulkheadsError(f"{path} lacks the key {error}.") from None
    config.pop("source", None)
    config.pop("env", None)  # it would override the environment that we give
    return config | {"dependencies": ["."]}


def command(folder: Path, run_folder: Path, port: int) -> list[str]:
    """Write the server's config into `run_folder`, and return what starts it there."""
    saver = f"{Path(__file__).with_name('checkpointer.py')}:checkpointer"
    config = local_config(folder) | {"checkpointer": {"backend": "custom", "path": saver}}
    (run_folder / "langgraph.json").write_text(json.dumps(config, indent=2))
    return [*plain_command(port), "--no-reload"]


def plain_command(port: int) -> list[str]:
    return [
        *(sys.executable, *as_module("langgraph_cli"), "dev", "--no-browser"),
        *("--host", "127.0.0.1", "--port", str(port), "--n-jobs-per-worker", str(WORKERS)),
    ]
