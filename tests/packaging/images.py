"""A stand-in for `docker build`: a Dockerfile's copies and installs, done in a plain folder."""

import json
import re
import shlex
import shutil
import sys
from importlib.metadata import version

from pathspec import GitIgnoreSpec

from tests.fleets import UV
from tests.packaging.shell import make_venv, run

_COPIES = re.compile(r"^(?:COPY --from=uv-workspace-root|ADD) (\S+) /(\S+)$", re.MULTILINE)
_CONFIG = {"LANGSERVE_GRAPHS": "graphs", "LANGGRAPH_AUTH": "auth", "LANGGRAPH_HTTP": "http"}


def dockerfile(config, folder):
    folder.mkdir()
    run(sys.executable, "-m", "langgraph_cli", "validate", "-c", config)
    run(sys.executable, "-m", "langgraph_cli", "dockerfile", "-c", config, folder / "Dockerfile")
    return (folder / "Dockerfile").read_text()


def copy_context(checkout, source, target):
    """Copy a file or a folder, less what `.dockerignore` keeps from a build."""
    ignored = GitIgnoreSpec.from_lines((checkout / ".dockerignore").read_text().splitlines())
    assert (checkout / source).exists(), f"The Dockerfile copies {source}, which is not there."
    for path in [checkout / source, *(checkout / source).rglob("*")]:
        if path.is_file() and not ignored.match_file(path.relative_to(checkout)):
            copy = target / path.relative_to(checkout / source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def build(checkout, config, image, shell):
    """Leaves the service in `image/venv`, and the config that the Dockerfile sets in `image`."""
    text = dockerfile(config, image)
    for source, target in _COPIES.findall(text):
        copy_context(checkout, source, image / target)

    shell = shell | dict(re.findall(r"^ENV (UV_\w+)=(\w+)$", text, re.M))
    make_venv(image / "venv")
    install = [UV, "pip", "install", "--python", image / "venv"]
    for kind, rest in re.findall(r"^(WORKDIR|RUN) (.*)$", text, re.M):
        if kind == "WORKDIR":
            cwd = image / rest.lstrip("/")
        elif rest.startswith("uv export"):
            run(UV, *shlex.split(rest)[1:], cwd=cwd, env=shell)
        elif "-c /api/constraints.txt" in rest:
            run(
                *install,
                *shlex.split(rest.partition("/api/constraints.txt")[2]),
                cwd=cwd,
                env=shell,
            )
    shutil.copy(image / "tmp/uv_export/project/uv_requirements.txt", image / "locked.txt")
    shutil.rmtree(image / "tmp")

    variables = dict(
        re.findall(r"^ENV (\w+)='(.*)'$", text.replace("/deps/", f"{image}/deps/"), re.M)
    )
    config = {key: json.loads(variables[name]) for name, key in _CONFIG.items()}
    (image / "langgraph.json").write_text(json.dumps(config | {"dependencies": ["."]}))


def command_line_code(image):
    """The command's files in an image: copied, installed, or inside a wheel."""
    places = ("deps/**/bulkheads_tools*", "venv/lib/*/*/bulkheads_tools*", "venv/bin/bulkheads")
    return [path for place in places for path in image.glob(place)]


def shared_bytecode(image):
    """Variables with which the images beside this one compile their common packages only once."""
    cache = image.parent / "bytecode"
    own = cache / image.relative_to(image.anchor)
    (cache / "packages").mkdir(parents=True, exist_ok=True)
    own.mkdir(parents=True)
    (own / "venv").symlink_to(cache / "packages")
    return {"PYTHONPYCACHEPREFIX": str(cache)}


def add_server(image):
    """The base image's server needs a licence, so the development server stands in for it."""
    pins = [f"{name}=={version(name)}" for name in ("langgraph-api", "langgraph-runtime-inmem")]
    cli = f"langgraph-cli[inmem]=={version('langgraph-cli')}"
    run(UV, "pip", "install", "--python", image / "venv", "-c", image / "locked.txt", cli, *pins)
