"""`unknown-writes list` and `close`."""

from datetime import datetime
from typing import Annotated
from urllib.parse import quote

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.terminal import AsJson, as_operator, out, print_json
from bulkheads_tools.cli.turns import plain

app = typer.Typer(help="Writes whose outcome is not known.", no_args_is_help=True)


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List every user's, oldest first."""
    found = as_operator("GET", "/unknown-writes")
    if as_json:
        print_json(found)
    else:
        for write in found["writes"]:
            when = datetime.fromtimestamp(write["approved_at"]).astimezone()
            out.print(plain(f"{when:%Y-%m-%d %H:%M %Z}  {write['user']}: {write['effect']}"))
            out.print(plain(f"  {write['expert']} {write['key']}"), style="dim", soft_wrap=True)
        if not found["writes"]:
            out.print("None found.")
    if found["unreachable"]:
        raise BulkheadsError(f"Could not ask {', '.join(found['unreachable'])}: there may be more.")


@app.command()
def close(
    expert: str,
    key: str,
    made: Annotated[bool, typer.Option("--made/--not-made", help="What the other system shows.")],
    as_json: AsJson = False,
) -> None:
    """Record whether a write was made. Its user is told on their next turn."""
    path = f"/unknown-writes/{quote(expert, safe='')}/{quote(key, safe='')}"
    closed = as_operator("POST", path, json={"made": made})
    if as_json:
        print_json(closed)
        return
    why = "" if closed["made"] == made else f", which {expert} knew for itself"
    verdict = "made" if closed["made"] else "not made"
    out.print(plain(f"Closed as {verdict}{why}: {closed['effect']}"))
