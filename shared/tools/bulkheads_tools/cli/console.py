"""`console`."""

import sys
import webbrowser
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlencode

import typer

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli.terminal import Role, errors, local_fleet


def console(
    user: Annotated[str | None, typer.Option(help="By default, the sample user.")] = None,
    role: Role = "customer",
    link: Annotated[bool, typer.Option("--link", help="Only print the link.")] = False,
) -> None:
    """Open the web page, signed in. With `--role operator` it shows the fleet."""
    fleet = local_fleet()
    url = fleet.urls()[ORCHESTRATOR].rstrip("/")
    if not fleet.health(url):
        raise BulkheadsError(
            f"The orchestrator at {url} does not answer. Start it with `bulkheads up`."
        )
    user = user or ("operator" if role == "operator" else fleet.settings.studio_user)
    # Browsers send no fragment to a server, so the token reaches no log.
    signed_in = f"{url}/console/#{urlencode({'token': fleet.token(user, role)})}"
    if not link and _has_browser(fleet.shell) and webbrowser.open(signed_in):
        errors.print(f"Opened {url}/console/ in your browser.")
        return
    errors.print("Open this link in a browser. It signs in whoever has it, so keep it to yourself.")
    print(signed_in)


def _has_browser(shell: Mapping[str, str]) -> bool:
    # With no screen, `webbrowser` would start a text browser, which cannot run the page.
    return sys.platform != "linux" or any(map(shell.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
