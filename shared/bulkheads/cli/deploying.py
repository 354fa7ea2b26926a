"""`deploy-files` and `keys`."""

from typing import Annotated

import typer

from bulkheads.cli.terminal import local_fleet, out
from bulkheads.errors import BulkheadsError
from bulkheads.scaffold.deploy import stale_deploy_files, write_deploy_files
from bulkheads.settings import ORCHESTRATOR


def deploy_files(
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if any is out of date.")
    ] = False,
) -> None:
    """Generate the Compose file, Helm values and network policies from the manifests."""
    fleet = local_fleet()
    fleet.check_service(ORCHESTRATOR)
    root = fleet.settings.root
    paths = stale_deploy_files(root) if check else write_deploy_files(root)
    names = ", ".join(str(path.relative_to(root)) for path in paths)
    if paths and check:
        raise BulkheadsError(f"Out of date: {names}. Run `bulkheads deploy-files`.")
    out.print(f"Updated {names}." if paths else "The files in deploy/ match the manifests.")
