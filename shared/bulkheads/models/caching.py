"""Marking where a provider should cache a prompt, for those that look nowhere else."""

from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage

from bulkheads.models.providers import is_a

Block = dict[str, Any]


def marked(request: ModelRequest[Any], shared: str) -> ModelRequest[Any]:
    """Mark the end of the system prompt, of its `shared` start, and of the conversation.

    What is added to the system prompt afterwards, such as a user's facts, spoils neither of the
    first two. The lifetime that an author's own middleware has chosen is kept.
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

    system = request.system_message
    if system and isinstance(system.content, str):
        rest = system.content.removeprefix(shared)
        parts = [system.content.removesuffix(rest) if rest else system.content, rest]
        blocks = [b for part in parts if part.strip() for b in with_mark(_block(part))]
        system = SystemMessage(list(blocks))
    elif system and "type" in (last := _block(system.content[-1])):  # middleware's own blocks
        system = SystemMessage([*system.content[:-1], *with_mark(last)])
    settings = settings if is_openai else settings | {"cache_control": control}
    return request.override(system_message=system, model_settings=settings)


def _block(part: str | Block) -> Block:
    return {"type": "text", "text": part} if isinstance(part, str) else part
