"""`init`, `new-expert` and `remove-expert`."""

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
from bulkheads_tools.cli.terminal import errors, local_fleet, out
from bulkheads_tools.scaffold import experts, project, workspace


def init(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the example shop.")] = False,
) -> None:
    """Write a project of your own: the services, the library, tests and a CI workflow."""
    with _changing(folder):
        project.write_project(folder, empty=empty)
    first = "new-expert NAME" if empty else "demo"
    _say(f"Wrote {folder}. Next:\n  cd {shlex.quote(str(folder))}\n  bulkheads {first}")


def new_expert(
    name: Annotated[str, typer.Argument(help="Lower-case letters, digits and underscores.")],
) -> None:
    """Add a working expert: its service, manifest, key, deploy files and a test."""
    fleet = local_fleet()
    fleet.services()
    root = fleet.settings.root
    with _changing(root):
        written = experts.add_expert(root, name)
        if not fleet.settings.production:
            Keyring(fleet.settings).private_key(name)
    _say(f"Added {name}. It keeps notes, until you make it yours in:")
    _say("\n".join(f"  {path.relative_to(root)}" for path in written))
    _say(f"Next:\n  {'bulkheads down; ' if fleet.processes() else ''}bulkheads up --detach")
    _say(f'  bulkheads ask --user demo "Show my {name.replace("_", " ")} notes"')


def remove_expert(name: Annotated[str, typer.Argument(help="An expert in this project.")]) -> None:
    """Take an expert out of the project. Its data stays, and its code moves to the home folder."""
    fleet = local_fleet()
    fleet.services()
    root = fleet.settings.root
    if name not in (manifests := read_manifests(root)):
        known = ", ".join(manifests) or "none"
        raise BulkheadsError(f"There is no expert {name!r}. There are: {known}.")
    fleet.stop([name])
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


@contextmanager
def _changing(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BulkheadsError(f"Cannot write {error.filename or root}: {error.strerror}.") from None
    with out.status("Updating uv.lock…"):
        if not workspace.relock(root):
            errors.print("uv.lock is out of date. Run `make setup` before you build an image.")


def _say(text: str) -> None:
    out.print(text, soft_wrap=True)  # paths and commands are there to be copied
