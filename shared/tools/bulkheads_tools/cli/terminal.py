"""What all commands share: the consoles, common options, and the workspace that they are in."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import aclosing
from typing import Annotated, Any

import typer
from rich.console import Console

from bulkheads.errors import BulkheadsError
from bulkheads_tools.conversation import Conversation
from bulkheads_tools.local.environment import load_dotenv
from bulkheads_tools.local.fleet import LocalFleet
from bulkheads_tools.local.settings import CommandSettings
from bulkheads_tools.scaffold.builds import is_template

# Markup is off, so that brackets in a user's or an expert's text stay text.
out = Console(markup=False, highlight=False, emoji=False)
errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
User = Annotated[str, typer.Option(help="The user's id.")]
Role = Annotated[str, typer.Option(help="A role from the manifests, or operator.")]
Claims = Annotated[
    list[str] | None, typer.Option("--claim", help="NAME=VALUE, for the development token.")
]


def read_claims(given: list[str] | None) -> dict[str, str]:
    if wrong := [each for each in given or () if "=" not in each[1:]]:
        raise BulkheadsError(f"Write --claim NAME=VALUE, not {wrong[0]!r}.")
    return dict(each.split("=", 1) for each in given or ())


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def local_fleet() -> LocalFleet:
    root = CommandSettings.read().root
    if any(root.glob("shared/bulkheads/*.py")) and not is_template(root):
        raise BulkheadsError(
            f"{root} holds its own copy of the library, as Bulkheads 0.1.0 wrote it. Install "
            "0.2.0 (commit d423e49) and run its `bulkheads update`, and then this version's."
        )
    load_dotenv(root)
    return LocalFleet(CommandSettings.read(), os.environ)


def as_operator(method: str, path: str, **options: Any) -> Any:
    """Call one of the orchestrator's routes with an operator's token."""
    return as_user("operator", "operator", method, path, **options)


def as_user(
    user: str,
    role: str | None,
    method: str,
    path: str,
    claims: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    fleet = local_fleet()

    async def request() -> Any:
        token = fleet.token(user, role, claims)
        async with aclosing(Conversation(fleet.orchestrator_url(), token)) as orchestrator:
            return await orchestrator.request(method, path, **options)

    return asyncio.run(request())


def exit_on_signals() -> None:
    """Make a kill or a closed terminal run `finally` blocks, as Ctrl-C does."""

    def leave(number: int, _: object) -> None:
        for each in endings:  # a second Ctrl-C must not cut the clean-up short
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for each in endings:
        signal.signal(each, leave)
