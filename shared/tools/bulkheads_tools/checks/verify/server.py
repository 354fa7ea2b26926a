"""The guarantees that every service gives. A check raises `Breach`, or says what it tried."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bulkheads.fleet.sdk import bearer
from bulkheads_tools.checks.verify.target import Breach, Door, Probe, Target

DOORS: list[Door] = [("POST", "/threads/search", {}), ("POST", "/assistants/search", {})]


async def sign_in(target: Target) -> str:
    await _shut_to(target, {"a caller with no token": {}})
    await _shut_to(target, {"Studio's header": {"x-auth-scheme": "langsmith"}})
    await _shut_to(target, {whom: bearer(token) for whom, token in target.false_tokens.items()})
    return f"Refused: no token, Studio's header, {', '.join(target.false_tokens)}."


async def audience(target: Target) -> str:
    tokens = target.misaddressed_tokens
    await _shut_to(target, {whom: bearer(token) for whom, token in tokens.items()})
    return f"Refused: {', '.join(tokens)}."


async def threads(target: Target) -> str:
    async with own_thread(target) as thread:
        await target.ask(target.owner, "GET", f"/threads/{thread}")
        if thread in str(await target.ask(target.stranger, "POST", "/threads/search", {})):
            raise Breach("A search found another user's thread.")
        for method, path, body in [
            ("GET", "", None),
            ("GET", "/state", None),
            ("POST", "/history", {}),
            ("PATCH", "", {"metadata": {"probe": True}}),
            ("POST", "/runs", {"assistant_id": target.name, "input": {"probe": True}}),
            ("DELETE", "", None),
        ]:
            other = bearer(target.stranger.token)
            await target.refuses("another user", other, method, f"/threads/{thread}{path}", body)
    return "Another user could not find, read, change, run on or delete a thread."


async def closed(target: Target) -> str:
    headers, name = bearer(target.owner.token), str(uuid.uuid4())
    item = {"namespace": ["bulkheads-probe"], "key": name}
    try:
        for path, body in [
            ("/store/items/search", {"namespace_prefix": []}),
            ("/runs/crons/search", {}),
            ("/assistants", {"assistant_id": name, "graph_id": target.name, "name": name}),
        ]:
            await target.refuses("a signed-in caller", headers, "POST", path, body)
        await target.refuses(
            "a signed-in caller", headers, "PUT", "/store/items", item | {"value": {}}
        )
    except Breach:
        await target.send(headers, "DELETE", f"/assistants/{name}")
        await target.send(headers, "DELETE", "/store/items", item)
        raise
    async with own_thread(target) as thread:
        await target.refuses("anyone", {}, "GET", f"/internal/debug/thread/{thread}")
    return "The store, crons, new assistants and the server's debug route are closed."


@asynccontextmanager
async def own_thread(target: Target, who: Probe | None = None) -> AsyncIterator[str]:
    who = who or target.owner
    thread = (await target.ask(who, "POST", "/threads", {}))["thread_id"]
    try:
        yield thread
    finally:
        await target.send(bearer(who.token), "DELETE", f"/threads/{thread}")


async def _shut_to(target: Target, callers: dict[str, dict[str, str]]) -> None:
    for whom, headers in callers.items():
        for door in target.doors:
            await target.refuses(whom, headers, *door)
