"""Refusing a service that is defined in the very file that `langgraph.json` names.

A server runs that file once for each of its three keys. Each run would define another service, and
the graph would belong to one whose app never starts.
"""

import traceback
from pathlib import Path

from bulkheads.errors import BulkheadsError


def file_run_by_server() -> Path | None:
    """The file whose top level is running now, if it was loaded under a name that is not its own.

    That is how servers load a file by its path, and an import never does.
    """
    frames = (frame for frame, _ in traceback.walk_stack(None))
    module = next((each.f_globals for each in frames if each.f_code.co_name == "<module>"), {})
    if not (module.get("__spec__") and module.get("__file__")):
        return None
    path, name = Path(module["__file__"]), module["__name__"].rpartition(".")[2]
    return None if name in (path.stem, path.parent.name, "__main__") else path


def check_defined_once(service: str, file: Path | None) -> None:
    """`file` is what `file_run_by_server` gave while the service was defined."""
    if file:
        raise BulkheadsError(
            f"{service} is defined in {file.name}, which the server runs once for each key of "
            "langgraph.json, so there would be three of it. Move the definition to another module "
            f"of {file.parent}, and import it in {file.name}."
        )
