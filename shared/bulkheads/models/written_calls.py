"""Tool calls that a server has left in a reply's text. They are no words for a user."""

import json
import re
from collections.abc import Collection
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.messages.tool import tool_call

MARK = (
    r"<[|｜]?(?:\w+:)?(?:tool[_▁]?(?:call|use)|function_call|tools)s?[\w▁|｜]*>"
    r"|<function=|<invoke name="
    r"|\[TOOL_(?:CALLS|REQUEST)\]|<\|(?:python_tag|START_ACTION)\|>|\bto=functions\."
    r"|```tool_(?:code|call)"
)
"""How the chat templates of open models begin a call."""
_CALL_FOLLOWS = r'(?=[\w"]| *(?:\n|\Z)|\s*[{\[<`]| +[\w.]+!?[(\[{<\n])'
_MARKED = re.compile(rf"(?P<mark>{MARK}){_CALL_FOLLOWS}|```.*?```|`[^`\n]+`", re.I | re.S)
_ARGUMENTS = ("arguments", "parameters", "args", "input")
_GIVEN = rf"""["'](?:{"|".join(_ARGUMENTS)})["']\s*:"""
_NAMED = r"""["'](?:name|function|tool|tool_name|action)["']\s*:\s*["']"""
_WRAPPING = re.compile(rf"(?:[\s,;]|{MARK}|</\w+>|\[END_TOOL_REQUEST\]|```(?:json)?)*", re.I)


def has_call(text: str, tools: Collection[str] = ()) -> bool:
    """Whether it has a template's mark outside of code, is a call, or calls one of these tools."""
    if _mark(text) is not None or recovered(text, tools)[1]:
        return True
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    forms = [
        rf"""{_NAMED}{name}["']\s*,\s*{_GIVEN}|\}}\s*,\s*{_NAMED}{name}["']\s*\}}""",
        rf"""<function={name}>|<invoke name="{name}\"|^ *<{name}>""",
        rf"""^ *\[?\{{\s*{_NAMED}{name}["']""",
        rf"""^ *\[?(?:print\()?(?:\w+\.)?{name}!?\((?:\w+ ?=|[)"'{{]|.*\) *$)""",
    ]
    return bool(tools and re.search("|".join(forms), text, re.M))


def recovered(text: str, tools: Collection[str]) -> tuple[str, list[ToolCall]]:
    """The words and the calls of a reply that is calls in JSON, or has only those after a mark.

    Data may have a name and parameters too, so with no mark it needs a tool's name or `arguments`.
    """
    start = _mark(text)
    calls = _calls(text[start:])
    if start is None and '"arguments"' not in text and any(c["name"] not in tools for c in calls):
        return text, []
    return (text[: start or 0].strip(), calls) if calls else (text, [])


def _mark(text: str) -> int | None:
    return next((each.start() for each in _MARKED.finditer(text) if each["mark"]), None)


def _calls(text: str) -> list[ToolCall]:
    values: list[Any] = []
    at = 0
    try:
        while (skipped := _WRAPPING.match(text, at)) and skipped.end() < len(text):
            value, at = json.JSONDecoder(strict=False).raw_decode(text, skipped.end())
            values += value if isinstance(value, list) else [value]
        return [_call(each) for each in values]
    except (ValueError, RecursionError):
        return []


def _call(value: Any) -> ToolCall:
    """Raises `ValueError` for any other data."""
    match value:
        case {"function": dict(inner)}:
            return _call(inner)
        case {"name": str(name), **rest} if not rest:
            return tool_call(name=name, args={}, id=None)
        case {"name": str(name), **rest} if len(keys := rest.keys() - {"id", "type"}) == 1:
            given = rest[key] if (key := keys.pop()) in _ARGUMENTS else None
            if isinstance(given := json.loads(given) if isinstance(given, str) else given, dict):
                return tool_call(name=name, args=given, id=None)
    raise ValueError
