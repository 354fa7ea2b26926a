"""Showing a whole prompt to middleware as the user's messages, and giving it its roles back.

Guards such as `PIIMiddleware` check only the user's messages, and trust the rest. Our earlier
replies, plans and results, and what we remember, quote users and experts, so they need it too.
"""

import json
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
)

from bulkheads.contract.caps import compact

_ROLE = "bulkheads_role"
_TOOL = "bulkheads_tool"
_ADVICE = "bulkheads_advice"


def tool_use(name: str, arguments: dict[str, Any], result: str) -> HumanMessage:
    """An earlier call with its result. As one message, no middleware can part the two."""
    return HumanMessage(f"{compact(arguments)}\n{result}", additional_kwargs={_TOOL: name})


def as_user_input(message: BaseMessage) -> HumanMessage:
    marks = message.additional_kwargs | {_ROLE: message.type}
    return HumanMessage(message.content, additional_kwargs=marks)


def after_advice(advice: str, reply: AIMessage) -> AIMessage:
    """A repaired reply. Its reasoning may be signed over all that it followed, so that is kept."""
    return reply.model_copy(
        update={"additional_kwargs": reply.additional_kwargs | {_ADVICE: advice}}
    )


def restore(given: list[AnyMessage]) -> tuple[str, list[AnyMessage]]:
    """Undo the three above. Returns the notes for the system prompt, and the other messages."""
    notes: list[str] = []
    messages: list[AnyMessage] = []
    for message in given:
        role = message.additional_kwargs.get(_ROLE)
        if role == "system":
            notes.append(message.text)
        elif tool := message.additional_kwargs.get(_TOOL):
            messages += _call_and_result(tool, message.text, f"call{len(messages):05}")
        elif advice := message.additional_kwargs.get(_ADVICE):
            messages += [HumanMessage(advice), message]
        else:
            messages.append(AIMessage(message.content) if role == "ai" else message)
    return "\n".join(notes), messages


def _call_and_result(tool: str, text: str, id: str) -> list[AnyMessage]:
    written, _, result = text.partition("\n")
    try:
        arguments = dict(json.loads(written))
    except (TypeError, ValueError):  # a guard has rewritten it
        arguments = {"redacted": written}
    call = {"name": tool, "args": arguments, "id": id}
    return [AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id=id)]
