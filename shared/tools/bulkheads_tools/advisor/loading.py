"""Finding the agent that `MODULE:NAME` stands for."""

import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from langgraph.graph.state import CompiledStateGraph, StateGraph

from bulkheads.errors import BulkheadsError
from bulkheads_tools.advisor.agent import Agent


def load_agent(target: str) -> Agent:
    """`MODULE` may be a file's path, as in `langgraph.json`."""
    module, _, name = target.rpartition(":")
    if not (module and name.isidentifier()):
        raise BulkheadsError(f"Write --agent MODULE:NAME, such as app.agent:graph, not {target!r}.")
    names = _run(module)
    if name not in names:
        graphs = [key for key, each in names.items() if isinstance(each, CompiledStateGraph)]
        known = f"Its compiled graphs are: {', '.join(graphs)}" if graphs else "It has no graph"
        raise BulkheadsError(f"{module} has no {name!r}. {known}.")
    if isinstance(found := names[name], CompiledStateGraph):
        return found
    advice = "Name what create_agent() or compile() returns."
    if isinstance(found, StateGraph):
        raise BulkheadsError(f"{target} is not compiled. {advice}")
    raise BulkheadsError(f"{target} is a {type(found).__name__}, not a compiled agent. {advice}")


def _run(module: str) -> dict[str, Any]:
    path = Path(module).expanduser() if module.endswith(".py") else None
    if path and not path.is_file():
        raise BulkheadsError(f"There is no file {module}.")
    sys.path[:0] = [str(Path.cwd()), *([str(path.parent.resolve())] if path else [])]
    try:
        return runpy.run_path(str(path)) if path else vars(import_module(module))
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise BulkheadsError(
                f"There is no module {module!r} in this folder or this Python environment."
            ) from None
        raise BulkheadsError(f"Importing {module} raised {type(error).__name__}: {error}") from None
