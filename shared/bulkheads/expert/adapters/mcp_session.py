"""A session at an MCP server, and whether a request that failed there can have been carried out."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from pydantic import ValidationError

from bulkheads.errors import BulkheadsError
from bulkheads.expert.adapters.mcp_connection import transport_of
from bulkheads.expert.adapters.mcp_results import repair_result
from bulkheads.expert.service import Unreachable

T = TypeVar("T")

_CLOSE_SECONDS = 1
"""How long a task's result waits for its session to close. After that, it closes unwatched."""
_NOT_ADMITTED = (401, 402, 403, 407, 429)
_NOT_RUN = (*_NOT_ADMITTED, 307, 308, 404, 405, 413, 415)
"""The HTTP statuses that come before any tool runs. A gateway's 502 or 503 may come after."""

_holders: set[asyncio.Task[None]] = set()


class NotMcp(Exception):
    """The server, or a gateway before it, answered with something else."""


@dataclass
class Server:
    connection: Mapping[str, Any]
    has_handshake: bool = True
    """False once it has shown that it speaks only the protocol of 2026-07-28 or later."""


class Session:
    """It connects at its first use. Any asyncio task may use it, and one must close it."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._client: Client | None = None
        self._close: Callable[[], Awaitable[object]] | None = None
        self._fault: asyncio.Future[BaseException] = asyncio.Future()
        self._statuses: list[int | None] = []
        """Of each HTTP try of the request that is under way. `None` is a try with no response."""
        self._one_at_a_time = asyncio.Lock()

    async def connect(self) -> Client:
        """Raises `Unreachable`."""
        async with self._one_at_a_time:
            try:
                self._client = self._client or await self._negotiate()
            except BulkheadsError:
                raise
            except Exception as error:
                raise self._unreachable(error) from error
            return self._client

    async def list_tools(self) -> list[types.Tool]:
        client = await self.connect()
        try:
            page = await self._watched(client.list_tools())
            tools = list(page.tools)
            while page.next_cursor:
                page = await self._watched(client.list_tools(cursor=page.next_cursor))
                tools += page.tools
        except Exception as error:
            raise self._unreachable(error) from error
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Raises `Unreachable` only if the tool cannot have run."""
        client = await self.connect()
        async with self._one_at_a_time:
            try:
                return await self._watched(client.call_tool(name, arguments))
            except Exception as error:
                tries = self._statuses
                if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                    tries = tries[:-1]
                if self._statuses and all(each in _NOT_RUN for each in tries):
                    raise self._unreachable(error) from error
                raise

    async def aclose(self) -> None:
        """It raises nothing, because a fault now must not cost a task its result."""
        close, self._close = self._close, None
        if close:
            await close()

    async def _negotiate(self) -> Client:
        """The handshake comes first, though the SDK would try it last.

        Only the handshake gives an HTTP server a session in which to keep its state, and some
        servers stop at any request that comes before it.
        """
        if self._server.has_handshake:
            try:
                return await self._open("legacy")
            except MCPError as error:
                if error.code == types.CONNECTION_CLOSED or self._status in _NOT_ADMITTED:
                    raise
            await self.aclose()
        client = await self._open("auto")
        self._server.has_handshake = client.session.initialize_result is not None
        return client

    async def _open(self, mode: str) -> Client:
        """A client must be closed by the asyncio task that opened it, so it gets its own."""
        connection, scope, is_open = self._server.connection, anyio.CancelScope(), asyncio.Event()
        transport = transport_of(connection, {"request": self._sent, "response": self._answered})
        options: dict[str, Any] = {"message_handler": self._received}
        options |= connection.get("session_kwargs") or {}
        client = Client(
            transport, mode=mode, middleware=[repair_result], validate_tool_results=False, **options
        )
        fault = self._fault = asyncio.Future()

        async def hold() -> None:
            try:
                with scope:
                    async with client:
                        is_open.set()
                        await anyio.sleep_forever()
            except Exception as error:
                _fail(fault, error)

        async def close() -> None:
            scope.cancel()
            await asyncio.wait([holder], timeout=_CLOSE_SECONDS)

        holder, self._close = asyncio.create_task(hold()), close
        _holders.add(holder)
        holder.add_done_callback(_holders.discard)
        await self._watched(is_open.wait())
        return client

    async def _watched(self, request: Awaitable[T]) -> T:
        """Its result, or else a fault after which the SDK would wait for ever."""
        self._statuses = []
        work = asyncio.ensure_future(request)
        either: list[asyncio.Future[Any]] = [work, self._fault]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                return work.result()
            raise self._fault.result()
        finally:
            work.cancel()

    async def _sent(self, request: httpx2.Request) -> None:
        if await _request_id(request) is not None:
            self._statuses.append(None)

    async def _answered(self, response: httpx2.Response) -> None:
        if (id := await _request_id(response.request)) is None:
            return
        self._statuses[-1:] = [response.status_code]
        if self._server.connection["transport"] == "sse":
            # The connection's `auth` may yet sign in and try again.
            signs_in = self._server.connection.get("auth") and self._statuses in ([401], [403])
            if response.is_error and not signs_in:
                _fail(self._fault, NotMcp(f"It answered HTTP {response.status_code}."))
        elif response.status_code == 200 and "/json" in response.headers.get("content-type", ""):
            reply = _object(await response.aread())
            if "error" not in reply and ("method" in reply or str(reply.get("id")) != str(id)):
                _fail(self._fault, NotMcp("Its reply is no answer to the request."))

    async def _received(self, message: object) -> None:
        """A line that is not JSON-RPC at all is skipped, since some servers print their logs."""
        if isinstance(message, ValidationError):
            given = (each["input"] for each in message.errors())
            if any(isinstance(each, dict) and {"jsonrpc", "id"} <= each.keys() for each in given):
                _fail(self._fault, NotMcp("Its reply is not valid JSON-RPC."))

    @property
    def _status(self) -> int | None:
        return self._statuses[-1] if self._statuses else None

    def _unreachable(self, error: Exception) -> Unreachable:
        status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else None
        status = status or self._status or 200
        cause = f"HTTP {status}" if status >= 300 else type(error.__cause__ or error).__name__
        return Unreachable(f"its MCP server ({cause})")


def _fail(fault: asyncio.Future[BaseException], error: BaseException) -> None:
    while isinstance(error, BaseExceptionGroup):  # the client's task groups wrap it
        error = error.exceptions[0]
    if not fault.done():
        fault.set_result(error)


async def _request_id(request: httpx2.Request) -> Any:
    """None for a notification, a reply of ours, or a request that an `auth` makes."""
    message = _object(await request.aread())
    return message.get("id") if "method" in message else None


def _object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(body), dict):
            return value
    return {}
