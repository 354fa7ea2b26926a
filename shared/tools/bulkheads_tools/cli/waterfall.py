"""Drawing one turn: who worked on it and when, what went wrong, and where to read more."""

from typing import Any

from rich.table import Table
from rich.text import Text

from bulkheads.contract import Task
from bulkheads.orchestrator.conversation.events import FAULTS
from bulkheads.settings import ORCHESTRATOR
from bulkheads_tools.cli import times
from bulkheads_tools.cli.terminal import local_fleet, out
from bulkheads_tools.cli.turns import colour, plain
from bulkheads_tools.local.logs import log_files

_BAR = 20


def draw(turn: dict[str, Any]) -> None:
    traced = turn["trace"]
    who = f"{turn['user']} at {times.shown(traced['started_at'])}"
    heading = f"thread {turn['thread_id']} · {traced['ms']:,.0f} ms · {who}"
    out.print(plain(heading), style="bold", soft_wrap=True)
    out.print(f"trace {traced['id']} · queued {traced['queued_ms']:,.0f} ms before", style="dim")
    table = Table("who", "what", "", "ms", "status", box=None, pad_edge=False)
    table.columns[2].min_width, table.columns[3].justify = _BAR, "right"
    for span in traced["spans"]:
        start = min(int(span["start_ms"] / max(traced["ms"], 1) * _BAR), _BAR - 1)
        length = max(1, min(round(span["ms"] / max(traced["ms"], 1) * _BAR), _BAR - start))
        bar = Text("·" * start, "dim") + Text("█" * length, f"not dim {colour(span['status'])}")
        notes = [span["status"]]
        if span["retries"]:
            notes.append(f"{span['retries']} retries")
        about = "about " if span["usage"]["estimated"] else ""
        if tokens := span["usage"]["input_tokens"] + span["usage"]["output_tokens"]:
            notes.append(f"{about}{tokens:,} tokens")
        elif about:
            notes.append("cost unknown")
        who = "@".join(filter(None, [span["expert"], span["revision"]]))
        table.add_row(plain(who), plain(_what(span)), bar, f"{span['ms']:,.0f}", ", ".join(notes))
    out.print(table if traced["spans"] else "No expert and no model was called.")
    for each in turn.get("causes", []):  # a user's own view of a turn has none
        out.print(plain(f"Cause: {cause_in_words(each)}"), style="red", soft_wrap=True)
    for span in (each for each in traced["spans"] if each["status"] in FAULTS):
        cause = f"{span['expert']}: {span.get('error') or span['status']}."
        where = f"Look for trace={traced['id']} in {_where_logged(span)}"
        out.print(plain(f"{cause} {where}"), style="red", soft_wrap=True)
    out.print()


def cause_in_words(cause: dict[str, Any]) -> str:
    where = f" at {cause['expert']}" if cause.get("expert") else ""
    limit = f" The limit is {cause['limit']}." if cause["limit"] else ""
    return f"{cause['code']}{where}.{limit}"


def _what(span: dict[str, Any]) -> str:
    if span["kind"] in ("plan", "answer"):
        return str(span["kind"])
    task = span.get("task")
    what = Task(**task).in_words() if task else span["operation"] or "a task in words"
    return what if span["kind"] == "task" else f"{what} ({span['kind']})"


def _where_logged(span: dict[str, Any]) -> str:
    """With no reply from the expert, only the orchestrator is sure to have logged the call."""
    service = span["expert"] if span.get("answered_by") == "expert" else ORCHESTRATOR
    fleet = local_fleet()
    own = [] if fleet.settings.url else list(map(str, log_files(fleet.home, [service])))
    return f"the log of {service}" + (f": {', '.join(own)}" if own else ".")
