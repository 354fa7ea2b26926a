"""`init`, `update`, `new-expert` and `remove-expert`."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.manifest import read_manifests
from bulkheads_tools.cli.terminal import errors, exit_on_signals, local_fleet, out
from bulkheads_tools.local.candidate import stop_candidate
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.scaffold import experts, project, workspace
from bulkheads_tools.scaffold.standalone import standalone_name, write_standalone
from bulkheads_tools.scaffold.update import Update, update_project

_STALE_LOCK = "uv.lock is out of date. Run `make setup` before you build an image."


def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the example shop.")] = False,
) -> None:
    """Write a project of your own: its services, their shared code, tests and a CI workflow."""
    with _changing(folder):
        project.write_project(folder, empty=empty)
    first = "new-expert NAME" if empty else "demo"
    _say(f"Wrote {folder}. The manual is in {project.require_template() / 'docs'}.")
    _say(f"Next:\n  cd {shlex.quote(str(folder))}\n  bulkheads {first}")


def update() -> None:
    """Move this project to the installed version of Bulkheads. Your own code stays as it is."""
    fleet = local_fleet()
    if not standalone_name(fleet.settings.root):
        fleet.services()
    root, template = fleet.settings.root, project.require_template()
    exit_on_signals()
    with _explaining_write_errors(root), out.status("Updating…"):
        done = update_project(root)
    _show_update(root, done)
    if not done.locked:
        errors.print(_STALE_LOCK)
    elif (root / ".venv").exists():
        try:
            with out.status("Updating .venv…"):
                workspace.run_uv(root, "sync")
        except BulkheadsError as error:
            errors.print(
                f"{error}\nThe project is updated, but its .venv is not. Run `make setup`."
            )
    if done.changes and fleet.processes():
        _say("Restart the fleet: bulkheads down; bulkheads up --detach")
    _say(f"The upgrade steps are in {template / 'CHANGELOG.md'}, beside the manual.")


def _show_update(root: Path, done: Update) -> None:
    if done.old_build != done.new_build:
        _say(f"Moved from Bulkheads {done.old_build or 'with no pin'} to {done.new_build}.")
    else:
        nothing = "" if done.changes else " Nothing has changed."
        _say(f"This project pins Bulkheads {done.new_build} already.{nothing}")
    for path, how in done.changes.items():
        _say(f"  {how:<8}{path.relative_to(root)}")


def new_expert(
    name: Annotated[str, typer.Argument(help="Lower-case letters, digits and underscores.")],
    standalone: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write it there, as a repository of its own."),
    ] = None,
) -> None:
    """Add a working expert: its service, manifest, key, deploy files and a test."""
    fleet = local_fleet()
    fleet.services()
    root = fleet.settings.root
    if standalone:
        with _changing(root, standalone):
            write_standalone(fleet.settings, name, standalone)
        _say(f"Wrote {standalone}, and deploy/experts/{name}.toml here.")
        _say(f"Next, there:\n  make dev\nand here:\n  {_restart(fleet)}\n  bulkheads verify {name}")
        return
    with _changing(root):
        written = experts.add_expert(root, name)
        if not fleet.settings.production:
            Keyring(fleet.settings).private_key(name)
    _say(f"Added {name}. It keeps notes, until you make it yours in:")
    _say("\n".join(f"  {path.relative_to(root)}" for path in written))
    _say(f"Next:\n  {_restart(fleet)}")
    _say(f'  bulkheads ask --user demo "Show my {name.replace("_", " ")} notes"')


def remove_expert(name: Annotated[str, typer.Argument(help="An expert in this project.")]) -> None:
    """Take an expert out of the project. Its data stays, and its code moves to the home folder."""
    fleet = local_fleet()
    fleet.services()
    root = fleet.settings.root
    if name not in (manifests := read_manifests(root)):
        known = ", ".join(manifests) or "none"
        raise BulkheadsError(f"There is no expert {name!r}. There are: {known}.")
    stop_candidate(fleet, name)
    fleet.stop(fleet.with_replicas([name]))
    with _changing(root):
        fleet.home.mkdir(parents=True, exist_ok=True, mode=0o700)
        kept = Path(tempfile.mkdtemp(prefix=f"removed-{name}-", dir=fleet.home))
        experts.remove_expert(root, name, kept)
        for key in fleet.home.glob(f"keys/{name}.*"):
            key.unlink()
    _say(f"Removed {name}. Its database is untouched, and its code is in {kept}.")
    if callers := manifests[name].callers.keys() & manifests.keys():
        errors.print(f"Change or remove what called it: {', '.join(sorted(callers))}.")
    if fleet.processes():
        _say("Restart the rest: bulkheads down; bulkheads up --detach")


def _restart(fleet: LocalFleet) -> str:
    return f"{'bulkheads down; ' if fleet.processes() else ''}bulkheads up --detach"


@contextmanager
def _changing(root: Path, folder: Path | None = None) -> Iterator[None]:
    """Bring `uv.lock` up to date after a change. The change stands even if that fails."""
    with _explaining_write_errors(root):
        yield
    with out.status("Updating uv.lock…"):
        try:
            if not workspace.run_uv(root, "lock", folder):
                errors.print(_STALE_LOCK)
        except BulkheadsError as error:
            errors.print(f"{error}\n{_STALE_LOCK}")


@contextmanager
def _explaining_write_errors(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BulkheadsError(f"Cannot write {error.filename or root}: {error.strerror}.") from None


def _say(text: str) -> None:
    out.print(text, soft_wrap=True)  # paths and commands are there to be copied
