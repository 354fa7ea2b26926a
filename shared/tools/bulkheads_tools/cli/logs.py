"""`logs`."""

import re
import time
from typing import Annotated

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.terminal import local_fleet
from bulkheads_tools.cli.turns import plain
from bulkheads_tools.local.logs import Entry, Logs, log_files


def logs(
    services: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    trace: Annotated[
        str, typer.Option(help="Only this turn: its id, or the beginning of that.")
    ] = "",
    follow: Annotated[
        bool | None,
        typer.Option(help="Go on until Ctrl-C. It is the default, unless --trace is given."),
    ] = None,
    last: Annotated[
        int, typer.Option(min=0, help="Begin with so many entries, unless --trace is given.")
    ] = 20,
) -> None:
    """Follow the logs of the services on this machine, or show one turn across them."""
    fleet = local_fleet()
    for name in services or ():
        fleet.check_service(name)
    services = services or fleet.services()
    if not re.fullmatch("[0-9a-f]{0,32}", trace):
        raise BulkheadsError(f"{trace!r} is not a turn's id. `bulkheads turns` lists them.")
    if not log_files(fleet.home, services):
        raise BulkheadsError(f"{fleet.home} holds no such log. `bulkheads up` writes them.")
    follow = not trace if follow is None else follow
    reader, width = Logs(fleet.home, services, only_end=not trace), max(map(len, services))
    entries = reader.read(trace)
    if trace and not (entries or follow):
        raise BulkheadsError(f"No log on this machine has trace={trace}. See `bulkheads turns`.")
    _show(entries if trace else entries[max(0, len(entries) - last) :], width)
    while follow:
        time.sleep(0.2)
        _show(reader.read(trace), width)


def _show(entries: list[Entry], width: int) -> None:
    for entry in entries:
        for line in plain(entry.text).splitlines():
            print(f"{entry.process:<{width}} | {line}", flush=True)
