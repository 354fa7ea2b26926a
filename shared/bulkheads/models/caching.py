"""Marking where a provider should cache a prompt, for those that look nowhere else."""

from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage

from bulkheads.models.providers import is_a, model_name

Block = dict[str, Any]


def marked(request: ModelRequest[Any], shared: str, notes: str) -> ModelRequest[Any]:
    """Add the `notes` to the system prompt, and set the four marks that a request may have.

    A mark follows the `shared` start, the rest of the prompt, the notes and the conversation. An
    author's own marks in the system prompt are replaced, but their lifetime is kept.
    """
    chat, settings = request.model, request.model_settings
    control = settings.get("cache_control") or {"type": "ephemeral"}
    blocks = _unmarked(request.system_message, shared)
    has_marked_tool = any(
        "cache_control" in (getattr(t, "extras", None) or {}) for t in request.tools
    )
    # The first block, the last and the notes. A marked tool leaves no mark for the last.
    ends = {0, len(blocks)} if has_marked_tool else {0, len(blocks) - 1, len(blocks)}
    blocks += [_text(notes)] if notes else []
    content: list[Any] = []
    for at, block in enumerate(blocks):
        content += _with_mark(block, chat, control) if at in ends else [block]
    if not is_a(chat, "BaseChatOpenAI"):  # OpenAI marks the end of the conversation itself
        settings = settings | {"cache_control": control}
    system = SystemMessage(content) if content else None
    return request.override(system_message=system, model_settings=settings)


def _unmarked(system: SystemMessage | None, shared: str) -> list[Block]:
    """Its blocks, of which the first ends where `shared` does."""
    content = system.content if system else []
    blocks: list[Block] = []
    for part in [content] if isinstance(content, str) else content:
        text = part if isinstance(part, str) else part.get("text")
        if text is None and isinstance(part, dict):
            blocks += [] if "cachePoint" in part else [part]
        elif text:
            texts = [shared, text[len(shared) :]] if text.startswith(shared) else [text]
            blocks += [_text(each) for each in texts if each.strip()]
    return blocks


def _with_mark(block: Block, chat: BaseChatModel, control: dict[str, Any]) -> list[Block]:
    if is_a(chat, "BaseChatOpenAI"):
        return [block | {"prompt_cache_breakpoint": {"mode": "explicit"}}]
    if is_a(chat, "ChatBedrockConverse") or getattr(chat, "beta_use_converse_api", False):
        is_usual = control.get("ttl", "5m") == "5m" or "amazon.nova" in model_name(chat)
        point = {"type": "default"} | ({} if is_usual else {"ttl": control["ttl"]})
        return [block, {"cachePoint": point}]
    return [block | {"cache_control": control}]


def _text(text: str) -> Block:
    return {"type": "text", "text": text}
