"""`rollout start`, `status`, `accept`, `examples`, `promote`, `finish` and `abort`."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from bulkheads.admin.rollouts.stages import check_address
from bulkheads.errors import BulkheadsError
from bulkheads.manifest import RolloutPlan, load_manifests
from bulkheads_tools.cli import times
from bulkheads_tools.cli.rollout_card import Rollout, show, show_example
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


@app.command()
def start(
    expert: Annotated[str, typer.Argument(help="The expert's name.")],
    url: Annotated[str | None, typer.Option(help="Where the candidate is deployed.")] = None,
    path: Annotated[
        Path | None, typer.Option(help="The candidate's folder, to start it on this machine.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option("--eval", help="Refuse it if it does worse on these cases.")
    ] = None,
    auto: Annotated[bool, typer.Option("--auto", help="Move on at each pass, unasked.")] = False,
    after: Annotated[
        str | None, typer.Option(help="With --auto, the least time at each stage, such as 10m.")
    ] = None,
    keep_examples: Annotated[
        str | None, typer.Option(help="Keep a few answers that differ for so long, such as 1h.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a candidate, and begin its first stage."""
    if (url is None) == (path is None):
        raise BulkheadsError("Give either --url or --path.")
    if after and not auto:
        raise BulkheadsError("--after is for a rollout that moves on by itself. Add --auto.")
    try:
        url = url if path else check_address(str(url))
    except ValueError as error:
        raise BulkheadsError(f"{error}.") from None
    fleet = local_fleet()
    plan = _plan(expert, stage_seconds=after, example_seconds=keep_examples)
    body: dict[str, Any] = {"auto": auto, "plan": plan}
    if cases:
        # Here, since building the models of the cases would slow the start of every command.
        from bulkheads_tools.checks.evaluation.for_candidate import read_for_candidate

        body["cases"] = [each.model_dump() for each in read_for_candidate(cases, expert)]
    with ExitStack() as unless_accepted:
        if path:
            if any(each["state"] == "running" for each in _rollouts(expert)):
                raise BulkheadsError(f"A rollout of {expert} is running. Finish or abort it first.")
            exit_on_signals()
            unless_accepted.callback(stop_candidate, fleet, expert)
            with errors.status("Starting the candidate…"):
                url = start_candidate(fleet, expert, path)
        with errors.status("Checking the candidate…"):
            rollout = _post(expert, "", json=body | {"url": url})
        unless_accepted.pop_all()
    if rollout["revision"] == rollout["stable_revision"]:
        errors.print("Both have the same revision, so `finish` cannot tell them apart.")
    show(rollout, as_json)


def _plan(expert: str, **lengths: str | None) -> dict[str, Any] | None:
    """The manifest's is sent along, so that a change to it needs no restart of the orchestrator."""
    manifest = load_manifests(local_fleet().settings).get(expert)
    given = {key: times.seconds(text) for key, text in lengths.items() if text}
    if given.get("example_seconds", 0) > 24 * 3600:
        raise BulkheadsError("Examples hold users' data, and are kept for 24h at most.")
    if not (manifest or given):
        return None
    return (manifest.rollout if manifest else RolloutPlan()).model_dump() | given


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
        show(rollout, as_json)
    if not rollouts:
        out.print("No rollouts. Begin one with `bulkheads rollout start`.")


@app.command()
def accept(
    expert: Name = None,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", help="As `status` names it. By default, all that wait now."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say that the differences between the two revisions' answers are meant."""
    rollout = _latest(expert)
    if not (kinds := kinds or rollout["evidence"]["unaccepted"]):
        raise BulkheadsError(f"No difference waits in the rollout of {rollout['expert']}.")
    meant = {"id": rollout["id"]}
    show(_post(rollout["expert"], "/accept", params=meant, json={"kinds": kinds}), as_json)


@app.command()
def examples(expert: Name = None, as_json: AsJson = False) -> None:
    """Show the answers that differed, if the rollout keeps any."""
    found = as_operator("GET", f"/rollouts/{_latest(expert)['expert']}/examples")
    if as_json:
        print_json({"examples": found})
        return
    for example in found:
        show_example(example)
    if not found:
        out.print("No examples yet. They are kept only with `rollout start --keep-examples 1h`.")


@app.command()
def promote(
    expert: Name = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the stage's verdict.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go on at once, and accept the differences so far.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Go one stage on, if this one has passed."""
    rollout = _latest(expert)
    expert, meant = rollout["expert"], {key: rollout[key] for key in ("id", "stage")}
    with errors.status("Waiting for the verdict…"):
        while wait and _is_undecided(rollout) and meant.items() <= rollout.items():
            time.sleep(1)
            rollout = _latest(expert)
    show(_post(rollout["expert"], "/promote", params=meant | {"force": force}), as_json)


@app.command()
def finish(expert: Name = None, as_json: AsJson = False) -> None:
    """End a rollout at 100%, once the candidate's code is at the manifest's URL."""
    _end(expert, "/finish", as_json)


@app.command()
def abort(expert: Name = None, as_json: AsJson = False) -> None:
    """Send everyone back to the stable revision."""
    _end(expert, "/abort", as_json)


def _end(expert: str | None, action: str, as_json: bool) -> None:
    """A candidate on this machine is stopped however its rollout ended, and whoever ended it."""
    expert = expert or _latest(None)["expert"]
    try:
        rollout = _post(expert, action)
    except BulkheadsError:
        if any(each["state"] != "running" for each in _rollouts(expert)):
            stop_candidate(local_fleet(), expert)
        raise
    stop_candidate(local_fleet(), expert)
    show(rollout, as_json)
    if rollout["warning"]:
        raise typer.Exit(1)


def _post(expert: str, action: str, **options: Any) -> Rollout:
    return dict(as_operator("POST", f"/rollouts/{quote(expert, safe='')}{action}", **options))


def _rollouts(expert: str | None) -> list[Rollout]:
    return [each for each in as_operator("GET", "/rollouts") if expert in (None, each["expert"])]


def _latest(expert: str | None) -> Rollout:
    every = _rollouts(None)
    own = [each for each in every if expert in (None, each["expert"])]
    if len(found := [each for each in own if each["state"] == "running"] or own) != 1:
        names = ", ".join(each["expert"] for each in found or every) or "none"
        why = f"{expert} has no rollout." if expert else "Name the expert."
        raise BulkheadsError(f"{why} Rollouts: {names}.")
    return found[0]


def _is_undecided(rollout: Rollout) -> bool:
    evidence = rollout["evidence"]
    is_waiting = evidence["verdict"]["outcome"] == "wait" and not evidence["unaccepted"]
    return bool(is_waiting and rollout["state"] == "running" and rollout["stage"] != 100)
