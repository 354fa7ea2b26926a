"""What a graph that is not ours says to its user, read from its last message. Pure functions."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.exceptions import ModelAPIError, ModelError
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from bulkheads.contract.effects import in_lines
from bulkheads.models import replies
from bulkheads.models.errors import NoAnswer, OutOfSteps
from bulkheads.models.thinking import without_thinking
from bulkheads.models.written_calls import has_call

_GIVING_UP: dict[str, type[ModelError]] = {
    r"Model call limits exceeded: |(Tool|'.+' tool) call limit reached: ": OutOfSteps,
    r"Sorry, need more steps to process this request\.": OutOfSteps,
    r"Model call failed after \d+ attempts? with ": ModelAPIError,
}
"""LangChain ends an agent with these words as an AI message, which has no other mark."""
_EDIT_NOTE = re.compile(
    r"\A.* Executed instead: \S+ with arguments \{.*\}\.(\n\nTool response:\n?)?"
)
"""The human-in-the-loop middleware tells the model this, in front of a tool's result."""


def field(values: Any, name: str) -> Any:
    """One key of a graph's state, which may be a mapping or an object."""
    return values.get(name) if isinstance(values, Mapping) else getattr(values, name, None)


def of(values: Any) -> BaseMessage | None:
    messages = field(values, "messages")
    if not messages:
        return None
    last = messages[-1] if isinstance(messages, list | tuple) else messages
    with suppress(ValueError, NotImplementedError):
        if not isinstance(last, str):
            return convert_to_messages([last])[0]
    return AIMessage(str(field(last, "content") or field(last, "text") or last))


def if_new(last: BaseMessage | None, old: BaseMessage | None) -> BaseMessage | None:
    """None if it is the message that was last before the run."""

    def mark(message: BaseMessage | None) -> object:
        return message and (message.id, message.type, message.text)

    return last if mark(last) != mark(old) else None


def draft(last: BaseMessage | None, old: BaseMessage | None, *, is_approval: bool) -> str:
    """The words that a pause is about. Those before a tool call add nothing to its approval."""
    last = last if is_approval else if_new(last, old)
    if not isinstance(last, AIMessage) or (is_approval and last.tool_calls):
        return ""
    return _said(last)


def answer(
    last: BaseMessage | None, old: BaseMessage | None, data: Any, *, has_resumed: bool
) -> tuple[str, Any]:
    """The words and the data of a graph that has ended, or `ModelError` if it has not finished.

    Args:
        old: The message that was last before the run.
        data: Its structured response, as JSON.
        has_resumed: A change that has been made must not end `unknown` for want of words.
    """
    if isinstance(last := if_new(last, old), AIMessage):
        for pattern, error in _GIVING_UP.items():
            if re.match(pattern, last.text) and not last.response_metadata:
                raise error
        if not has_resumed and data is None:
            replies.check_ending(last)
            if fault := replies.fault(last):
                raise fault
    words = _words(last)
    if isinstance(last, ToolMessage):  # with data, its words only tell the model of that
        data = _parsed(words) if data is None else data
        words = words if data is None else ""
    if data is not None and (not words.strip() or _parsed(words) is not None):
        words = in_lines(data)
    if not (words.strip() or has_resumed):
        raise NoAnswer
    return words if words.strip() else "Done.", data


def is_only_data(words: str, data: Any) -> bool:
    return data is not None and words == in_lines(data)


def _words(last: BaseMessage | None) -> str:
    if isinstance(last, ToolMessage):
        if last.status == "error":  # its words ask the model to try again
            raise NoAnswer
        return _EDIT_NOTE.sub("", last.text)
    # Supervisors often pass a worker's answer on as a human message under the worker's name.
    is_said = isinstance(last, AIMessage) or (last and last.type == "human" and last.name)
    return _said(last) if last and is_said else ""


def _said(message: BaseMessage) -> str:
    words = without_thinking(message.text)
    return "" if has_call(words) else words


def _parsed(text: str) -> dict[str, Any] | list[Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text, parse_constant=lambda _: None), dict | list):
            return value
    return None
