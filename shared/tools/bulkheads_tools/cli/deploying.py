"""`deploy-files` and `keys`."""

from pathlib import Path
from typing import Annotated

import typer

from bulkheads.errors import BulkheadsError
from bulkheads.identity.keys import Keyring
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli.terminal import local_fleet, out
from bulkheads_tools.scaffold.deploy import stale_deploy_files, write_deploy_files
from bulkheads_tools.scaffold.deploy.secrets import FOLDER, write_secrets
from bulkheads_tools.scaffold.standalone import share_settings


def deploy_files(
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if any is out of date.")
    ] = False,
) -> None:
    """Generate the Dockerfile, Compose files, Helm values and policies from the manifests."""
    fleet = local_fleet()
    fleet.check_service(ORCHESTRATOR)
    root = fleet.settings.root
    paths = stale_deploy_files(root) if check else write_deploy_files(root)
    names = ", ".join(str(path.relative_to(root)) for path in paths)
    if paths and check:
        raise BulkheadsError(f"Out of date: {names}. Run `bulkheads deploy-files`.")
    out.print(f"Updated {names}." if paths else "The files in deploy/ match the manifests.")


def keys(
    postgres: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The server, with no account. By default, Compose's."),
    ] = None,
    rotate: Annotated[
        str | None,
        typer.Option(metavar="SERVICE", help="Take the next of three steps to replace its key."),
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="With --rotate: replace a development key, at once.")
    ] = False,
    standalone: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Give that expert its manifest and development keys."),
    ] = None,
) -> None:
    """Write each service's keys and settings for production into deploy/secrets/."""
    fleet = local_fleet()
    fleet.check_service(ORCHESTRATOR)
    if standalone:
        name = share_settings(fleet.settings, standalone)
        out.print(f"Wrote .env and deploy/experts/ in {standalone}. Restart {name}.")
        return
    if local:
        known = sorted(path.stem for path in fleet.home.glob("keys/*.key"))
        if rotate is None or rotate not in known:
            raise BulkheadsError(f"With --local, give --rotate one of these keys: {known}.")
        Keyring(fleet.settings).rotate(rotate)
        out.print(f"{rotate} signs with a new key. The old one is trusted until the next rotation.")
        return
    root = fleet.settings.root
    changed, step = write_secrets(root, postgres=postgres, rotate=rotate)
    out.print("Deploy what these belong to:" if changed else f"{FOLDER}/ is up to date.")
    for path in changed:
        out.print(f"  {path.relative_to(root)}")
    out.print(step or f"Your sign-in provider's settings go in {FOLDER}/{ORCHESTRATOR}.env.")
