"""Put into each service of the `watched` fleet, to see it from inside. It changes no answer."""

import asyncio
import json
from pathlib import Path

import jwt
from starlette.routing import Mount, WebSocketRoute

ROUTES = "/routes-for-tests"


def install(app):
    app.add_middleware(Tap, served=app)


class Tap:
    """Lists the routes that the server really has, and notes each request in its run folder."""

    def __init__(self, app, served):
        self.app, self.served = app, served

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if scope["path"] == ROUTES:
            body = json.dumps(list(walk(self.served.routes))).encode()
            await send({"type": "http.response.start", "status": 200})
            return await send({"type": "http.response.body", "body": body})

        async def noting():
            message = await receive()
            if message.get("body"):
                await asyncio.to_thread(note, scope, message["body"])
            return message

        return await self.app(scope, noting, send)


def walk(routes, prefix=""):
    """Each route's method and path, and whether it is ours rather than the server's."""
    for route in routes:
        if hasattr(route, "original_router"):  # one that FastAPI included
            yield from walk(route.original_router.routes, prefix + route.include_context.prefix)
        elif isinstance(route, Mount) and route.routes:
            yield from walk(route.routes, prefix + route.path)
        elif isinstance(route, WebSocketRoute):
            yield "SOCKET", prefix + route.path, False
        else:
            ours = not getattr(route, "endpoint", route).__module__.startswith("langgraph")
            methods = set(getattr(route, "methods", None) or ["GET", "POST"]) - {"HEAD"}
            yield from ((method, prefix + route.path, ours) for method in sorted(methods))


def note(scope, body):
    headers = {name.decode(): value.decode() for name, value in scope["headers"]}
    try:
        token = headers.pop("authorization", "").removeprefix("Bearer ")
        claims = jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        claims = {}
    headers.pop("x-api-key", None)
    seen = {"path": scope["path"], "headers": headers, "claims": claims, "body": body.decode()}
    with Path("requests.jsonl").open("a") as file:
        file.write(json.dumps(seen) + "\n")
