"""The allowed tools of an MCP server, as operations. The server's own hints decide nothing."""

import json
import re
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.utils.json_schema import dereference_refs
from langchain_mcp_adapters.sessions import create_session
from langchain_mcp_adapters.tools import load_mcp_tools
from mcp import ClientSession, McpError, types

from bulkheads.contract import Operation
from bulkheads.contract.caps import cut
from bulkheads.contract.schema import Schema
from bulkheads.errors import BulkheadsError, Refused
from bulkheads.expert.call import Call, Reply
from bulkheads.expert.operations import Handler, WrongArguments, schema_check, schema_handler
from bulkheads.expert.replies import as_reply
from bulkheads.expert.service import Unreachable


@dataclass(frozen=True)
class McpTools:
    connection: Any
    allow: Collection[str]
    reads: Collection[str]
    read_scope: str
    write_scope: str
    user_argument: str | None
    examples: Mapping[str, Sequence[str]]

    def __post_init__(self) -> None:
        if "transport" not in self.connection:
            raise BulkheadsError("The MCP connection needs a `transport`, such as 'stdio'.")
        if stray := sorted({*self.reads, *self.examples} - set(self.allow)):
            raise BulkheadsError(f"The MCP tool {stray[0]!r} is not in `allow`.")

    async def load(self) -> list[Handler]:
        async with self._session() as session:
            tools = {tool.name: tool for tool in await load_mcp_tools(session)}
        if missing := [name for name in self.allow if name not in tools]:
            raise BulkheadsError(
                f"The MCP server has no tool {missing[0]!r}. It has: {', '.join(tools)}."
            )
        return [self._handler(tools[name]) for name in self.allow]

    def _handler(self, tool: Any) -> Handler:
        name, is_read, own = tool.name, tool.name in self.reads, self.user_argument
        schema = _flat(tool.args_schema)
        if own and own not in schema.get("properties", {}):
            # A misspelt `user_argument` would leave the real one for a caller to fill.
            raise BulkheadsError(
                f"The MCP tool {name!r} has no argument {own!r}. Give tools that take no user "
                "a call to mcp() of their own."
            )
        schema["properties"] = {k: v for k, v in schema.get("properties", {}).items() if k != own}
        schema["required"] = [each for each in schema.get("required", []) if each != own]
        names = {key: schema.get(key, {}) for key in ("properties", "patternProperties")}
        known: dict[str, Any] = {key: dict.fromkeys(each, True) for key, each in names.items()}
        known["additionalProperties"] = schema.get("additionalProperties", False) is not False
        check_names = schema_check(name, known)
        check_values = schema_check(name, tool.args_schema, filled=own)

        async def run(call: Call, /, **arguments: Any) -> Reply:
            # Connected first, so that a server that is down leaves no write in doubt.
            async with self._session() as session:
                if not is_read:
                    await call.confirm(f"{name}({json.dumps(arguments, ensure_ascii=False)})")
                try:
                    given = arguments | ({own: call.user} if own else {})
                    result = await session.call_tool(name, given)
                except McpError as error:
                    if error.error.code != types.INVALID_PARAMS:
                        raise
                    raise WrongArguments(name, str(error)) from None
            text = "\n".join(map(_in_words, result.content))
            if result.isError:
                raise Refused(text or f"{name} reported an error.")
            if not text and result.structuredContent:
                text = as_reply(result.structuredContent).answer
            return Reply(
                text or ("Nothing found." if is_read else "Done."), result.structuredContent
            )

        about = " ".join(tool.description.strip().split("\n\n")[0].split())
        operation = Operation(
            name=name,
            description=cut(about, 500) or name,  # planners read it on every request
            kind="read" if is_read else "write",
            scope=self.read_scope if is_read else self.write_scope,
            parameters=schema,
            examples=list(self.examples.get(name, ())),
            verbs=[] if is_read else re.split("[-_]", name.rpartition(".")[2])[:1],
        )
        return schema_handler(
            operation, run, lambda given: check_values(check_names(given)), outside=not is_read
        )

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[ClientSession]:
        """A session for one call, so that no user's call can see what another's left behind."""
        connected = False
        try:
            async with create_session(self.connection) as session:
                await session.initialize()
                connected = True
                yield session
        except (Exception, BaseExceptionGroup) as raised:
            error: BaseException = raised
            while isinstance(error, BaseExceptionGroup):  # the client's task groups wrap it
                error = error.exceptions[0]
            if connected or not isinstance(error, Exception):
                raise error from None
            raise Unreachable(f"its MCP server ({type(error).__name__})") from error


def _flat(schema: dict[str, Any]) -> dict[str, Any]:
    """For the card: with its fields at the top, and not behind `$ref` or `allOf`."""
    if not {"$ref", "allOf"} & schema.keys():
        return dict(schema)
    parts = [*schema.get("allOf", []), *([{"$ref": schema["$ref"]}] if "$ref" in schema else [])]
    own = {key: each for key, each in schema.items() if key != "$ref"}
    options = Schema(dereference_refs(own | {"allOf": parts})).options()
    fields = {k: v for each in options for k, v in each.get("properties", {}).items()}
    required = [k for k in options[0].required if all(k in each.required for each in options)]
    return {"type": "object"} | options[0] | {"properties": fields, "required": required}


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
    return f"(A file: {block.mimeType})"
