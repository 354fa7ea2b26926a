"""Marking where a provider should cache a prompt, for those that look nowhere else."""

from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage

from bulkheads.models.providers import is_a

Block = dict[str, Any]


def marked(request: ModelRequest[Any], shared: str, notes: str) -> ModelRequest[Any]:
    """Add the `notes` to the system prompt, and mark the four places that are worth a mark.

    They are the ends of its `shared` start, of its rest, of the notes and of the conversation. The
    lifetime that an author's own middleware has chosen is kept.
    """
    chat, settings = request.model, request.model_settings
    control = settings.get("cache_control") or {"type": "ephemeral"}
    is_openai = is_a(chat, "BaseChatOpenAI")  # which marks the end of the conversation itself

    def with_mark(block: Block) -> list[Block]:
        if is_openai:
            return [block | {"prompt_cache_breakpoint": {"mode": "explicit"}}]
        if is_a(chat, "ChatBedrockConverse") or getattr(chat, "beta_use_converse_api", False):
            ttl = {"ttl": control["ttl"]} if control.get("ttl", "5m") != "5m" else {}
            return [block, {"cachePoint": {"type": "default", **ttl}}]
        return [block | {"cache_control": control}]

    content = request.system_message.content if request.system_message else ""
    parts: list[Any] = [content[-1]] if isinstance(content, list) else _split(content, shared)
    blocks = content[:-1] if isinstance(content, list) else []  # an author's middleware made them
    for block in (_block(each) for each in [*parts, notes] if str(each).strip()):
        blocks += with_mark(block) if "type" in block else [block]
    system = SystemMessage(blocks) if blocks else None
    settings = settings if is_openai else settings | {"cache_control": control}
    return request.override(system_message=system, model_settings=settings)


def _split(text: str, start: str) -> list[str]:
    return [start, text.removeprefix(start)] if text.startswith(start) else [text]


def _block(part: str | Block) -> Block:
    return {"type": "text", "text": part} if isinstance(part, str) else part
