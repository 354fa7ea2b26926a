"""The installed `bulkheads` command. Inside a project it hands over to the project's own copy."""

import os
import sys
from pathlib import Path

from bulkheads_tools.scaffold.template import LIBRARY


def main() -> None:
    python, env = sys.executable, dict(os.environ)
    # Not through `Settings`, so that a wrong setting is left for the command to explain.
    start = Path(env.get("BULKHEADS_WORKSPACE", "")).absolute()
    root = next((up for up in (start, *start.parents) if (up / "deploy/experts").is_dir()), None)
    if root and (root / LIBRARY).is_dir() and sys.argv[1:2] != ["init"]:
        # The services inherit this, and so run on the project's copy too.
        paths = [str(root / LIBRARY.parent), env.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        own = root / ".venv/bin/python"  # it has the project's own dependencies
        if own.exists() and own.with_name("bulkheads").exists():
            python = str(own)
    os.execve(python, [python, "-P", "-m", "bulkheads", *sys.argv[1:]], env)
