"""The allowed tools of an MCP server, as operations. Its hints can only add an approval."""

import inspect
import logging
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from langchain_core.utils.json_schema import dereference_refs
from mcp import MCPError, types

from bulkheads.contract import Operation
from bulkheads.contract.caps import cut
from bulkheads.contract.effects import labelled
from bulkheads.contract.schema import Schema
from bulkheads.errors import BulkheadsError, Refused
from bulkheads.expert.adapters.mcp_connection import check_connection
from bulkheads.expert.adapters.mcp_results import value_of, words_of
from bulkheads.expert.adapters.mcp_session import Server, Session
from bulkheads.expert.call import Call, Reply
from bulkheads.expert.operations import Handler, WrongArguments, schema_check, schema_handler
from bulkheads.expert.service import Unreachable

logger = logging.getLogger(__name__)

_TURNED_AWAY = "That could not be done right now, and nothing was changed. Please ask again later."


@dataclass(frozen=True)
class McpTools:
    server: Server
    allow: Collection[str]
    reads: Collection[str]
    read_scope: str
    write_scope: str
    user_argument: str | None
    examples: Mapping[str, Sequence[str]]
    effects: Mapping[str, Callable[..., str]]
    probed: Collection[str]

    def __post_init__(self) -> None:
        if isinstance(self.allow, str) or isinstance(self.reads, str):
            raise BulkheadsError("`allow` and `reads` take a list of names or patterns, not text.")
        named = [each for each in self.reads if not re.search(r"[*?\[]", each)]
        given = [*named, *self.examples, *self.effects, *self.probed]
        self._check_names(_matching(self.allow, given), named)
        check_connection(self.server.connection)

    async def load(self) -> list[Handler]:
        async with aclosing(Session(self.server)) as session:
            tools = {tool.name: tool for tool in await session.list_tools()}
        if missing := [each for each in self.allow if not _matching([each], tools)]:
            raise BulkheadsError(
                f"The MCP server has no tool {missing[0]!r}. It has: {', '.join(tools)}."
            )
        allowed = _matching(self.allow, tools)
        if missing := [each for each in self.reads if not _matching([each], allowed)]:
            raise BulkheadsError(f"{missing[0]!r} in `reads` matches no allowed MCP tool.")
        reads = self._reads(allowed, tools)
        self._check_names(allowed, reads)
        return [self._handler(tools[name], name in reads) for name in allowed]

    def _reads(self, allowed: list[str], tools: Mapping[str, types.Tool]) -> list[str]:
        """A pattern also meets tools that its author never saw, so the server may overrule it."""
        hints = {name: tool.annotations or types.ToolAnnotations() for name, tool in tools.items()}
        marks_reads = any(each.read_only_hint for each in hints.values())

        def may_write(hint: types.ToolAnnotations) -> bool:
            if hint.read_only_hint is None:
                return marks_reads or bool(hint.destructive_hint)
            return not hint.read_only_hint

        matched = _matching(self.reads, allowed)
        if doubted := [n for n in matched if n not in self.reads and may_write(hints[n])]:
            logger.warning(
                "These MCP tools need approval, because their server does not call them "
                "read-only: %s. If one changes nothing, put its whole name in `reads`.",
                ", ".join(doubted),
            )
        return [name for name in matched if name not in doubted]

    def _check_names(self, allowed: Collection[str], reads: Collection[str]) -> None:
        if stray := sorted({*reads, *self.examples} - set(allowed)):
            raise BulkheadsError(f"The MCP tool {stray[0]!r} is not in `allow`, or does not exist.")
        for what, names in (("a probe", self.probed), ("an effect", self.effects)):
            if stray := [name for name in names if name not in allowed or name in reads]:
                raise BulkheadsError(
                    f"The MCP tool {stray[0]!r} has {what}, but is no allowed write."
                )

    def _handler(self, tool: types.Tool, is_read: bool) -> Handler:
        name, own = tool.name, self.user_argument
        schema = _flat(tool.input_schema)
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
        check_values = schema_check(name, tool.input_schema, filled=own)
        if effect := self.effects.get(name):
            _check_effect(name, effect, schema)

        async def run(call: Call, /, **arguments: Any) -> Any:
            session = self._session(call)
            await session.connect()  # first, so that a server that is down leaves no write in doubt
            if not is_read:
                await call.confirm(effect(**arguments) if effect else labelled(name, arguments))
            try:
                result = await session.call_tool(
                    name, arguments | ({own: call.user} if own else {})
                )
            except Unreachable as error:
                if is_read:
                    raise
                logger.warning("%s was not made, because it could not reach %s.", name, error)
                raise Refused(_TURNED_AWAY) from None
            except MCPError as error:
                if error.code != types.INVALID_PARAMS:
                    raise
                raise WrongArguments(name, str(error)) from None
            if result.is_error:
                raise Refused(words_of(result) or f"{name} reported an error.")
            return value_of(result) or Reply("Nothing found." if is_read else "Done.")

        about = " ".join((tool.description or "").strip().split("\n\n")[0].split())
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

    def _session(self, call: Call) -> Session:
        """The task's own, so that no other task or user can see what its calls leave behind."""
        attempt, key = call._attempt, repr(sorted(self.server.connection.items()))
        if key not in attempt.sessions:
            attempt.sessions[key] = Session(self.server)
            attempt.closing.push_async_callback(attempt.sessions[key].aclose)
        session: Session = attempt.sessions[key]
        return session


def _matching(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """In the order of the patterns, and each name once."""
    found = (n for each in patterns for n in names if n == each or fnmatchcase(n, each))
    return list(dict.fromkeys(found))


def _check_effect(name: str, effect: Callable[..., str], schema: dict[str, Any]) -> None:
    try:
        for given in (schema["required"], [*schema["required"], *schema["properties"]]):
            inspect.signature(effect).bind(**dict.fromkeys(given))
    except TypeError as error:
        raise BulkheadsError(
            f"The effect of {name} must take each of its arguments as a keyword, with a default "
            f"for each that is optional: {error}."
        ) from None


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
