"""`pending list`, `show` and `cancel`: a user's own work that outlives its turn."""

import textwrap
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Any

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.saving import Output, save_result
from bulkheads_tools.cli.terminal import AsJson, User, as_operator, as_user, errors, out, print_json
from bulkheads_tools.cli.turns import SHORT_TICKET, colour, plain

app = typer.Typer(help="A user's jobs, and their requests to approvers.", no_args_is_help=True)

Request = Callable[..., Any]
Ticket = Annotated[str, typer.Argument(help="A ticket, or enough of its beginning.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait until pending work has ended.")]
AsOperator = Annotated[
    bool, typer.Option("--operator", help="Act on that user's work as an operator.")
]

_PAGE = 1000
_POLL_SECONDS = 0.5


@app.command("list")
def list_(user: User, operator: AsOperator = False, as_json: AsJson = False) -> None:
    """List what is open, and then what has ended in the last week."""
    found = _for_operator(user) if operator else _own(user)
    if as_json:
        print_json(found)
        return
    for each in found:
        _show(each, as_json=False)
    if not found:
        out.print("Nothing is pending.")


@app.command()
def show(
    ticket: Ticket, user: User, wait: Wait = False, output: Output = None, as_json: AsJson = False
) -> None:
    """Show how it is doing, or its result."""
    ticket = pick(ticket, _own(user))["ticket"] if len(ticket) < 64 else ticket
    found = wait_for(ticket, user) if wait or output else _request(user, "GET", ticket)
    if output:
        save_result(found["result"], output)
        found["files"] = found["files"] if as_json else []  # so they are not offered again
    _show(found, as_json)


@app.command()
def cancel(
    ticket: Ticket, user: User, operator: AsOperator = False, as_json: AsJson = False
) -> None:
    """Withdraw a request from its approver, or stop a job."""
    path = f"/pending/{pick(ticket, _for_operator(user) if operator else _own(user))['ticket']}"
    _show(as_operator("DELETE", path) if operator else as_user(user, None, "DELETE", path), as_json)


def wait_for(ticket: str, user: str) -> dict[str, Any]:
    said = ""
    while (found := _request(user, "GET", ticket))["status"] == "pending":
        if found["progress"] not in ("", said):
            errors.print(plain(f"  {(said := found['progress'])}"), style="dim")
        time.sleep(_POLL_SECONDS)
    return found


def every_page(request: Request, path: str, **params: Any) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    while True:
        place = {"limit": _PAGE, "offset": len(found)}
        found += (page := request("GET", path, params=params | place))
        if len(page) < _PAGE:
            return found


def pick(ticket: str, listed: list[dict[str, Any]]) -> dict[str, Any]:
    found = [each for each in listed if ticket and each["ticket"].startswith(ticket)]
    if len(found) != 1:
        fault = "Several tickets begin" if found else "No ticket in your list begins"
        raise BulkheadsError(f"{fault} with {ticket!r}.")
    return found[0]


def show_entry(entry: dict[str, Any], heading: str, *more: str) -> None:
    when = datetime.fromtimestamp(entry["opened_at"]).astimezone()
    line = f"{entry['ticket'][:SHORT_TICKET]}  {when:%Y-%m-%d %H:%M}  {heading}"
    out.print(plain(line), style=colour(entry["status"]), soft_wrap=True)
    for text in filter(None, [entry["effect"], *more]):
        out.print(textwrap.indent(plain(text), "    "), soft_wrap=True)


def _show(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(found)
    else:
        answer = found["result"]["answer"] if found.get("result") else ""
        saving = f"bulkheads pending show {found['ticket'][:SHORT_TICKET]} --output PATH"
        names = ", ".join(each["name"] for each in found.get("files", ()))
        more = (
            found.get("progress", ""),
            answer,
            f"To save {names}: {saving} --user USER" if names else "",
        )
        show_entry(found, f"{found['expert']}: {found['status']}", *more)


def _own(user: str) -> list[dict[str, Any]]:
    """The sign-in states no role, since that would become the role of their waiting requests."""
    return every_page(partial(as_user, user, None), "/pending", data=False)


def _for_operator(user: str) -> list[dict[str, Any]]:
    return every_page(as_operator, "/pending", user=user, data=False)


def _request(user: str, method: str, ticket: str) -> dict[str, Any]:
    if not ticket.isalnum():
        raise BulkheadsError(f"{ticket!r} is not a ticket.")
    return dict(as_user(user, None, method, f"/pending/{ticket}"))
