"""The allowed tools of an MCP server, as operations. Its hints can only add an approval."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from mcp import MCPError, types

from bulkheads.contract.caps import cut
from bulkheads.errors import BulkheadsError, Refused
from bulkheads.expert.adapters.adopting import AdoptedTool, Effect
from bulkheads.expert.adapters.mcp_connection import check_connection
from bulkheads.expert.adapters.mcp_results import value_of, words_of
from bulkheads.expert.adapters.mcp_session import Server, Session
from bulkheads.expert.call import Call, Reply
from bulkheads.expert.operations import Handler, WrongArguments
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
    effects: Mapping[str, Effect]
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
        name, about = tool.name, (tool.description or "").strip().split("\n\n")[0]
        adopted = AdoptedTool(
            name,
            cut(" ".join(about.split()), 500),  # a stranger's words, which each plan pays for
            tool.input_schema,
            is_read,
            self.read_scope if is_read else self.write_scope,
            self.user_argument,
            self.effects.get(name),
            self.examples.get(name, ()),
        )
        if self.user_argument and not adopted.takes(self.user_argument):
            # A misspelt `user_argument` would leave the real one for a caller to fill.
            raise BulkheadsError(
                f"The MCP tool {name!r} has no argument {self.user_argument!r}. Give tools that "
                "take no user a call to mcp() of their own."
            )

        async def run(call: Call, /, **arguments: Any) -> Any:
            session = self._session(call)
            await session.connect()  # first, so that a server that is down leaves no write in doubt
            await adopted.confirm(call, arguments)
            try:
                result = await session.call_tool(name, adopted.with_user(call, arguments))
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

        return adopted.handler(run)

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
