"""Showing what the models of a turn were sent and what they answered."""

import json
import textwrap
from collections import Counter
from typing import Any

from bulkheads import prompt_files
from bulkheads.errors import BulkheadsError
from bulkheads.prompt_files import Message, ModelCall
from bulkheads_tools.cli.terminal import out
from bulkheads_tools.cli.turns import plain
from bulkheads_tools.local.fleet import LocalFleet


def check_recorded(fleet: LocalFleet) -> None:
    if fleet.settings.production:
        raise BulkheadsError("Prompts are never recorded in production.")
    if fleet.settings.url:
        raise BulkheadsError(
            "Prompts are read from the files of the services on this machine, and BULKHEADS_URL "
            "names another fleet. Unset it, and use `bulkheads up`."
        )


def with_prompts(fleet: LocalFleet, turns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add to each turn its `prompts`, and `prompt_notes` on the calls that are not among them."""
    calls, found = prompt_files.read(fleet.home, {turn["trace"]["id"] for turn in turns}), []
    for turn in turns:
        own = [call for call in calls if call.trace_id == turn["trace"]["id"]]
        notes = _notes(turn, own, fleet.services())
        found.append(turn | {"prompts": [each.model_dump() for each in own], "prompt_notes": notes})
    return found


def _notes(turn: dict[str, Any], calls: list[ModelCall], local: list[str]) -> list[str]:
    made: Counter[str] = Counter()
    for span in turn["trace"]["spans"]:
        made[span["expert"]] += span["usage"]["model_calls"]
    notes = []
    for service, count in (made - Counter(call.service for call in calls)).items():
        why = (
            "A service keeps only its latest calls, and only if `bulkheads up` or `make dev` "
            "started it in development, without BULKHEADS_RECORD_PROMPTS=false."
        )
        where = why if service in local else "It does not run from this project."
        notes.append(f"{count} of the model calls of {service} are not on record. {where}")
    unsure = {span["expert"] for span in turn["trace"]["spans"] if span["usage"]["estimated"]}
    for service in sorted(unsure - {call.service for call in calls} - set(+made)):
        notes.append(f"{service} has recorded no model call, and did not say whether it made one.")
    if not (calls or notes):
        notes.append(
            "No model was called in this turn. Typed tasks need none, and without BULKHEADS_MODEL "
            "the offline planner is used."
        )
    return notes


def show_prompts(turn: dict[str, Any]) -> None:
    for number, call in enumerate(map(ModelCall.model_validate, turn["prompts"]), 1):
        heading = f"call {number}: {call.service}@{call.revision} to {call.model}"
        out.print(plain(heading), style="bold", soft_wrap=True)
        for name, value in call.options.items():
            each_item = value if isinstance(value, list) else [value]
            _show_part(f"sent {name}", "\n".join(map(_as_text, each_item)))
        for message in call.messages:
            answers = f" ({message.tool_call_id})" if message.tool_call_id else ""
            _show_part(f"sent {message.role}{answers}", _words(message))
        _show_part("answered", _words(call.reply) if call.reply else call.error or "")
        out.print()
    for note in turn["prompt_notes"]:
        out.print(plain(note), style="yellow", soft_wrap=True)


def _show_part(label: str, text: str) -> None:
    out.print(plain(f"  {label}"), style="cyan", soft_wrap=True)
    print(textwrap.indent(plain(text), "    "))


def _words(message: Message) -> str:
    blocks = message.content if isinstance(message.content, list) else [message.content]
    calls = [f"{c['name']}({_as_text(c['args'])}) ({c['id']})" for c in message.tool_calls]
    return "\n".join(filter(None, [*map(_as_text, blocks), *calls]))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
