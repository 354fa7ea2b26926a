"""Whether a model's reply is whole, and of use."""

import json
import re
from collections import defaultdict
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import (
    IncompleteStreamError,
    ModelAPIError,
    ModelError,
    ModelRefusalError,
)
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import invalid_tool_call

from bulkheads.models.errors import BrokenCall, CutOff, Empty, Unusable, is_refusal
from bulkheads.models.thinking import without_thinking

_ENDING_KEYS = ("normalized_finish_reason", "finish_reason", "done_reason", "stopReason")
_BAD_ENDINGS: dict[str, type[ModelError]] = {
    "refusal|content_filter|guardrail": ModelRefusalError,
    "length|max_tokens|context_exceeded|incomplete": CutOff,
    "error|abort|cancelled|insufficient_system_resource|OTHER|_TOOL_CALL": ModelAPIError,
}


def check_ending(reply: AIMessage) -> None:
    """Raise `ModelError` if the provider refused, or stopped before the end."""
    if is_refusal(reply):
        raise ModelRefusalError
    ending = " ".join(str(reply.response_metadata.get(key) or "") for key in _ENDING_KEYS).strip()
    for pattern, error in _BAD_ENDINGS.items():
        if re.search(pattern, ending):
            raise error(f"The reply ended with: {ending}")


def check_finished(reply: AIMessage) -> None:
    """Raise if a stream broke off, for the clients that do not notice that by default.

    Only a reply that was not streamed has `token_usage`.
    """
    about = reply.response_metadata
    is_whole = "token_usage" in about or any(map(about.get, (*_ENDING_KEYS, "status")))
    if about.get("model_provider") in ("openai", "google_genai") and not is_whole:
        raise IncompleteStreamError(raw_message=reply)


def fault(reply: AIMessage) -> Unusable | None:
    """Why an agent can neither act on this reply nor pass it on."""
    if reply.invalid_tool_calls:
        return BrokenCall()
    return None if reply.tool_calls or without_thinking(reply.text).strip() else Empty()


class StreamedCalls(BaseCallbackHandler):
    """Keeps the latest reply's tool calls as they were streamed.

    LangChain mends their JSON, so that `{"dollars": 1` would pass for a whole call.
    """

    run_inline = True

    def __init__(self) -> None:
        self._chunks: list[AIMessageChunk] = []

    def on_chat_model_start(self, *_: Any, **__: Any) -> None:
        self._chunks = []

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        message = getattr(chunk, "message", None)
        if isinstance(message, AIMessageChunk) and message.tool_call_chunks:
            self._chunks.append(message)

    def unmended(self, reply: AIMessage) -> AIMessage:
        calls = (AIMessageChunk(content="") + self._chunks).tool_call_chunks
        broken = [
            invalid_tool_call(name=call["name"], args=call["args"], id=call["id"])
            for call in calls
            if not _is_json(call["args"] or "{}")
        ]
        update = {"tool_calls": [], "invalid_tool_calls": broken}
        return reply.model_copy(update=update) if broken else reply


class WholeReplies(BaseCallbackHandler):
    """Stops a graph that is not ours at a stream that broke off, or a call that was mended."""

    raise_error = run_inline = True

    def __init__(self) -> None:
        self._calls: defaultdict[UUID, StreamedCalls] = defaultdict(StreamedCalls)
        self._never_finish: set[UUID] = set()

    def on_chat_model_start(self, serialized: Any, *_: Any, run_id: UUID, **__: Any) -> None:
        if (serialized or {}).get("kwargs", {}).get("require_finish_signal") is False:
            self._never_finish.add(run_id)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **more: Any) -> None:
        self._calls[run_id].on_llm_new_token(token, **more)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        if (streamed := self._calls.pop(run_id, None)) is None:
            return
        if streamed.unmended(AIMessage("")).invalid_tool_calls:
            raise BrokenCall
        reply = getattr(response.generations[0][0], "message", None)
        if isinstance(reply, AIMessage) and run_id not in self._never_finish:
            check_finished(reply)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
