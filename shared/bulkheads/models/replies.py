"""Whether a model's reply is whole, and of use."""

import re
from collections.abc import Collection

from langchain_core.exceptions import (
    IncompleteStreamError,
    ModelAPIError,
    ModelError,
    ModelRefusalError,
)
from langchain_core.messages import AIMessage

from bulkheads.models.errors import BrokenCall, CallInText, CutOff, Empty, Unusable, is_refusal
from bulkheads.models.thinking import without_thinking
from bulkheads.models.written_calls import has_call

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


def fault(reply: AIMessage, tools: Collection[str] = ()) -> Unusable | None:
    """Why an agent with these tools can neither act on this reply nor pass it on."""
    if reply.invalid_tool_calls:
        return BrokenCall()
    if reply.tool_calls:
        return None
    if not (words := without_thinking(reply.text).strip()):
        return Empty()
    return CallInText() if has_call(words, tools) else None
