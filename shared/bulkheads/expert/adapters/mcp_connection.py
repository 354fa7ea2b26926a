"""An author's `connection`, checked and turned into a transport of the MCP SDK."""

import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

import httpx
import httpx2
from mcp import StdioServerParameters
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from bulkheads.errors import BulkheadsError

Hooks = Mapping[str, Callable[[Any], Awaitable[None]]]
"""httpx's event hooks for `request` and `response`."""

_EVENT_BYTES = 64_000_000
"""The SDK's own limit of 1 MB would lose any result that holds a screenshot."""
_HTTP = ("url", "headers", "auth", "timeout", "sse_read_timeout", "httpx_client_factory")
_KEYS = {
    "stdio": ("command", "args", "env", "cwd", "encoding", "encoding_error_handler"),
    "sse": _HTTP,
    **dict.fromkeys(["streamable_http", "streamable-http", "http"], (*_HTTP, "terminate_on_close")),
}
"""By transport. The first key is required."""


def check_connection(connection: Mapping[str, Any]) -> None:
    if (transport := connection.get("transport")) not in _KEYS:
        raise BulkheadsError(
            "The MCP connection needs a `transport`: 'streamable_http', 'stdio' or 'sse'."
        )
    keys = (*_KEYS[transport], "session_kwargs")
    if not connection.get(keys[0]):
        raise BulkheadsError(f"An MCP connection by {transport} needs a `{keys[0]}`.")
    if stray := sorted(connection.keys() - {"transport", *keys}):
        raise BulkheadsError(
            f"An MCP connection by {transport} has no key {stray[0]!r}. It has: {', '.join(keys)}."
        )


def transport_of(connection: Mapping[str, Any], hooks: Hooks) -> Transport:
    given = {key: value for key, value in connection.items() if value is not None}
    if given["transport"] == "stdio":
        own = {key: given[key] for key in _KEYS["stdio"] if key in given}
        env = {name: _expanded(value) for name, value in given.get("env", {}).items()}
        return stdio_client(StdioServerParameters(**own | {"env": env}))
    http = _http_client(given, hooks)
    if given["transport"] == "sse":
        return sse_client(
            given["url"],
            httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
            max_sse_event_size=_EVENT_BYTES,
        )
    return _streamable(given, http)


@asynccontextmanager
async def _streamable(given: Mapping[str, Any], http: httpx2.AsyncClient) -> AsyncIterator[Any]:
    transport = streamable_http_client(
        given["url"],
        http_client=http,
        terminate_on_close=given.get("terminate_on_close", True),
        max_sse_event_size=_EVENT_BYTES,
        keep_open_on_network_error=True,
    )
    async with http, transport as streams:
        yield streams


def _http_client(given: Mapping[str, Any], hooks: Hooks) -> httpx2.AsyncClient:
    seconds = _seconds(given.get("timeout", 30)), _seconds(given.get("sse_read_timeout", 300))
    auth = given.get("auth")
    http = given.get("httpx_client_factory", httpx2.AsyncClient)(
        headers=given.get("headers"),
        timeout=httpx2.Timeout(seconds[0], read=seconds[1]),
        auth=_HttpxAuth(auth) if isinstance(auth, httpx.Auth) else auth,
    )
    if not isinstance(http, httpx2.AsyncClient):
        raise BulkheadsError("`httpx_client_factory` must return an `httpx2.AsyncClient`.")
    for event, hook in hooks.items():
        http.event_hooks[event].append(hook)
    return http


class _HttpxAuth(httpx2.Auth):
    """The SDK uses httpx2, which takes neither an `Auth` of httpx nor the requests it makes."""

    def __init__(self, auth: httpx.Auth) -> None:
        self._auth: Any = auth

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        flow, response = self._auth.async_auth_flow(request), None
        while True:
            try:
                step = await flow.asend(response)
            except StopAsyncIteration:
                return
            if isinstance(step, httpx.Request):
                headers, content = step.headers.raw, await step.aread()
                step = httpx2.Request(step.method, str(step.url), headers=headers, content=content)
            response = yield step


def _seconds(time: float | timedelta) -> float:
    return time.total_seconds() if isinstance(time, timedelta) else time


def _expanded(value: str) -> str:
    """Only `${NAME}` is replaced, so that a dollar sign in a password stays."""
    return re.sub(r"\$\{([^}]+)\}", lambda found: os.environ.get(found[1], found[0]), value)
