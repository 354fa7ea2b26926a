"""The installed `bulkheads` command. Inside a project it hands over to the project's own build."""

import os
import sys
from pathlib import Path

from bulkheads_tools.scaffold import builds
from bulkheads_tools.scaffold.template import find_template

_NEVER_HANDED_OVER = (["init"], ["update"])


def main() -> None:
    python, env = Path(sys.executable), dict(os.environ)
    # Not through `Settings`, so that a wrong setting is left for the command to explain.
    start = Path(env.get("BULKHEADS_WORKSPACE", "")).absolute()
    root = next((up for up in (start, *start.parents) if (up / "deploy/experts").is_dir()), None)
    if root and sys.argv[1:2] not in _NEVER_HANDED_OVER:
        own_python = root / ".venv/bin/python"  # it has the project's own dependencies
        if builds.is_template(root):
            # The services inherit this, and so run on the clone's library too.
            paths = [str(root / "shared"), str(root / "shared/tools"), env.get("PYTHONPATH")]
            env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
            if own_python.exists() and own_python.with_name("bulkheads").exists():
                python = own_python
        elif pinned := builds.pinned_build(root):
            if own_python.exists() and builds.environment_build(root / ".venv") == pinned:
                python = own_python
            else:
                _warn_of_another_build(pinned)
    os.execve(python, [str(python), "-P", "-m", "bulkheads", *sys.argv[1:]], env)


def _warn_of_another_build(pinned: str) -> None:
    template = find_template()
    if template and (installed := builds.installed_build(template)) != pinned:
        print(
            f"This project pins Bulkheads {pinned}, but {installed} is running. Run `make setup` "
            "to use the pinned build, or `bulkheads update` to pin this one.",
            file=sys.stderr,
        )
