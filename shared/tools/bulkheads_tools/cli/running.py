"""`up`, `down`, `status` and `dev`."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from rich.table import Table

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli.terminal import (
    AsJson,
    as_operator,
    errors,
    exit_on_signals,
    local_fleet,
    out,
    print_json,
)
from bulkheads_tools.cli.turns import plain
from bulkheads_tools.local import dev_server
from bulkheads_tools.local.environment import OWN_SECRETS
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.layout import check_port
from bulkheads_tools.local.logs import service_of
from bulkheads_tools.local.process import Process
from bulkheads_tools.local.reloading import Edits
from bulkheads_tools.local.settings import Runtime

_ASK_SECONDS = 10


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
    reload: Annotated[
        bool, typer.Option("--reload", help="Restart a service when its code changes.")
    ] = False,
) -> None:
    """Start the services, each in its own process."""
    if reload and detach:
        raise BulkheadsError("--reload watches for as long as this command runs. Drop --detach.")
    fleet = local_fleet()
    for name in OWN_SECRETS:
        if fleet.shell.get(name):
            errors.print(f"{name} is not shared between services: set it in services/NAME/.env.")
    edits = _edits(fleet, services or ()) if reload else None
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
            out.print("`bulkheads logs` follows their logs. Ctrl-C stops the services.")
            if edits:
                _reload(fleet, edits, started, empty)
            else:
                _watch(started)
        finally:
            fleet.stop(None if not services else [process.name for process in started])


def start(fleet: LocalFleet, services: Sequence[str] = (), **options: Any) -> list[Process]:
    with out.status("Starting the services…"):
        return fleet.up(services, on_ready=_show_ready, **options)


def _show_ready(process: Process) -> None:
    out.print(f"  ✓ {process.name:<16}{process.url}", style="green")


def _watch(processes: list[Process]) -> None:
    while processes:
        time.sleep(0.5)
        processes = _still_running(processes)


def _still_running(processes: list[Process]) -> list[Process]:
    """It tells of each that has stopped."""
    stopped = [process for process in processes if not process.handle()]
    for process in stopped:
        errors.print(f"{process.name} has stopped. Its log is {process.log}.")
    return [process for process in processes if process not in stopped]


def _edits(fleet: LocalFleet, services: Sequence[str]) -> Edits:
    for name in services:
        fleet.check_service(name)
    services = services or fleet.services()
    running = [name for name, process in fleet.processes().items() if process.handle()]
    if taken := [name for name in services if name in running]:
        raise BulkheadsError(
            f"--reload restarts only what it has started. Run `bulkheads down {' '.join(taken)}`."
        )
    return Edits(fleet, services)


def _reload(fleet: LocalFleet, edits: Edits, running: list[Process], empty: bool) -> None:
    """It goes on while a service is broken, and ends when `bulkheads down` has stopped them all."""
    ours = {process.name for process in running}
    for changed in edits.watch():
        running = _still_running(running)
        if not (ours := ours & fleet.processes().keys()):
            return
        if isinstance(changed, BulkheadsError):
            errors.print(f"Nothing was restarted. {changed}", style="red")
        elif names := sorted(name for name in ours if service_of(name) in changed):
            out.print(f"Restarting {', '.join(names)}…")
            running = [process for process in running if process.name not in names]
            for outcome in fleet.restart(names, empty=empty):
                if isinstance(outcome, Process):
                    running.append(outcome)
                    _show_ready(outcome)
                else:
                    errors.print(f"{outcome}\nIt starts again at your next edit.", style="red")


def dev(
    service: Annotated[str, typer.Argument()] = ORCHESTRATOR,
    port: Annotated[
        int | None, typer.Option(min=1, max=65_535, help="By default, its manifest's.")
    ] = None,
) -> None:
    """Run one service under plain `langgraph dev`, with Studio."""
    shell = dict(os.environ)  # before the project's `.env` is added, which is not all for it
    fleet = local_fleet()
    fleet.check_service(service)
    fleet.settings.runtime = "dev"
    url = f"http://127.0.0.1:{port}" if port else fleet.urls()[service]
    check_port(service, url)
    env = fleet.environment(service)
    del env["BULKHEADS_MANIFESTS"]  # it reads their files, and so sees an edit when it reloads
    env["BULKHEADS_STUDIO"] = str(fleet.settings.studio)
    command = dev_server.plain_command(urlsplit(url).port or 80)
    os.chdir(fleet.folder(service))
    os.execve(command[0], command, shell | env)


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
    """Show which services are ready, and how the orchestrator and its model fare."""
    rows, own = local_fleet().status(), None
    if any(row["ready"] and service_of(row["name"]) == ORCHESTRATOR for row in rows):
        with suppress(BulkheadsError):  # who may not ask as an operator still sees the rest
            own = as_operator("GET", "/fleet/orchestrator", timeout=_ASK_SECONDS)
    if as_json:
        print_json({"services": rows, "orchestrator": own})
        return
    table = Table("service", "state", "revision", "url", "pid", box=None)
    for row in rows:
        state = "ready" if row["ready"] else "down"
        cells = (row["name"], state, row["revision"], row["url"], row["pid"])
        table.add_row(*(str(cell or "") for cell in cells), style=None if row["ready"] else "red")
    out.print(table)
    if own and own["health"] != "up":
        _show_health("The orchestrator", own)
    if own and own["model"]:
        _show_health(f"The orchestrator's model, {own['model']['name']},", own["model"])


def _show_health(subject: str, part: dict[str, Any]) -> None:
    line = f"{subject} is {part['health']}."
    if is_unwell := part["health"] in ("failing", "unsteady"):
        last = part["last_failure"]
        line += f" It has lately failed {part['failures']} of {part['calls']} times,"
        line += f" last with {last['error'] or last['code']}."
        line += f" See `bulkheads turns {last['trace'][:8]}`."
    out.print(plain(line), style="red" if is_unwell else None, soft_wrap=True)
