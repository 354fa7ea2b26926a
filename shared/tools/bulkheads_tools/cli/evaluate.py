"""`eval`."""

import asyncio
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.ledger import usage_table
from bulkheads_tools.cli.terminal import (
    AsJson,
    Role,
    User,
    errors,
    exit_on_signals,
    local_fleet,
    out,
    print_json,
)
from bulkheads_tools.cli.turns import plain
from bulkheads_tools.conversation import Conversation
from bulkheads_tools.local.fleet import LocalFleet

_PANEL = "For conversations"


def _option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=_PANEL, **more)


def evaluate(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="One case a line: requests, or conversations.")],
    user: User = "eval",
    role: Role = "customer",
    as_json: AsJson = False,
    repeats: Annotated[int, _option("Play each case this often: the k of pass^k.", min=1)] = 1,
    imports: Annotated[
        list[str] | None,
        _option("Data in place of that service's sample.", "--import", metavar="SERVICE=PATH"),
    ] = None,
    customer_model: Annotated[str | None, _option("The model that plays scenarios.")] = None,
    customer_url: Annotated[str | None, _option("Its OpenAI-compatible base URL.")] = None,
    max_turns: Annotated[int, _option("Fail a scenario that takes more turns.", min=1)] = 30,
    at_once: Annotated[int, _option("Conversations side by side.", min=1, max=100)] = 20,
    model_timeout: Annotated[
        float | None, _option("Let any model's reply take this many seconds.", min=1, max=3_600)
    ] = None,
    transcripts: Annotated[Path | None, _option("Save every transcript in this folder.")] = None,
) -> None:
    """Score the plans for single requests, or whole conversations on a throwaway fleet."""
    # Here, since building the models of the cases would slow the start of every command.
    from bulkheads_tools.checks.evaluation import plans
    from bulkheads_tools.checks.evaluation.cases import read_cases

    cases, fleet = read_cases(file, user, role), local_fleet()
    if cases.requests:
        _refuse_options_for_conversations(context, file)
        url, token = fleet.orchestrator_url(), fleet.token(user, role)
        report = asyncio.run(plans.evaluate(cases.requests, lambda: Conversation(url, token)))
        (print_json if as_json else _show_plans)(report)
        return

    # These bring in LangChain, which would double the time that every command takes to start.
    from bulkheads_tools.checks.evaluation import customer
    from bulkheads_tools.checks.evaluation.report import summarise
    from bulkheads_tools.checks.evaluation.trial import Trial

    model = None
    if customer_model:
        model = customer.customer_model(customer_model, customer_url, fleet.settings, model_timeout)
    elif any(case.scenario for case in cases.conversations.values()):
        raise BulkheadsError(f"{file} has scenarios. Name a model to play them: --customer-model.")
    if elsewhere := sorted(fleet.urls().keys() - fleet.services()):
        errors.print(f"Left out, as their code is not in this project: {', '.join(elsewhere)}.")
    trial = Trial(
        cases=cases,
        repeats=repeats,
        imports=[_read_import(each, fleet) for each in imports or []],
        customer_model=model,
        max_turns=max_turns,
        at_once=at_once,
        model_seconds=model_timeout,
        folder=transcripts,
        progress=lambda line: errors.print(plain(line), style="dim"),
    )
    exit_on_signals()
    (print_json if as_json else _show_conversations)(summarise(trial.run(fleet)))


def _refuse_options_for_conversations(context: typer.Context, file: Path) -> None:
    for option in context.command.params:
        is_given = context.params[str(option.name)] not in (option.default, (), [])
        if is_given and getattr(option, "rich_help_panel", None) == _PANEL:
            raise BulkheadsError(f"{option.opts[0]} is for conversations, and {file} has none.")


def _read_import(given: str, fleet: LocalFleet) -> tuple[str, Path]:
    service, _, path = given.partition("=")
    if not path:
        raise BulkheadsError(f"Write --import as SERVICE=PATH, not {given!r}.")
    fleet.check_service(service)
    return service, Path(path).expanduser()


def _show_plans(report: dict[str, Any]) -> None:
    for miss in report["wrong"]:
        wanted, got = (
            ", ".join(chain(*miss[side].values())) or "none" for side in ("wanted", "got")
        )
        out.print(plain(f"✗ {miss['request']}\n    wanted {wanted}; got {miss['error'] or got}"))
    score = f"{report['right']} of {report['cases']} plans right ({report['accuracy']:.0%})"
    out.print(f"{score}, by the {report['planner']} planner.\n", style="bold")
    out.print(usage_table("", {"cost": report["cost"] | {"turns": report["cases"]}}))


def _show_conversations(report: dict[str, Any]) -> None:
    for each in report["conversations"]:
        if each["transcript"]:
            out.print(plain(each["transcript"]), soft_wrap=True)
    score = f"{report['passed']} of {len(report['conversations'])} conversations passed."
    scores = {1: report["pass_1"], report["repeats"]: report["pass_k"]}
    out.print(
        score, ", ".join(f"pass^{k} {share:.0%}" for k, share in scores.items()), style="bold"
    )
    mean, cost = report["per_conversation"], report["cost"]
    about = "about " if cost["estimated"] else ""
    out.print(
        f"On average: {mean['model_calls']:.1f} model calls, {about}{mean['input_tokens']:,.0f} "
        f"tokens in, {mean['output_tokens']:,.0f} out; {mean['characters_shown']:,.0f} characters "
        "shown.",
        soft_wrap=True,
    )
    money = "" if cost["money"] is None else f" Money: {about}{cost['money']:.4f}."
    out.print(f"Repeated lookups: {report['repeated_lookups']}.{money}")
