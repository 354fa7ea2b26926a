"""Calling the LangGraph API of the server that our routes are a part of."""

from typing import Any

import httpx
from fastapi import HTTPException, Request

_SIGN_IN = ("authorization", "x-api-key")


async def ask_own_server(request: Request, method: str, path: str, json: Any = None) -> Any:
    """Make a request with the sign-in of this one, in this process. A 404 gives None."""
    headers = {name: request.headers[name] for name in _SIGN_IN if name in request.headers}
    transport = httpx.ASGITransport(request.app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        response = await http.request(method, path, headers=headers, json=json)
    if response.status_code == 404:
        return None
    if response.is_error:
        raise HTTPException(503, f"The conversation's thread gave HTTP {response.status_code}.")
    return response.json() if response.content else {}
