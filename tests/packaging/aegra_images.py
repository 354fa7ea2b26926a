"""A stand-in for `docker build` of the Aegra Dockerfile: every instruction, in a plain folder."""

import json
import os
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from tests.fleets import ROOT, UV, Fleet
from tests.packaging.images import copy_context
from tests.packaging.shell import OUTSIDE, lend_bytecode, run

# These two cost minutes, and change only how fast an image builds and starts.
_FASTER = {"UV_COMPILE_BYTECODE": "0", "UV_NO_CACHE": "0"}


@dataclass
class Image:
    """One stage of a build. The folder `root` stands for its `/`."""

    root: Path
    workdir: str = "/"
    env: dict[str, str] = field(default_factory=lambda: {"PATH": os.defpath})
    arguments: dict[str, str] = field(default_factory=dict)
    user: str = "root"
    command: list[str] = field(default_factory=list)

    def path(self, inside="."):
        return self.root / Path(self.workdir, inside).relative_to("/")

    def environment(self, given):
        """A container's variables, with the paths among them moved into `root`."""
        env = self.env | given
        first, _, rest = env["PATH"].partition(":")
        return env | {"PATH": f"{self.path(first)}:{rest}", "HOME": str(self.path(env["HOME"]))}


def build(context, dockerfile, root, arguments=None, shell=OUTSIDE):
    python = Fleet(ROOT, runtime="aegra").settings.aegra_python  # it stands for the base image's
    tools = {"UV_PYTHON": str(python), "PATH": f"{Path(UV).parent}:{shell['PATH']}"}
    earlier = root.with_name(f"{root.name}-earlier")
    for line in dockerfile.read_text().replace("\\\n", "").splitlines():
        kind, _, rest = line.partition(" ")
        if kind in ("", "#", "EXPOSE"):
            continue
        if kind == "FROM":
            assert rest.startswith("python:3.12")
            if root.exists():
                root.rename(earlier)
            (root / "tmp").mkdir(parents=True)
            image = Image(root)
            continue
        variables = image.arguments | image.env
        words = shlex.split(Template(rest).substitute(variables))
        match [kind, *words]:
            case ["ARG", declared]:
                name, _, default = declared.partition("=")
                image.arguments[name] = (arguments or {}).get(name, default)
            case ["ENV", *pairs]:
                image.env |= dict(each.split("=", 1) for each in pairs)
            case ["WORKDIR", folder]:
                image.workdir = folder
                image.path().mkdir(parents=True, exist_ok=True)
            case ["COPY", "--from=build", source, target]:
                (earlier / source.lstrip("/")).rename(image.path(target))
            case ["COPY", *sources, target]:
                for source in sources:
                    name = source if target.endswith("/") else ""
                    copy_context(context, source, image.path(target) / name)
            case ["RUN", "pip", "install", "--no-cache-dir", tool] if tool.startswith("uv=="):
                pass  # the tests' own uv stands for it
            case ["RUN", *_]:
                run("sh", "-c", rest, cwd=image.path(), env=shell | variables | tools | _FASTER)
            case ["USER", user]:
                image.user = user
            case ["CMD", *_]:
                image.command = json.loads(rest)
            case _:
                raise AssertionError(f"This stand-in cannot follow: {line}")
    shutil.rmtree(earlier)
    lend_bytecode(image.path("/app/.venv"), lender=python.parents[1])
    return image


def python_says(image, code, env=None):
    """Run code with the Python on the image's PATH."""
    return run("python", "-c", code, cwd=image.path(), env=image.environment(env or {}))
