"""`turns`, `trace` and `cost`."""

import asyncio
import time
from contextlib import aclosing
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from bulkheads.errors import BulkheadsError
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli import times
from bulkheads_tools.cli.prompts import check_recorded, show_prompts, with_prompts
from bulkheads_tools.cli.talking import thread_id
from bulkheads_tools.cli.terminal import AsJson, as_operator, local_fleet, out, print_json
from bulkheads_tools.cli.turns import colour, plain
from bulkheads_tools.cli.waterfall import cause_in_words, draw
from bulkheads_tools.conversation import Conversation

_SHORT_ID = 8


def _only(help: str) -> Any:
    return typer.Option(help=help, show_default=False)


def turns(
    id: Annotated[
        str, typer.Argument(help="A trace's id, or its beginning; or a conversation's id.")
    ] = "",
    user: Annotated[str, _only("The user's exact id.")] = "",
    name: Annotated[str, _only("Words that the user's id holds, in any letter case.")] = "",
    since: Annotated[str, _only("Such as 2h, 14:00 or 2030-03-04 14:00.")] = "",
    until: Annotated[str, _only("In the same forms. Its whole minute is included.")] = "",
    expert: Annotated[str, _only("One that took part.")] = "",
    revision: Annotated[str, _only("One that answered, or its beginning.")] = "",
    status: Annotated[str, _only("Such as ok or refused. `failed` finds every fault.")] = "",
    feedback: Annotated[str, _only("The user's thumb: up or down.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The latest so many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Find turns in the ledger. It holds no message or payload."""
    search: dict[str, Any] = {"id": id, "user": user, "name": name, "limit": limit}
    search |= {"expert": expert, "revision": revision, "status": status, "feedback": feedback}
    search |= {"since": since and times.moment(since), "until": until and times.end(until)}
    found = _search(**search)
    if id and len(found) == 1 and not as_json:
        draw(found[0])
        return
    total, turned_away = _get("/summary", search)["total"], _get("/turned-away", search)
    if as_json:
        print_json({"turns": found, "total": total, "turned_away": turned_away})
        return
    if found:
        out.print(_listed(found))
        out.print(usage_table("", {"all that match": total}))
        _show_thumbs(search["since"] or 0, expert)
        out.print("Open one with `bulkheads turns ID`.", style="dim")
    else:
        out.print("No turn matches.")
        if expert and expert not in (known := _get("/experts", {})):
            out.print(plain(f"There is no expert {expert!r}. There are: {', '.join(known)}."))
    for each in turned_away:
        who, when = each["user"] or "unknown users", times.shown(each["last_minute"])[:-3]
        what = f"Turned away {each['requests']:,}× for {who}, last at {when}"
        out.print(plain(f"{what}: {cause_in_words(each)}"), style="yellow", soft_wrap=True)


def _get(path: str, search: dict[str, Any]) -> Any:
    return as_operator("GET", f"/ledger{path}", params={k: v for k, v in search.items() if v})


def _search(**search: Any) -> list[dict[str, Any]]:
    return list(_get("", search))


def _listed(found: list[dict[str, Any]]) -> Table:
    table = Table("id", "time", "user", "experts", "status", "thumb", box=None, pad_edge=False)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    table.columns[2].overflow = table.columns[4].overflow = "fold"
    for turn in found:
        traced, status = turn["trace"], turn["status"] or ""
        experts = dict.fromkeys(s["expert"] for s in traced["spans"] if s["expert"] != ORCHESTRATOR)
        codes = dict.fromkeys(cause["code"] for cause in turn.get("causes", []))
        table.add_row(
            plain(traced["id"][:_SHORT_ID]),
            times.shown(traced["started_at"]),
            plain(turn["user"]),
            plain(", ".join(experts)),
            Text("\n".join([status.replace("_", " "), *codes]), colour(status)),
            turn["feedback"] or "",
        )
    return table


def _show_thumbs(since: float, expert: str) -> None:
    counts = as_operator("GET", "/ledger/feedback", params={"since": since})
    for each in (each for each in counts if expert in ("", each["expert"])):
        who = "@".join(filter(None, [each["expert"], each["revision"]]))
        out.print(plain(f"All users' thumbs on {who}: {each['up']} up, {each['down']} down"))


def trace(
    thread: Annotated[str | None, typer.Argument(help="By default, the latest turn.")] = None,
    user: Annotated[
        str | None,
        typer.Option(help="This user's latest turn; or THREAD as its owner, with each task."),
    ] = None,
    prompts: Annotated[
        bool,
        typer.Option("--prompts", help="In development, what each model was sent and answered."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Draw who worked on each turn, and when."""
    if prompts:
        check_recorded(local_fleet())
    if thread and user:
        found = asyncio.run(_own_turns(user, thread_id(user, thread)))
    else:
        found = _search(thread=thread, user=user, limit=1000 if thread else 1)
    if prompts:
        found = with_prompts(local_fleet(), found)
    if as_json:
        print_json({"turns": found})
    elif not found and user:
        raise BulkheadsError(f"No turn of {user} is on record. See `bulkheads turns --name`.")
    elif not found:
        raise BulkheadsError("No turn is on record. For a thread given by name, add --user.")
    else:
        for turn in found:
            draw(turn)
            if prompts:
                show_prompts(turn)


async def _own_turns(user: str, thread: str) -> list[dict[str, Any]]:
    fleet = local_fleet()
    async with aclosing(
        Conversation(fleet.orchestrator_url(), fleet.token(user, None), thread)
    ) as chat:
        _, turns = await chat.read()
    own = {"thread_id": thread, "user": user}
    return [own | {"trace": turn["trace"], "cost": turn["cost"]} for turn in turns]


def cost(
    days: Annotated[float | None, typer.Option(min=0, help="Only so many days back.")] = None,
    as_json: AsJson = False,
) -> None:
    """Sum what real traffic cost, by expert and by width (experts in a request)."""
    since = 0 if days is None else time.time() - days * 86_400
    summary = as_operator("GET", "/ledger/summary", params={"since": since})
    if as_json:
        print_json(summary)
        return
    out.print(usage_table("expert", summary["by_expert"] | {"(all)": summary["total"]}))
    out.print()
    out.print(usage_table("width", summary["by_width"]))


def usage_table(heading: str, rows: dict[str, dict[str, Any]]) -> Table:
    table = Table(heading, box=None, pad_edge=False, caption_justify="left")
    for column in ("turns", "model calls", "tokens in", "cached", "tokens out", "money"):
        table.add_column(column, justify="right")
    for name, usage in rows.items():
        about = "~" if usage["estimated"] else ""
        money = "-" if usage["money"] is None else f"{about}{usage['money']:.4f}"
        tokens = usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]
        counts = (f"{about}{count:,}" for count in (usage["model_calls"], *tokens))
        table.add_row(plain(name), f"{usage['turns']:,}", *counts, money)
        if about:
            table.caption = "~ estimated: a price or a count of tokens is missing"
    return table
