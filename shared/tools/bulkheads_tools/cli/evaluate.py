"""`eval`."""

import asyncio
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.checks import evaluation
from bulkheads_tools.cli.ledger import usage_table
from bulkheads_tools.cli.terminal import AsJson, Role, User, local_fleet, out, print_json
from bulkheads_tools.cli.turns import plain
from bulkheads_tools.conversation import Conversation


def evaluate(
    file: Annotated[Path, typer.Argument(help='Lines of {"request": "...", "experts": ["..."]}.')],
    user: User = "eval",
    role: Role = "customer",
    as_json: AsJson = False,
) -> None:
    """Run labelled requests through the running fleet, and report plan accuracy and cost."""
    cases, fleet = evaluation.read_cases(file), local_fleet()
    url, token = fleet.urls()[ORCHESTRATOR], fleet.token(user, role)
    report = asyncio.run(evaluation.evaluate(cases, lambda: Conversation(url, token)))
    if as_json:
        print_json(report)
        return
    for miss in report["wrong"]:
        wanted, got = (
            ", ".join(chain(*miss[side].values())) or "none" for side in ("wanted", "got")
        )
        out.print(plain(f"✗ {miss['request']}\n    wanted {wanted}; got {miss['error'] or got}"))
    score = f"{report['right']} of {report['cases']} plans right ({report['accuracy']:.0%})"
    out.print(f"{score}, by the {report['planner']} planner.\n", style="bold")
    out.print(usage_table("", {"cost": report["cost"] | {"turns": report["cases"]}}))
