"""`rollout start`, `status`, `promote`, `finish` and `abort`."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.table import Table

from bulkheads.admin.rollouts.stages import stage_name
from bulkheads.errors import BulkheadsError
from bulkheads.manifest import load_manifests
from bulkheads_tools.cli.terminal import (
    AsJson,
    as_operator,
    errors,
    exit_on_signals,
    local_fleet,
    out,
    print_json,
)
from bulkheads_tools.local.candidate import start_candidate, stop_candidate

app = typer.Typer(
    help="Move one expert's users to a new revision, in stages.", no_args_is_help=True
)

Name = Annotated[str | None, typer.Argument(help="By default, the only one being rolled out.")]
Rollout = dict[str, Any]


@app.command()
def start(
    expert: Annotated[str, typer.Argument(help="The expert's name.")],
    url: Annotated[str | None, typer.Option(help="Where the candidate is deployed.")] = None,
    path: Annotated[
        Path | None, typer.Option(help="The candidate's folder, to start it on this machine.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a candidate, and begin its first stage."""
    if (url is None) == (path is None):
        raise BulkheadsError("Give either --url or --path.")
    fleet = local_fleet()
    manifest = load_manifests(fleet.settings).get(expert)
    # Sent along, so that a change to the stages needs no restart of the orchestrator.
    plan = manifest.rollout.model_dump() if manifest else None
    with ExitStack() as unless_accepted:
        if path:
            if any(each["state"] == "running" for each in _rollouts(expert)):
                raise BulkheadsError(f"A rollout of {expert} is running. Finish or abort it first.")
            exit_on_signals()
            unless_accepted.callback(stop_candidate, fleet, expert)
            with errors.status("Starting the candidate…"):
                url = start_candidate(fleet, expert, path)
        rollout = _post(expert, "", json={"url": url, "plan": plan})
        unless_accepted.pop_all()
    if rollout["revision"] == rollout["stable_revision"]:
        errors.print("Both have the same revision, so `finish` cannot tell them apart.")
    _show(rollout, as_json)


@app.command()
def status(
    expert: Annotated[str | None, typer.Argument(help="By default, all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each expert's latest rollout."""
    rollouts = _rollouts(expert)
    if as_json:
        print_json({"rollouts": rollouts})
        return
    for rollout in rollouts:
        _show(rollout, as_json)
    if not rollouts:
        out.print("No rollouts. Begin one with `bulkheads rollout start`.")


@app.command()
def promote(
    expert: Name = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the stage's verdict.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go on without enough samples. It is recorded.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Go one stage on, if this one has passed."""
    expert = expert or _only()
    with errors.status("Waiting for the verdict…"):
        while wait and any(map(_undecided, _rollouts(expert))):
            time.sleep(1)
    _show(_post(expert, "/promote", params={"force": force}), as_json)


@app.command()
def finish(expert: Name = None, as_json: AsJson = False) -> None:
    """End a rollout at 100%, once the candidate's code is at the manifest's URL."""
    _end(expert or _only(), "/finish", as_json)


@app.command()
def abort(expert: Name = None, as_json: AsJson = False) -> None:
    """Send everyone back to the stable revision."""
    _end(expert or _only(), "/abort", as_json)


def _end(expert: str, action: str, as_json: bool) -> None:
    rollout = _post(expert, action)
    stop_candidate(local_fleet(), expert)
    _show(rollout, as_json)


def _post(expert: str, action: str, **options: Any) -> Rollout:
    return dict(as_operator("POST", f"/rollouts/{quote(expert, safe='')}{action}", **options))


def _rollouts(expert: str | None) -> list[Rollout]:
    return [each for each in as_operator("GET", "/rollouts") if expert in (None, each["expert"])]


def _only() -> str:
    every = _rollouts(None)
    names = [each["expert"] for each in [r for r in every if r["state"] == "running"] or every]
    if len(names) != 1:
        raise BulkheadsError(f"Name the expert. Rollouts: {', '.join(names) or 'none'}.")
    return str(names[0])


def _undecided(rollout: Rollout) -> bool:
    waiting = rollout["evidence"]["verdict"]["outcome"] == "wait"
    return bool(waiting and rollout["state"] == "running" and rollout["stage"] != 100)


def _show(rollout: Rollout, as_json: bool) -> None:
    if as_json:
        print_json(rollout)
        return
    expert, state, evidence = rollout["expert"], rollout["state"], rollout["evidence"]
    stages = [
        f"[{stage_name(stage)}]" if stage == rollout["stage"] else stage_name(stage)
        for stage in rollout["plan"]["stages"]
    ]
    out.print(f"{expert}: {state.replace('_', ' ')}   {' → '.join(stages)}", style="bold")
    table = Table("", "revision", "calls", "errors", "typical ms", box=None)
    for side, revision in (("stable", "stable_revision"), ("candidate", "revision")):
        figures = (evidence[side][name] for name in ("calls", "errors", "typical_ms"))
        table.add_row(side, rollout[revision], *("" if n is None else str(n) for n in figures))
    out.print(table)
    for difference, count in evidence["differences"].items():
        out.print(f"  differed {count} × in {difference}")
    if rollout["reason"]:
        out.print(rollout["reason"], style="red")
    if state == "running":
        out.print("{outcome}: {reason}".format(**evidence["verdict"]))
        if rollout["stage"] == 100:
            then = f"deploy {rollout['revision']} at the manifest's URL, then `bulkheads rollout"
            out.print(f"Next: {then} finish {expert}`.")
        else:
            out.print(f"Next: `bulkheads rollout promote {expert}`, once it passes.")
