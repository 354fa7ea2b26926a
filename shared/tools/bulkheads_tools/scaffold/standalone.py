"""One expert as a repository of its own. The fleet's repository keeps only its manifest."""

import json
import shutil
from pathlib import Path

from dotenv import set_key

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.manifest import read_manifests
from bulkheads.settings import ORCHESTRATOR, Settings
from bulkheads.text import read_text
from bulkheads_tools.scaffold import builds
from bulkheads_tools.scaffold.api_version import pin_api_version
from bulkheads_tools.scaffold.deploy import write_deploy_files
from bulkheads_tools.scaffold.deploy.dockerfile import standalone_dockerfile
from bulkheads_tools.scaffold.experts import manifest_path, new_values, write_filled
from bulkheads_tools.scaffold.pin import copy_pin, write_pin
from bulkheads_tools.scaffold.project import filling, require_template
from bulkheads_tools.scaffold.snapshot import undone_on_failure

_OWN_FILES = {
    "README.md": "README.md",
    "Makefile": "Makefile",
    "pyproject.toml": "pyproject.toml",
    ".gitignore": "gitignore",
    ".dockerignore": "dockerignore",
    ".github/workflows/ci.yml": "ci.yml",
}


def write_standalone(settings: Settings, name: str, folder: Path) -> None:
    """Fill a new or empty folder, and add the manifest to the fleet. Both happen, or neither."""
    root = settings.root
    values = new_values(root, name)
    if folder.resolve().is_relative_to(root.resolve()):
        raise BulkheadsError(f"{folder} is inside the fleet's project. Name a folder outside it.")
    with filling(folder), undone_on_failure(root, "deploy"):
        write_filled("expert/manifest.toml", manifest_path(root, name), values)
        write_deploy_files(root)
        for place, source in _OWN_FILES.items():
            write_filled(f"standalone/{source}", folder / place, values)
        for source in ("__init__.py", "expert.py", "graph.py", "tables.py"):
            write_filled(f"expert/{source}", folder / "src" / name / source, values)
        write_filled("expert/test_expert.py", folder / f"tests/test_{name}.py", values)
        _write_config(folder / "langgraph.json", values)
        pin_api_version(root, folder / "langgraph.json")
        (folder / "Dockerfile").write_text(standalone_dockerfile(name))
        if (root / "uv.lock").exists():  # only a start, for versions that are known to work
            shutil.copyfile(root / "uv.lock", folder / "uv.lock")
        if builds.pinned_build(root):
            copy_pin(root, folder)
        else:
            write_pin(folder, require_template())
        share_settings(settings, folder)


def _write_config(path: Path, values: dict[str, object]) -> None:
    write_filled("expert/langgraph.json", path, values)
    config = json.loads(path.read_text())
    config["source"]["root"] = "."
    config["auth"]["disable_studio_auth"] = True  # as `bulkheads up` does for the fleet's own
    config["dockerfile_lines"] = ["ENV UV_NO_DEV=1"]  # or an image would get the test tools
    path.write_text(json.dumps(config, indent=2) + "\n")


def standalone_name(folder: Path) -> str | None:
    """The expert that a folder holds on its own, if it is such a repository."""
    try:
        (name,) = json.loads(read_text(folder / "langgraph.json"))["graphs"]
    except (BulkheadsError, OSError, ValueError, KeyError, TypeError):
        return None
    return None if name == ORCHESTRATOR or (folder / "services").is_dir() else str(name)


def share_settings(settings: Settings, folder: Path) -> str:
    """Give a standalone expert what it needs in this machine's fleet, and return its name.

    That is the manifests that concern it, its callers' public keys, and no key but its own.
    """
    manifests, name = read_manifests(settings.root), standalone_name(folder)
    if name is None or name not in manifests or (settings.root / "services" / name).is_dir():
        raise BulkheadsError(f"{folder} is not the repository of one of this fleet's experts.")
    called = [other for other, each in manifests.items() if each.ceiling(name) is not None]
    copies = folder / "deploy/experts"
    copies.mkdir(parents=True, exist_ok=True)
    for stale in copies.glob("*.toml"):
        stale.unlink()
    for each in {name, *called}:
        shutil.copyfile(manifest_path(settings.root, each), copies / f"{each}.toml")

    keys = Keyring(Settings.only(workspace=settings.root, home=settings.home))
    callers = [ORCHESTRATOR, *manifests[name].callers]
    for caller in callers:
        keys.private_key(caller)  # a key is made when it is first needed
    trusted = {caller: keys.public_keys(caller) for caller in callers}
    values = {
        "BULKHEADS_STUDIO": "false",
        "BULKHEADS_TRUSTED_KEYS": json.dumps(trusted, separators=(",", ":")),
        "BULKHEADS_SIGNING_KEY": keys.private_key(name) if called else "",
    }
    (folder / ".env").touch(mode=0o600)
    for variable, value in values.items():
        set_key(folder / ".env", variable, value, quote_mode="never")
    return name
