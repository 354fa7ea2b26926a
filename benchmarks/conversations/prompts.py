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


def of_openai(request: Json) -> list[Block]:
    """Reasoning items are left out, since the scripted model does not reason."""
    blocks = [_tool(each, each["parameters"]) for each in request.get("tools", [])]
    if instructions := request.get("instructions"):
        blocks.append(Block("system", instructions))
    for item in request["input"]:
        kind, id = item.get("type", "message"), item.get("call_id", "")
        if kind == "function_call":
            blocks.append(_call(id, item["name"], json.loads(item["arguments"])))
        elif kind != "reasoning":
            role = item["role"].replace("developer", "system") if kind == "message" else "result"
            parts = _parts(item["content" if kind == "message" else "output"])
            blocks += [
                Block(role, part["text"], id, "prompt_cache_breakpoint" in part, n == len(parts))
                for n, part in enumerate(parts, 1)
            ]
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
        replace(read(role, part), is_marked="cache_control" in part)
        for role, part in _in_order(request.get("tools", []), request)
    ]
    if "cache_control" in request:
        blocks[-1] = replace(blocks[-1], is_marked=True)
    return blocks


def of_bedrock(request: Json) -> list[Block]:
    blocks: list[Block] = []
    for role, part in _in_order(request.get("toolConfig", {}).get("tools", []), request):
        if "cachePoint" in part:
            blocks[-1] = replace(blocks[-1], is_marked=True)
        elif tool := part.get("toolSpec"):
            blocks.append(_tool(tool, tool["inputSchema"]["json"]))
        elif call := part.get("toolUse"):
            blocks.append(_call(call["toolUseId"], call["name"], call["input"]))
        elif result := part.get("toolResult"):
            blocks.append(_result(result["toolUseId"], result["content"]))
        else:
            blocks.append(Block(role, part["text"]))
    return blocks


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
