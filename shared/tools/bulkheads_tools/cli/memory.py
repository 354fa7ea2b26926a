"""`memory show`, `forget` and `set`."""

import json
from typing import Annotated, Any

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.terminal import AsJson, User, as_operator, out, print_json

app = typer.Typer(help="What the services remember of a user.", no_args_is_help=True)

Fact = Annotated[str | None, typer.Option(help="An empty value removes it.")]


@app.command()
def show(user: User, as_json: AsJson = False) -> None:
    """Show each service's memory of a user."""
    found = as_operator("GET", "/memory", params={"user": user})
    if as_json:
        print_json(found)
    else:
        for service, memory in found["memory"].items():
            out.print(f"{service}: {_in_words(memory)}")
    _require_all(found, "its memory is not shown")


@app.command()
def forget(user: User, as_json: AsJson = False) -> None:
    """Erase each service's memory of a user. Business records and threads stay."""
    done = as_operator("DELETE", "/memory", params={"user": user})
    if as_json:
        print_json(done)
    else:
        out.print(f"Forgotten by {', '.join(done['forgotten'])}.")
    _require_all(done, "it may still remember. Run this again when it is back")


@app.command("set")
def set_facts(
    user: User,
    tier: Fact = None,
    language: Fact = None,
    preferences: Fact = None,
    fact: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE, for a fact of your own.")
    ] = None,
) -> None:
    """Set a user's facts, as an operator."""
    facts = {"tier": tier, "language": language, "preferences": preferences}
    for each in fact or []:
        name, equals, facts[name] = each.partition("=")
        if not equals:
            raise BulkheadsError(f"Write --fact NAME=VALUE, not {each!r}.")
    out.print(_in_words(as_operator("PATCH", "/facts", params={"user": user}, json=facts)))


def _in_words(memory: Any) -> str:
    return json.dumps(memory, ensure_ascii=False) if memory else "nothing"


def _require_all(reply: dict[str, Any], so: str) -> None:
    if reply["unreachable"]:
        raise BulkheadsError(f"Could not reach {', '.join(reply['unreachable'])}, so {so}.")
