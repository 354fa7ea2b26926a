"""One service under Aegra, which needs Python 3.12 and so gets an environment of its own."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads.settings import WORKERS
from bulkheads_tools.local.dev_server import local_config

DRAIN_SECONDS = 180  # as on LangGraph Platform
ENVIRONMENT = {
    "AEGRA_CONFIG": "langgraph.json",
    "REDIS_BROKER_ENABLED": "true",
    "N_JOBS_PER_WORKER": str(WORKERS),
    "WORKER_DRAIN_TIMEOUT": str(DRAIN_SECONDS),
    # After Postgres restarts, this pool waits twice as long for each dead connection as for the
    # last. The checkpointer uses only one at a time.
    "LANGGRAPH_MIN_POOL_SIZE": "1",
    "LANGGRAPH_MAX_POOL_SIZE": "2",
    "CRON_ENABLED": "false",
    "ENV_MODE": "PRODUCTION",  # JSON logs, with no local variables in tracebacks
}


def command(python: Path, folder: Path, run_folder: Path, ports: list[int]) -> list[str]:
    """Write the server's config into `run_folder`, and return what starts it there."""
    (run_folder / "langgraph.json").write_text(json.dumps(local_config(folder), indent=2))
    # By its path, since Aegra's environment need not have the command installed.
    return [str(python), "-P", str(Path(__file__).with_name("aegra_server.py")), *map(str, ports)]


@cache
def install(root: Path) -> Path:
    """A Python that has Aegra: this one, or `.venv-aegra`, made from the workspace's lock."""
    if find_spec("aegra_api"):
        return Path(sys.executable)
    places = [str(root / ".tools/bin"), str(Path(sys.executable).parent), *os.get_exec_path()]
    uv = shutil.which("uv", path=os.pathsep.join(places))
    advice = "Or set BULKHEADS_AEGRA_PYTHON to a Python that has aegra-api and the services' needs."
    if uv is None:
        raise BulkheadsError(f"Installing Aegra needs uv: run `make setup`. {advice}")
    venv = root / ".venv-aegra"
    python = venv / "bin/python"
    sync = [uv, "sync", "--quiet", "--all-packages", "--no-default-groups", "--group", "aegra"]
    done = subprocess.run(
        [*sync, "--python", str(python) if python.exists() else _python_312()],
        cwd=root,
        env=os.environ | {"UV_PROJECT_ENVIRONMENT": str(venv), "VIRTUAL_ENV": str(venv)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise BulkheadsError(
            f"Aegra could not be installed into {venv}:\n{done.stderr.strip()}\n"
            f"It needs Python 3.12 on PATH. {advice}"
        )
    return python


def _python_312() -> str:
    """What to ask uv for. It finds or downloads one, but does not see those that pyenv hides."""
    if sys.version_info >= (3, 12):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return str(next(pyenv.glob("versions/3.12*/bin/python"), "3.12"))
