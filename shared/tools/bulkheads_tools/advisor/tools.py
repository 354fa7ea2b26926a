"""How large a user's tools are, as JSON schemas and as signatures."""

import json
import re
from dataclasses import dataclass
from statistics import mean
from typing import Any

from bulkheads.contract import Operation
from bulkheads.errors import BulkheadsError
from bulkheads.models.signatures import signature

_TOKEN = re.compile(r"[A-Z]?[a-z]{1,10}|[A-Z]{1,3}|\d{1,3}|[!-/:-@\[-`{-~]{1,4}|\S")
_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")
READ_VERBS = {
    *("browse", "calculate", "check", "compute", "convert", "count", "describe", "estimate"),
    *("fetch", "find", "get", "is", "list", "look", "lookup", "query", "read", "retrieve"),
    *("search", "show", "think", "track", "view"),
}


@dataclass(frozen=True)
class Tools:
    """Their number, and the tokens of an average one."""

    count: int
    schema_tokens: float = 220
    signature_tokens: float = 60
    may_write: bool = True
    """False only where each is known to be a read."""
    read_share: float = 0.5


def estimate_tokens(text: str) -> int:
    """Words, numbers and runs of punctuation: near a real tokenizer's count, with no download."""
    return len(_TOKEN.findall(text))


def words_of(name: str) -> list[str]:
    """Of a name in any case, or of a sentence."""
    return re.findall(r"[^\W_\d]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def seems_to_read(name: str) -> bool:
    """By its verb, which may follow a prefix, as in `crm_get_contact`."""
    words = words_of(name)
    is_also_noun = words[1:2] in (["check"], ["count"], ["list"], ["query"], ["view"])
    return not READ_VERBS.isdisjoint(words[: 1 if is_also_noun and not words[2:] else 2])


def measure_tools(listed: Any) -> Tools:
    """From OpenAI tools, an MCP `tools/list` reply, or cards' operations."""
    for wrapper in ("result", "tools"):
        if isinstance(listed, dict):
            listed = listed.get(wrapper, listed)
    if not isinstance(listed, list) or not listed:
        raise BulkheadsError('Found no tools. Give a JSON list of them, or {"tools": [...]}.')
    sizes = []
    for number, tool in enumerate(listed, 1):
        try:
            sizes.append(_sizes(tool.get("function", tool)))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise BulkheadsError(
                f"Tool {number} is not an object with a `name` and a JSON schema of its arguments."
            ) from None
    schemas, signatures = zip(*sizes, strict=True)
    may_write = any(tool.get("kind") != "read" for tool in listed)
    reads = round(mean(map(_is_read, listed)), 3)
    return Tools(len(sizes), round(mean(schemas), 1), round(mean(signatures), 1), may_write, reads)


def _is_read(tool: dict[str, Any]) -> bool:
    if "kind" in tool:
        return bool(tool["kind"] == "read")
    return seems_to_read(tool.get("function", tool)["name"])


def _sizes(tool: dict[str, Any]) -> tuple[int, int]:
    function = {
        "name": tool["name"],
        "description": tool.get("description") or "",
        "parameters": next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), {}),
    }
    operation = Operation(**function, kind=tool.get("kind", "read"), scope="")
    sent = {"type": "function", "function": _untitled(function)}
    schema = json.dumps(sent, separators=(",", ":"), ensure_ascii=False)
    return estimate_tokens(schema), estimate_tokens(signature(operation))


def _untitled(value: Any) -> Any:
    """LangChain drops a schema's titles before it sends them."""
    if not isinstance(value, dict):
        return value
    return {k: _untitled(v) for k, v in value.items() if k != "title" or not isinstance(v, str)}
