"""Makes a real expert misbehave inside its own process, whenever a file says so."""

import asyncio
import dataclasses
import json
import os
import random
import shutil
from pathlib import Path

import jwt
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response

SECRET = "postgresql://root:hunter2@10.1.2.3/shop"
_BODIES = {
    "garbage": lambda: Response(b"\x00\xff<html>Traceback at " + SECRET.encode()),
    "wrong shape": lambda: JSONResponse({"result": {"status": SECRET}}),
    "50 MB": lambda: Response(
        b'{"result": {"expert": "x", "status": "ok", "answer": "%s"}}' % (b"x" * 50_000_000)
    ),
}


def make_faulty(workspace, service):
    """Prepare a workspace's copy of a service for `set_fault`."""
    package = workspace / "services" / service / "src" / service
    shutil.copy(__file__, package)
    with (package / "graph.py").open("a") as graph:
        graph.write(f"\nfrom {service}.faults import install\ninstall(expert, app)\n")


def set_fault(fleet, service, mode=None, *, paths=(), rate=1):
    """`slow`, `raising`, one of `_BODIES`, or `lossy`: do the work, and drop the reply."""
    draft = fleet.home / f"{service}.draft"
    draft.write_text(json.dumps({"mode": mode, "paths": paths, "rate": rate}))
    draft.replace(fleet.home / f"{service}.fault")


def paths_of(scope):
    """An approved write is also known as `/approved`."""
    token = Headers(scope=scope).get("authorization", "").removeprefix("Bearer ")
    claims = jwt.decode(token, options={"verify_signature": False}) if token else {}
    is_write = scope["path"] == "/tasks" and "approval" in claims
    return {scope["path"], "/approved"} if is_write else {scope["path"]}


def install(expert, app):
    path = Path(os.environ["BULKHEADS_HOME"]) / f"{expert.name}.fault"

    async def fault():
        try:
            return json.loads(await asyncio.to_thread(path.read_text))
        except FileNotFoundError:
            return {"mode": None}

    def spoiled(function):
        async def run(*arguments, **named):
            mode = (await fault())["mode"]
            if mode == "slow":
                await asyncio.sleep(3600)
            if mode == "raising":
                raise RuntimeError(SECRET)
            return await function(*arguments, **named)

        return run

    def on_the_wire(inner):
        async def serve(scope, receive, send):
            if scope["type"] != "http" or scope["path"] == "/health":
                return await inner(scope, receive, send)
            now = await fault()
            if now["mode"] in _BODIES:
                return await _BODIES[now["mode"]]()(scope, receive, send)
            chosen = now["mode"] == "lossy" and paths_of(scope) & set(now["paths"])
            if not (chosen and random.random() < now["rate"]):
                return await inner(scope, receive, send)
            await inner(scope, receive, lambda _: asyncio.sleep(0))
            # The server closes the connection of a reply that stops short.
            start = {"type": "http.response.start", "status": 200}
            return await send(start | {"headers": [(b"content-length", b"9")]})

        return serve

    handlers = expert._blueprint.handlers
    for name, handler in handlers.items():
        handlers[name] = dataclasses.replace(handler, function=spoiled(handler.function))
    app.add_middleware(on_the_wire)
