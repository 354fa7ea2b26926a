"""Showing a rollout."""

from collections.abc import Iterator
from typing import Any

from rich.table import Table

from bulkheads.admin.rollouts.stages import stage_name
from bulkheads.admin.trial.cases import who_ran
from bulkheads_tools.cli import times
from bulkheads_tools.cli.terminal import out, print_json
from bulkheads_tools.cli.turns import plain

Rollout = dict[str, Any]

_ALWAYS = ("calls", "users", "errors", "typical_ms")
_IF_ANY = ("slow", "refusals", "questions", "empty", "rejected", "abandoned", "tokens")


def show(rollout: Rollout, as_json: bool) -> None:
    if as_json:
        print_json(rollout)
        return
    stages = [
        f"[{stage_name(stage)}]" if stage == rollout["stage"] else stage_name(stage)
        for stage in rollout["plan"]["stages"]
    ]
    state = rollout["state"].replace("_", " ")
    out.print(f"{rollout['expert']}: {state}   {' → '.join(stages)}", style="bold")
    out.print(_figures(rollout))
    for line in _findings(rollout):
        out.print(plain(f"  {line}"), soft_wrap=True)
    for fault in filter(None, [rollout["reason"], rollout["warning"]]):
        out.print(plain(fault), style="red")
    if state == "running":
        out.print(
            plain("{outcome}: {reason}".format(**rollout["evidence"]["verdict"])), soft_wrap=True
        )
        out.print(plain(f"Next: {_next_step(rollout)}"), soft_wrap=True)


def _figures(rollout: Rollout) -> Table:
    stable, candidate = (rollout["evidence"][side] for side in ("stable", "candidate"))
    names = [*_ALWAYS, *(name for name in _IF_ANY if stable[name] or candidate[name])]
    table = Table("", "revision", *(name.replace("_", " ") for name in names), box=None)
    for side, revision in (("stable", "stable_revision"), ("candidate", "revision")):
        own = rollout["evidence"][side]
        if own["estimated"]:
            own = own | {"tokens": f"about {own['tokens']}"}
        cells = ("" if own[name] is None else str(own[name]) for name in names)
        table.add_row(side, plain(rollout[revision]), *cells)
    return table


def _findings(rollout: Rollout) -> Iterator[str]:
    evidence, accepted = rollout["evidence"], rollout["accepted"]
    if trial := rollout["trial"]:
        yield "cases: it passed {candidate} of {cases}, and stable {stable}".format(**trial)
        if throwaway := trial["as_throwaway"]:
            yield who_ran(throwaway)
    for kind, count in evidence["differences"].items():
        by = f" (accepted by {accepted[kind]})" if kind in accepted else ""
        yield f"differed {count} × in {kind}{by}"
        yield from _diff(evidence["diffs"][kind]) if kind in evidence["diffs"] else ()
    is_moving = rollout["state"] == "running" and rollout["stage"] != "shadow"
    for what, names in {
        "never compared" + (", so still on stable" if is_moving else ""): evidence["uncompared"],
        "back on stable while a difference waits": is_moving and evidence["held_back"],
        "cannot be compared": rollout["not_comparable"],
    }.items():
        if names:
            yield f"{what}: {', '.join(names)}"
    if noise := evidence["noise"]:
        yield f"noise, as stable differs from itself too: {'; '.join(noise)}"
    if judge := evidence["judge"]:
        yield (
            "the judge read {read} of {pairs} pairs: lost {lost}, won {won} "
            "({model_calls} model calls, {about}{tokens:,} tokens)"
        ).format(**judge, about="about " if judge["estimated"] else "")
    for thumbs in rollout["feedback"]:
        yield "users' thumbs on {revision}: {up} up, {down} down".format(**thumbs)


def _diff(diff: dict[str, Any]) -> Iterator[str]:
    for change in diff["changes"]:
        for sign, side in (("-", "old"), ("+", "new")):
            yield f"  {sign} " + (change["before"] + change[side] + change["after"]).strip()
    if diff["hidden"]:
        yield f"  changes that too few users have met to be shown: {diff['hidden']}"


def _next_step(rollout: Rollout) -> str:
    expert, step = rollout["expert"], rollout["next_step"]
    finish = f"`bulkheads rollout finish {expert}`."
    if step == "accept":
        return f"`bulkheads rollout accept {expert}` if those differences are meant, or `abort`."
    if step == "deploy":
        return f"deploy {rollout['revision']} at the manifest's URL, then {finish}"
    if rollout["stage"] == 100:
        return finish if step == "finish" else f"wait, or `bulkheads rollout abort {expert}`."
    if due_at := rollout["moves_on_at"]:
        return f"it moves on by itself once it passes, from {times.shown(due_at)}."
    return f"`bulkheads rollout promote {expert}`, once it passes."


def show_example(example: dict[str, Any]) -> None:
    out.print(plain(example["kind"]), style="bold")
    out.print(plain(f"  task: {example['task']}"))
    for side in ("stable", "candidate"):
        result = example[side]
        out.print(plain(f"  {side} ({result['status']}): {result['answer']}"), soft_wrap=True)
        if result["data"] and ": data" in example["kind"]:
            out.print(plain(f"    {result['data']}"), style="dim")
