"""Showing a turn, and asking for its approvals."""

import json
import re
import shlex
import signal
import sys
import textwrap
from typing import Any

import typer

from bulkheads.errors import BulkheadsError
from bulkheads.orchestrator.conversation.events import FAULTS, WAITING
from bulkheads.orchestrator.streamed_text import rest_of
from bulkheads_tools.cli.terminal import out
from bulkheads_tools.conversation import Conversation, Output

SHORT_TICKET = 8


def actions(output: Output) -> list[dict[str, Any]]:
    """What awaits approval."""
    interrupts = output.get("__interrupt__")
    return list(interrupts[0]["value"]["action_requests"]) if interrupts else []


async def see_through(
    chat: Conversation, output: Output, *, yes: bool, ask: bool, show: bool = False
) -> Output:
    """Decide each approval: yes to all, or as the person at the terminal says, if there is one.

    With `show`, what is said before each approval is printed first.
    """
    shown = None
    while (pending := actions(output)) and (yes or (ask and sys.stdin.isatty())):
        if show and shown != (shown := output["messages"][-1]["id"]):
            show_reply(output, chat.streamed, with_effects=yes)
        card = output["__interrupt__"][0]["value"]
        if error := card.get("error"):
            if yes:  # asking again at once would meet the same refusal
                raise BulkheadsError(error)
            out.print(plain(error), style="red")
        output = await chat.decide(*(["approve"] * len(pending) if yes else _decide_all(card)))
    return output


def _decide_all(card: dict[str, Any]) -> list[str | dict[str, Any]]:
    """The event loop's handler of Ctrl-C would not interrupt a prompt."""
    pending = zip(card["action_requests"], card["review_configs"], strict=True)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return [
            _decide(action, "edit" in config["allowed_decisions"]) for action, config in pending
        ]
    finally:
        signal.signal(signal.SIGINT, handler)


def _decide(action: dict[str, Any], may_edit: bool) -> str | dict[str, Any]:
    whom = action.get("approver") or action.get("approver_role")
    then = f" It then goes to {whom}." if whom else ""
    choices = "y/N, or e to edit" if may_edit else "y/N"
    question = plain(f"Approve? {action['description']}{then} [{choices}]")
    while True:
        said = typer.prompt(question, default="n", show_default=False).strip().lower()
        if said in ("y", "yes", "n", "no"):
            return "approve" if said.startswith("y") else "reject"
        if may_edit and said in ("e", "edit"):  # it comes back with its effect, to be approved
            arguments = {name: _edit(name, value) for name, value in action["args"].items()}
            return {"type": "revise", "edited_action": {"name": action["name"], "args": arguments}}


def _edit(name: str, value: Any) -> Any:
    """A string is typed as it is, and anything else as JSON. Enter keeps the value."""
    is_text = isinstance(value, str)
    question = plain(f"  {name} [{value if is_text else json.dumps(value, ensure_ascii=False)}]")
    while typed := typer.prompt(question, default="", show_default=False):
        try:
            return typed if is_text else json.loads(typed)
        except ValueError as error:
            out.print(plain(f"  {name} must be JSON: {error}"), style="red")
    return value


def show_result(result: dict[str, Any]) -> None:
    """One line as each expert finishes."""
    status = result["status"]
    line = f"  {result['expert']}: {status.replace('_', ' ')}"
    out.print(plain(line), style=colour(status))


def show_text(text: str, is_first: bool) -> None:
    """A piece of the reply, as it is written."""
    print("    " * is_first + plain(text).replace("\n", "\n    "), end="", flush=True)


def show_reply(output: Output, streamed: str = "", *, with_effects: bool = True) -> None:
    """The rest of the last message. As in the console, what waits is shown from the interrupt."""
    last, pending = output["messages"][-1], actions(output)
    text = last["content"] if last["type"] == "ai" else ""
    if streamed:
        ending, _, text = rest_of(text, streamed).partition("\n\n")
        show_text(ending, is_first=False)
        print("\n" if text else "")
    for proposal in (each for result in output["results"] for each in result["proposals"]):
        text = text.replace(WAITING + proposal["effect"], "") if pending else text
    effects = [WAITING + each["description"] for each in pending] if with_effects else []
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join([text, *effects])).strip()
    for line in plain(text).splitlines():
        wrapped = textwrap.fill(line, min(out.width, 100) - 4, break_long_words=False)
        out.print(textwrap.indent(wrapped, "    "), soft_wrap=True)


def show_tickets(output: Output, user: str) -> None:
    for result in (each for each in output["results"] if each["status"] == "pending"):
        command = f"bulkheads pending show {result['ticket'][:SHORT_TICKET]} --wait --user"
        out.print(plain(f"  To follow it: {command} {shlex.quote(user)}"), soft_wrap=True)


def show_bill(output: Output) -> None:
    cost = output["cost"]
    parts = [f"model calls: {cost['model_calls']}"]
    if cost["model_calls"]:
        about = "about " if cost["estimated"] else ""
        parts.append(f"{about}{cost['input_tokens']:,} tokens in, {cost['output_tokens']:,} out")
    elif cost["estimated"]:
        parts = ["cost unknown"]
    if output["planner"] == "offline":
        parts.append("offline planner, as no model is set")
    out.print(
        "  " + " · ".join([*parts, f"thread {output['thread_id']}"]), style="dim", soft_wrap=True
    )


def colour(status: str) -> str:
    return "green" if status == "ok" else "red" if status in FAULTS else "yellow"


def plain(text: str) -> str:
    """Without the control characters by which text could command a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
