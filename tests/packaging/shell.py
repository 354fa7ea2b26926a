"""A user's shell, and what the tests do to a project's files."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.fleets import ROOT, SHELL, UV

QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
# Nothing in it leads to the checkout, or to the `make` that runs these tests.
_OURS = ("PYTHONPATH", "VIRTUAL_ENV", "MAKE", "MFLAGS", "UV_PROJECT", "COVERAGE")
OUTSIDE = {name: value for name, value in SHELL.items() if not name.startswith(_OURS)} | QUIET


def attempt(*command, env=OUTSIDE, cwd=None):
    arguments = list(map(str, command))
    return subprocess.run(
        arguments, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def run(*command, env=OUTSIDE, cwd=None):
    done = attempt(*command, env=env, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_venv(folder):
    """Its Python seldom seeks garbage, which would take a third of an import of LangChain."""
    run(UV, "venv", "--python", sys.executable, folder)
    (packages,) = folder.glob("lib/*/site-packages")
    code = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze)"
    (packages / "collector.pth").write_text(code)
    return folder


def lend_bytecode(venv, lender=Path(sys.prefix)):
    """Spare it compiling the packages that we have too. Python checks each against its source."""
    (ours,) = lender.glob("lib/*/site-packages")
    theirs = venv / ours.relative_to(lender)
    for file in ours.rglob("*.cpython-???.pyc"):
        link = theirs / file.relative_to(ours)
        if (
            link.parent.parent / f"{file.name.partition('.')[0]}.py"
        ).exists() and not link.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(file)


def contents(folder):
    """Each file's bytes by its path, without bytecode and the linters' caches."""
    places = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {
        str(place): (folder / place).read_bytes()
        for place in places
        if not any(part.endswith(("_cache", "__pycache__")) for part in place.parts)
    }


def differences(before, after):
    return {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def append(path, text):
    path.write_text(path.read_text() + text)


def copy_checkout(folder):
    """What a clone of the working tree would hold."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder
