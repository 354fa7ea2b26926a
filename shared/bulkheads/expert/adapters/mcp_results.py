"""What an MCP tool returned, as an operation's words or data."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.client import MCPMessage, SendNext
from pydantic import TypeAdapter, ValidationError

from bulkheads.contract.effects import in_lines
from bulkheads.expert.call import Reply

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


async def repair_result(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Client middleware. The SDK would drop a whole result for a small fault in its form."""
    result = await call_next(message)
    if message.method == "tools/list":
        return result | {"tools": [_repaired_tool(each) for each in result["tools"]]}
    if message.method != "tools/call" or result.keys().isdisjoint(["content", "structuredContent"]):
        return result
    blocks = result.get("content") or []
    repaired = {"content": list(_readable(blocks if isinstance(blocks, list) else [blocks]))}
    if not isinstance(data := result.get("structuredContent"), dict | None):
        return result | repaired | {"structuredContent": {"result": data}}
    return result | repaired


def _repaired_tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Many leave the type out. Nothing is checked by the output schema."""
    own = {key: each for key, each in tool.items() if key != "outputSchema"}
    return own | {"inputSchema": {"type": "object"} | tool["inputSchema"]}


def _readable(blocks: list[Any]) -> Iterator[Any]:
    for block in blocks:
        try:
            yield _BLOCK.validate_python(block).model_dump(
                mode="json", by_alias=True, exclude_none=True
            )
        except ValidationError:
            text = block.get("text") if isinstance(block, dict) else block
            yield {"type": "text", "text": text if isinstance(text, str) else "(Other content)"}


def value_of(result: types.CallToolResult) -> Any:
    """A `Reply` if the result has words. Or else its data, to be worded like any operation's."""
    parts, data = _parts(result), result.structured_content
    if not parts:
        return data
    if not any(isinstance(each, str) for each in parts):
        value = parts[0] if len(parts) == 1 else parts
        if data is None or isinstance(data.get("result"), str):  # only the text has the structure
            return value
        if data in (value, {"result": value}, {"result": parts}):
            return data
    return Reply(words_of(result), data)


def words_of(result: types.CallToolResult) -> str:
    parts = _parts(result) or [result.structured_content or ""]
    return "\n".join(map(in_lines, parts))


def _parts(result: types.CallToolResult) -> list[Any]:
    return [_parsed(text) for text in map(_in_words, result.content) if text.strip()]


def _parsed(text: str) -> Any:
    """Servers send an object or a list as the text of its JSON."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict | list):
            return value
    return text


def _in_words(block: types.ContentBlock) -> str:
    """What is not text is named, since an answer cannot carry it."""
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"(A file: {block.resource.uri})"
        case types.ResourceLink():
            return f"{block.title or block.name}: {block.uri}"
    return f"(A file: {block.mime_type})"
