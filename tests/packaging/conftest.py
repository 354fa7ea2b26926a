import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fleets import ROOT, SHELL, UV

# A user's shell: nothing in it leads to the checkout, or to the `make` that runs these tests.
_OURS = ("PYTHONPATH", "VIRTUAL_ENV", "MAKE", "MFLAGS", "PYTEST_", "UV_PROJECT", "COVERAGE")
OUTSIDE = {name: value for name, value in SHELL.items() if not name.startswith(_OURS)}


def run(*command, env=OUTSIDE, **options):
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs `bulkheads` from a source, and returns a shell that has the command.

    The environment is reused for its compiled files. `--exact` leaves only what the source asks
    for, at the locked versions.
    """
    folder = tmp_path_factory.mktemp("installed")
    venv, pins = folder / "venv", folder / "pins.txt"
    run(UV, "venv", "--python", sys.executable, venv)
    pins.write_text(run(UV, "export", "--frozen", "--no-hashes", "--no-emit-workspace", cwd=ROOT))
    others = [each for each in OUTSIDE["PATH"].split(os.pathsep) if each != f"{sys.prefix}/bin"]
    path = os.pathsep.join([str(venv / "bin"), *others, str(Path(UV).parent)])

    def install(source):
        only = ("--exact", "--reinstall-package", "bulkheads", "--constraints", pins)
        run(UV, "pip", "install", "--python", venv, *only, source, cwd=folder)
        return OUTSIDE | {"PATH": path, "COLUMNS": "200", "UV_PYTHON": sys.executable}

    return install
