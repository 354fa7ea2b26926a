"""Each provider's request as one list of blocks, in the order in which its cache reads them."""

import json
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.conversations.cases import Json


@dataclass(frozen=True)
class Block:
    kind: str
    """The role of a text, or `tool` for a definition, `call` or `result`."""
    content: Any
    call_id: str = ""
    is_marked: bool = False
    ends_message: bool = True
    sent: Any = None
    """As its client sent it, without a mark."""


def of_openai(request: Json) -> list[Block]:
    """Reasoning items are left out, since the scripted model does not reason."""
    blocks = [_as(_tool(each, each["parameters"]), each) for each in request.get("tools", [])]
    if instructions := request.get("instructions"):
        blocks.append(Block("system", instructions, sent=instructions))
    for item in request["input"]:
        kind, id = item.get("type", "message"), item.get("call_id", "")
        if kind == "function_call":
            blocks.append(_as(_call(id, item["name"], json.loads(item["arguments"])), item))
        elif kind != "reasoning":
            role = item["role"].replace("developer", "system") if kind == "message" else "result"
            parts = _parts(item["content" if kind == "message" else "output"])
            for n, part in enumerate(parts, 1):
                block = Block(role, part["text"], id, "prompt_cache_breakpoint" in part)
                block = replace(block, ends_message=n == len(parts))
                blocks.append(_as(block, part if kind == "message" else item))
    return blocks


def of_anthropic(request: Json) -> list[Block]:
    def read(role: str, part: Json) -> Block:
        if role == "tool":
            return _tool(part, part["input_schema"])
        if part["type"] == "tool_use":
            return _call(part["id"], part["name"], part["input"])
        if part["type"] == "tool_result":
            return _result(part["tool_use_id"], part["content"])
        return Block(role, part["text"])

    blocks = [
        replace(_as(read(role, part), part), is_marked="cache_control" in part)
        for role, part in _in_order(request.get("tools", []), request)
    ]
    if "cache_control" in request:
        blocks[-1] = replace(blocks[-1], is_marked=True)
    return blocks


def of_bedrock(request: Json) -> list[Block]:
    def read(role: str, part: Json) -> Block:
        if tool := part.get("toolSpec"):
            return _tool(tool, tool["inputSchema"]["json"])
        if call := part.get("toolUse"):
            return _call(call["toolUseId"], call["name"], call["input"])
        if result := part.get("toolResult"):
            return _result(result["toolUseId"], result["content"])
        return Block(role, part["text"])

    blocks: list[Block] = []
    for role, part in _in_order(request.get("toolConfig", {}).get("tools", []), request):
        if "cachePoint" in part:
            blocks[-1] = replace(blocks[-1], is_marked=True)
        else:
            blocks.append(_as(read(role, part), part))
    return blocks


def _as(block: Block, sent: Json) -> Block:
    marks = ("prompt_cache_breakpoint", "cache_control")
    return replace(block, sent={key: each for key, each in sent.items() if key not in marks})


def _in_order(tools: list[Json], request: Json) -> list[tuple[str, Json]]:
    sections = [("tool", tools), ("system", request.get("system", []))]
    sections += [(each["role"], each["content"]) for each in request["messages"]]
    return [(role, part) for role, content in sections for part in _parts(content)]


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _tool(tool: Json, parameters: Json) -> Block:
    about = {"name": tool["name"], "description": tool.get("description", "")}
    return Block("tool", about | {"parameters": parameters})


def _call(id: str, name: str, arguments: Json) -> Block:
    return Block("call", {"name": name, "arguments": arguments}, id)


def _result(id: str, content: str | list[Json]) -> Block:
    return Block("result", "".join(each["text"] for each in _parts(content)), id)
