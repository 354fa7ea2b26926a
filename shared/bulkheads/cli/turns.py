"""Showing a turn, and asking for its approvals."""

import re
import sys
import textwrap
from typing import Any

import typer

from bulkheads.cli.terminal import out
from bulkheads.contract import FAILURES
from bulkheads.fleet.conversation import Conversation, Output


def actions(output: Output) -> list[dict[str, Any]]:
    """What awaits approval."""
    interrupts = output.get("__interrupt__")
    return list(interrupts[0]["value"]["action_requests"]) if interrupts else []


async def see_through(chat: Conversation, output: Output, *, yes: bool, ask: bool) -> Output:
    """Decide each approval: yes to all, or as the person at the terminal says, if there is one."""
    while (pending := actions(output)) and (yes or (ask and sys.stdin.isatty())):
        approved = [
            yes or typer.confirm(f"Approve? {plain(each['description'])}") for each in pending
        ]
        output = await chat.decide(*("approve" if each else "reject" for each in approved))
    return output


def show_result(result: dict[str, Any]) -> None:
    """One line as each expert finishes."""
    status = result["status"]
    line = f"  {result['expert']}: {status.replace('_', ' ')}"
    out.print(plain(line), style=colour(status))


def show_reply(output: Output) -> None:
    if pending := actions(output):
        done = [each["answer"] for each in output["results"] if each["status"] != "needs_approval"]
        waiting = [f"Waiting for approval: {each['description']}" for each in pending]
        text = "\n\n".join(done + waiting)
    else:
        text = output["messages"][-1]["content"]
    for line in plain(text).splitlines():
        wrapped = textwrap.fill(line, min(out.width, 100) - 4, break_long_words=False)
        out.print(textwrap.indent(wrapped, "    "), soft_wrap=True)


def show_bill(output: Output) -> None:
    cost = output["cost"]
    parts = [f"model calls: {cost['model_calls']}"]
    if cost["model_calls"]:
        about = "about " if cost["estimated"] else ""
        parts.append(f"{about}{cost['input_tokens']:,} tokens in, {cost['output_tokens']:,} out")
    if output["planner"] == "offline":
        parts.append("offline planner, as no model is set")
    out.print(
        "  " + " · ".join([*parts, f"thread {output['thread_id']}"]), style="dim", soft_wrap=True
    )


def colour(status: str) -> str:
    return "green" if status == "ok" else "red" if status in FAILURES else "yellow"


def plain(text: str) -> str:
    """Without the control characters by which text could command a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
