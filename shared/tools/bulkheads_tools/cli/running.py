"""`up`, `down` and `status`."""

import time
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.table import Table

from bulkheads_tools.cli.terminal import (
    AsJson,
    errors,
    exit_on_signals,
    local_fleet,
    out,
    print_json,
)
from bulkheads_tools.local.environment import OWN_SECRETS
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.process import Process
from bulkheads_tools.local.settings import Runtime


def up(
    services: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return once they are ready.")] = False,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65_000, help="Use the ports from this one upward. 0 takes free ones."
        ),
    ] = None,
    empty: Annotated[bool, typer.Option("--empty", help="Load no sample data.")] = False,
    runtime: Annotated[
        Runtime | None,
        typer.Option(help="dev is `langgraph dev` with SQLite; aegra has Postgres and Redis."),
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, help="How many of each, with Aegra.")] = 1,
) -> None:
    """Start the services, each in its own process."""
    fleet = local_fleet()
    for name in OWN_SECRETS:
        if fleet.shell.get(name):
            errors.print(f"{name} is not shared between services: set it in services/NAME/.env.")
    exit_on_signals()
    started = start(
        fleet, services or (), port=port, empty=empty, runtime=runtime, replicas=replicas
    )
    if not started:
        out.print("Already running.")
    elif detach:
        out.print("Stop them with `bulkheads down`.")
    else:
        try:
            out.print(f"Logs are in {fleet.home / 'logs'}. Ctrl-C stops the services.")
            _watch(started)
        finally:
            fleet.stop(None if not services else [process.name for process in started])


def start(fleet: LocalFleet, services: Sequence[str] = (), **options: Any) -> list[Process]:
    def show(process: Process) -> None:
        out.print(f"  ✓ {process.name:<16}{process.url}", style="green")

    with out.status("Starting the services…"):
        return fleet.up(services, on_ready=show, **options)


def _watch(processes: list[Process]) -> None:
    running = list(processes)
    while running:
        time.sleep(0.5)
        for process in [each for each in running if not each.handle()]:
            running.remove(process)
            errors.print(f"{process.name} has stopped. Its log is {process.log}.")


def down(
    services: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
) -> None:
    """Stop the services. Their data stays."""
    fleet = local_fleet()
    for name in set(services or ()) - set(fleet.processes()):
        fleet.check_service(name)
    stopped = fleet.stop(fleet.with_replicas(services) if services else None)
    out.print(f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running.")


def status(as_json: AsJson = False) -> None:
    """Show which services are ready."""
    rows = local_fleet().status()
    if as_json:
        print_json({"services": rows})
        return
    table = Table("service", "state", "revision", "url", "pid", box=None)
    for row in rows:
        state = "ready" if row["ready"] else "down"
        cells = (row["name"], state, row["revision"], row["url"], row["pid"])
        table.add_row(*(str(cell or "") for cell in cells), style=None if row["ready"] else "red")
    out.print(table)
