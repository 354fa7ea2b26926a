"""A stand-in for `docker build`: a Dockerfile's copies and installs, done in a plain folder."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version

from pathspec import GitIgnoreSpec

from tests.fleets import SHELL, UV

QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
_CONFIG = {"LANGSERVE_GRAPHS": "graphs", "LANGGRAPH_AUTH": "auth", "LANGGRAPH_HTTP": "http"}


def run(*command, cwd=None, env=None):
    env = SHELL | QUIET | (env or {})
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dockerfile(config, folder):
    folder.mkdir()
    run(sys.executable, "-m", "langgraph_cli", "validate", "-c", config)
    run(sys.executable, "-m", "langgraph_cli", "dockerfile", "-c", config, folder / "Dockerfile")
    return (folder / "Dockerfile").read_text()


def build(checkout, service, image):
    """Leaves the service in `image/venv`, and the config that the Dockerfile sets in `image`."""
    text = dockerfile(checkout / "services" / service / "langgraph.json", image)
    ignored = GitIgnoreSpec.from_lines((checkout / ".dockerignore").read_text().splitlines())
    for source, target in re.findall(r"^COPY --from=uv-workspace-root (\S+) /(\S+)$", text, re.M):
        for path in [checkout / source, *(checkout / source).rglob("*")]:
            if path.is_file() and not ignored.match_file(path.relative_to(checkout)):
                copy = image / target / path.relative_to(checkout / source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)

    run(UV, "venv", "--python", sys.executable, image / "venv")
    install = [UV, "pip", "install", "--python", image / "venv"]
    for kind, rest in re.findall(r"^(WORKDIR|RUN) (.*)$", text, re.M):
        if kind == "WORKDIR":
            cwd = image / rest.lstrip("/")
        elif rest.startswith("uv export"):
            run(UV, *shlex.split(rest)[1:], cwd=cwd)
        elif "-c /api/constraints.txt" in rest:
            run(*install, *shlex.split(rest.partition("/api/constraints.txt")[2]), cwd=cwd)
    shutil.copy(image / "tmp/uv_export/project/uv_requirements.txt", image / "locked.txt")
    shutil.rmtree(image / "tmp")

    variables = dict(
        re.findall(r"^ENV (\w+)='(.*)'$", text.replace("/deps/", f"{image}/deps/"), re.M)
    )
    config = {key: json.loads(variables[name]) for name, key in _CONFIG.items()}
    (image / "langgraph.json").write_text(json.dumps(config | {"dependencies": ["."]}))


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
