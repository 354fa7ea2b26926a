"""SDK clients without the defaults that would defeat a failure domain."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import httpx

if TYPE_CHECKING:
    from langgraph_sdk.client import LangGraphClient


class ReplyTooLarge(Exception):
    pass


class WrongServer(Exception):
    """Something answers at the address, but not as its manifest says. The words are our own."""


class TooOld(Exception):
    """The expert runs a version of Bulkheads whose contract differs from ours."""


@contextmanager
def naming_wrong_server(expected: str, *, or_garbled: bool = True) -> Iterator[None]:
    """Raise `WrongServer` for a route that is missing, or else for a reply of another kind."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        if (code := error.response.status_code) < 400 or code in (404, 405, 422, 501):
            raise WrongServer(f"It answers HTTP {code}, so it is no {expected}.") from None
        raise
    except (ValueError, LookupError, TypeError):
        if or_garbled:
            raise WrongServer(f"It answers, but is no {expected}.") from None
        raise


def connect(
    url: str, token: str | None = None, *, max_bytes: int | None = None
) -> "LangGraphClient":
    """A client that never retries or times out by itself, and sends no LangSmith key."""
    from langgraph_sdk.client import LangGraphClient  # slow, and many commands call no server

    async def tame(response: httpx.Response) -> None:
        # Given this, the SDK would spend a minute trying to rejoin a run on a dead server.
        response.headers.pop("location", None)
        if max_bytes is not None:
            if "content-encoding" in response.headers:  # unpacked, it could be any size
                raise ReplyTooLarge
            response.stream = _Limited(response.stream, max_bytes)

    # Idle connections are dropped before a server would, so that no write meets a closing one.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=16, keepalive_expiry=2)
    return LangGraphClient(
        httpx.AsyncClient(
            base_url=url,
            transport=httpx.AsyncHTTPTransport(limits=limits),
            timeout=httpx.Timeout(None, connect=5),
            headers={"Accept-Encoding": "identity"} | (bearer(token) if token else {}),
            event_hooks={"response": [tame]},
        )
    )


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


class _Limited(httpx.AsyncByteStream):
    def __init__(self, stream: object, max_bytes: int) -> None:
        assert isinstance(stream, httpx.AsyncByteStream)
        self._stream: httpx.AsyncByteStream = stream
        self._left = max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left -= len(chunk)
            if self._left < 0:
                raise ReplyTooLarge
            yield chunk

    async def aclose(self) -> None:
        # httpx's stream refers back to its response. That cycle would keep the request's files in
        # memory until the next garbage collection.
        stream, self._stream = self._stream, httpx.ByteStream(b"")
        await stream.aclose()
