"""What the parts of an A2A message hold for a person, and what only Google's ADK should read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from a2a.helpers import get_data_parts, get_text_parts, new_data_part
from a2a.types import Part, TaskStatusUpdateEvent

from bulkheads.contract.effects import in_lines, labelled

_CONFIRM, _ASK = "adk_request_confirmation", "adk_request_input"
_STOCK_HINT = "Please approve or reject the tool call"
_EXACT = 2**53
"""The SDK holds every number as a double, which has lost digits from here on."""


@dataclass(frozen=True)
class Confirmation:
    """A tool call that an ADK agent will not make until it is confirmed."""

    id: str
    name: str
    args: dict[str, Any]
    hint: str
    payload: Any
    """What the tool suggests as the answer, beside a yes."""

    @property
    def effect(self) -> str:
        hint = "" if self.hint.startswith(_STOCK_HINT) else self.hint
        payload = in_lines({"your answer": self.payload}) if self.payload is not None else ""
        return "\n".join(filter(None, [hint, labelled(self.name, self.args), payload]))

    def answer(self, *, confirmed: bool) -> Part:
        response = {"confirmed": confirmed}
        if confirmed and self.payload is not None:
            response["payload"] = self.payload
        return _response(self.id, _CONFIRM, response)


def confirmations(parts: Sequence[Part]) -> list[Confirmation]:
    found = []
    for call in _calls(parts, _CONFIRM):
        tool = call["args"]["originalFunctionCall"]
        asked = call["args"].get("toolConfirmation") or {}
        hint, payload = asked.get("hint") or "", asked.get("payload")
        found.append(Confirmation(call["id"], tool["name"], tool.get("args") or {}, hint, payload))
    return found


def question_of(parts: Sequence[Part]) -> str:
    """What an ADK agent asks by its `request_input` tool."""
    asked = (each["args"].get("message") for each in _calls(parts, _ASK))
    return "\n".join(map(in_lines, filter(None, asked)))


def reply_to(parts: Sequence[Part], reply: str) -> list[Part]:
    """The user's words, as the result of that tool if it was what asked."""
    results = [_response(each["id"], _ASK, {"result": reply}) for each in _calls(parts, _ASK)]
    return results or [Part(text=reply)]


def _response(id: str, name: str, response: dict[str, Any]) -> Part:
    part = new_data_part({"id": id, "name": name, "response": response})
    part.metadata["adk_type"] = "function_response"
    return part


def output_of(update: TaskStatusUpdateEvent) -> Any:
    """An ADK agent may answer by calling `finish_task`, or let a tool's result be its answer."""
    parts = update.status.message.parts
    found = [each.get("args") for each in _calls(parts, "finish_task")]
    if "skipSummarization" in dict(update.metadata.items()).get("adk_actions", ()):
        results = data_of([each for each in parts if _adk(each, "type") == "function_response"])
        found += [each.get("response") for each in results if each.get("name") != "finish_task"]
    output = found[-1] if found else None
    return output["result"] if output and output.keys() == {"result"} else output


def _calls(parts: Sequence[Part], name: str) -> list[dict[str, Any]]:
    calls = data_of([each for each in parts if _adk(each, "type") == "function_call"])
    return [each for each in calls if each.get("name") == name]


def shown(parts: Sequence[Part]) -> list[Part]:
    """Without the agent's thoughts, and its calls of tools or code with their results."""
    return [each for each in parts if not (_adk(each, "thought") or _adk(each, "type"))]


def as_lines(parts: Sequence[Part]) -> list[Part]:
    """Texts that come together are lines. In a task's artifact they may be a stream's pieces."""
    lines = Part(text="\n".join(get_text_parts(parts := shown(parts))))
    return [lines, *(each for each in parts if not each.HasField("text"))]


def text_of(parts: Sequence[Part]) -> str:
    """A file is named, since a result cannot carry it."""
    files = [each for each in parts if each.WhichOneof("content") in ("raw", "url")]
    named = (f"\n(A file: {each.url or each.filename or each.media_type})" for each in files)
    return "".join([*get_text_parts(parts), *named])


def data_of(parts: Sequence[Part]) -> list[Any]:
    return [_with_whole_numbers(each) for each in get_data_parts(parts)]


def _with_whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):  # sorted, since protobuf gives the keys in any order
        return {key: _with_whole_numbers(each) for key, each in sorted(value.items())}
    if isinstance(value, list):
        return [_with_whole_numbers(each) for each in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT
    return int(value) if is_whole else value


def _adk(part: Part, key: str) -> Any:
    return dict(part.metadata.items()).get(f"adk_{key}")
