"""Moves a project to the installed build, wholly or not at all."""

from dataclasses import dataclass
from pathlib import Path

from bulkheads.errors import BulkheadsError
from bulkheads_tools.scaffold import builds
from bulkheads_tools.scaffold.api_version import pin_api_version, server_configs
from bulkheads_tools.scaffold.deploy import write_deploy_files
from bulkheads_tools.scaffold.pin import WHEELS, write_pin
from bulkheads_tools.scaffold.project import require_template
from bulkheads_tools.scaffold.snapshot import undone_on_failure
from bulkheads_tools.scaffold.standalone import standalone_name
from bulkheads_tools.scaffold.workspace import run_uv

_GENERATED = ("pyproject.toml", "shared/pyproject.toml", "uv.lock", WHEELS, "deploy")


@dataclass(frozen=True)
class Update:
    """What an update did."""

    old_build: str | None
    new_build: str
    changes: dict[Path, str]
    """Each file that was `added`, `changed` or `removed`."""
    locked: bool
    """False if there was no uv, so that `uv.lock` still names the old build."""


def update_project(root: Path) -> Update:
    """Pin the installed build, and generate again what is generated."""
    template = require_template()
    if builds.is_template(root):
        raise BulkheadsError(f"{root} is the template itself, not a project. Update it with git.")
    old_build = builds.pinned_build(root)
    configs = server_configs(root)
    places = [*_GENERATED, *(str(path.relative_to(root)) for path in configs)]
    try:
        with undone_on_failure(root, *places) as snapshot:
            write_pin(root, template)
            if not standalone_name(root):
                write_deploy_files(root)
            locked = run_uv(root, "lock")
            for path in configs:
                pin_api_version(root, path)
    except BulkheadsError as error:
        raise BulkheadsError(f"{error}\nNothing was changed.") from None
    new_build = builds.installed_build(template)
    return Update(old_build, new_build, snapshot.changes(), locked)
