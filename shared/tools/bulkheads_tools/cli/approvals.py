"""`approvals list`, `approve` and `reject`: other users' requests that wait for this one."""

import sys
from functools import partial
from typing import Annotated, Any

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.pending import Request, Ticket, every_page, pick, show_entry
from bulkheads_tools.cli.terminal import (
    AsJson,
    Claims,
    Role,
    User,
    as_user,
    out,
    print_json,
    read_claims,
)

app = typer.Typer(help="What waits for a user's approval.", no_args_is_help=True)

Message = Annotated[str | None, typer.Option(help="A message for the user who asked.")]


@app.command("list")
def list_(
    user: User, role: Role = "customer", claims: Claims = None, as_json: AsJson = False
) -> None:
    """List the inbox, oldest first."""
    found = every_page(_signed_in(user, role, claims), "/approvals")
    if as_json:
        print_json(found)
        return
    for each in found:
        _show(each)
    if not found:
        out.print(f"Nothing waits for {user} as {role}.")


@app.command()
def approve(
    ticket: Ticket,
    user: User,
    role: Role = "customer",
    message: Message = None,
    yes: Annotated[bool, typer.Option("--yes", help="Approve it as it stands now.")] = False,
    claims: Claims = None,
    as_json: AsJson = False,
) -> None:
    """Show a request's effect, and approve it."""
    request = _signed_in(user, role, claims)
    waiting = pick(ticket, every_page(request, "/approvals"))
    if not as_json:
        _show(waiting)
    if not yes:  # it may have changed since it was listed
        if as_json or not sys.stdin.isatty():
            raise BulkheadsError("To approve it, run this again with --yes, or at a terminal.")
        typer.confirm("Approve?", abort=True)
    _decide(waiting, request, {"type": "approve", "message": message}, as_json)


@app.command()
def reject(
    ticket: Ticket,
    user: User,
    role: Role = "customer",
    message: Message = None,
    claims: Claims = None,
    as_json: AsJson = False,
) -> None:
    """Reject a request."""
    request = _signed_in(user, role, claims)
    waiting = pick(ticket, every_page(request, "/approvals"))
    _decide(waiting, request, {"type": "reject", "message": message}, as_json)


def _signed_in(user: str, role: str, claims: list[str] | None) -> Request:
    return partial(as_user, user, role, claims=read_claims(claims))


def _decide(
    waiting: dict[str, Any], request: Request, decision: dict[str, Any], as_json: bool
) -> None:
    body = decision | {"digest": waiting["digest"]}
    now = request("POST", f"/approvals/{waiting['ticket']}", json=body)
    if as_json:
        print_json(now)
    elif now["asked_again"]:
        raise BulkheadsError("Nothing was done: the request has changed, and is asked again.")
    elif decision["type"] == "reject":
        out.print("Rejected.")
    else:
        then = {"ok": "is done", "pending": "is being carried out"}.get(now["status"])
        out.print(f"Approved, and it {then or 'ended as ' + now['status']}.")


def _show(waiting: dict[str, Any]) -> None:
    show_entry(waiting, f"{waiting['requester']} asks {waiting['expert']}")
