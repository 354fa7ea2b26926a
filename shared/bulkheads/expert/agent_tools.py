"""An expert's operations as tools for its own model."""

import json
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool

from bulkheads.contract import Operation, Result, fingerprint
from bulkheads.contract.caps import cut
from bulkheads.models.brief import brief

_RESULT_CHARS = 16_000
_OWN_TOOLS = ("ask_user", "hand_over", "hand_back", "verdict")
_ANY_PLAIN = [{"type": each} for each in ("string", "number", "boolean")]

Work = Callable[[dict[str, Any]], Awaitable[str]]
Run = Callable[[str, dict[str, Any]], Awaitable[Result]]
"""From an operation's name and arguments to its result."""


class _Tool(BaseTool):
    """`StructuredTool` would keep arguments with names such as `config` for itself."""

    work: Work

    async def _arun(self, /, **arguments: Any) -> str:
        return await self.work(arguments)

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError("Operations run only in the event loop.")


def make_tool(work: Work, name: str, about: str, schema: dict[str, Any]) -> BaseTool:
    return _Tool(name=name, description=about, args_schema=schema, work=work)


def operation_tool(
    operation: Operation, run: Callable[[str, dict[str, Any]], Awaitable[str]]
) -> BaseTool:
    schema = json.loads(json.dumps(operation.parameters), object_hook=_portable)
    name = _tool_name(operation.name)
    return make_tool(partial(run, operation.name), name, operation.description, schema)


def for_model(result: Result) -> str:
    if result.status != "ok":
        return f"{result.status}: {result.answer}"
    parts = [] if result.laid_out else [result.answer]
    parts += [] if result.data is None else [brief(result.data)]
    return cut("\n".join(parts) or result.answer, _RESULT_CHARS)


def _tool_name(name: str) -> str:
    """MCP allows dots and 128 characters, and providers do not."""
    if re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) and name not in _OWN_TOOLS:
        return name
    words = re.sub(r"[^A-Za-z0-9]", "_", name)[-55:]
    return f"t{fingerprint(name)[:7]}_{words}"


def _portable(keywords: dict[str, Any]) -> dict[str, Any]:
    """Providers refuse a pattern with Unicode classes, and an array with no `items`.

    The operation still checks its arguments as its author wrote them.
    """
    if isinstance(pattern := keywords.get("pattern"), str) and re.search(r"\\[pP]\{", pattern):
        del keywords["pattern"]
    kinds, items = keywords.get("type"), keywords.get("items")
    is_array = "array" in (kinds if isinstance(kinds, list) else [kinds])
    if is_array and not (items and isinstance(items, dict)):
        members = keywords.get("prefixItems") or items  # a tuple's, in either draft of the standard
        typed = filter(None, members) if isinstance(members, list) else ()
        options = list({json.dumps(each): each for each in typed}.values()) or _ANY_PLAIN
        keywords["items"] = options[0] if len(options) == 1 else {"anyOf": options}
    return keywords
