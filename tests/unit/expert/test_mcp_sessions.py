"""A real server on the MCP SDK, by each transport."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager
from datetime import timedelta

import httpx
import psutil
import pytest
from starlette.responses import JSONResponse

from bulkheads import Expert
from bulkheads.testing import ScriptedModel, run_expert
from tests.fleets import eventually
from tests.stand_ins import mcp_basket
from tests.stand_ins.loopback import serving
from tests.stand_ins.mcp_basket import basket_server

COMMAND = {"transport": "stdio", "command": sys.executable, "args": [mcp_basket.__file__]}
SCOPES = {"read_scope": "r", "write_scope": "w"}


def shop(connection):
    """Its tools come from two calls of `mcp`, as they do where their scopes differ."""
    expert = Expert("shop", "Sells fruit.")
    expert.mcp(connection, allow=["pick"], reads=["pick"], **SCOPES)
    reads = ["look", "weigh", "about"]
    expert.mcp(dict(connection), allow=[*reads, "order"], reads=reads, **SCOPES)
    return expert


@asynccontextmanager
async def reached_by(transport, gateway=lambda app: app):
    if transport == "stdio":
        yield COMMAND
        return
    server = basket_server()
    app, path = (
        (server.sse_app(), "sse") if transport == "sse" else (server.streamable_http_app(), "mcp")
    )
    async with serving(gateway(app)) as url:
        yield {"transport": transport, "url": f"{url}/{path}"}


def gateway(answer):
    """`answer(method, message, headers)` may return a response in the server's place."""

    def before(app):
        async def serve(scope, receive, send):
            if scope["type"] != "http":
                return await app(scope, receive, send)
            first, body = await receive(), b""
            while (body := body + first.get("body", b"")) and first.get("more_body"):
                first = await receive()
            replayed = [first | {"body": body}]

            async def again():
                return replayed.pop() if replayed else await receive()

            headers = {key.decode(): value.decode() for key, value in scope["headers"]}
            own = answer(scope["method"], json.loads(body) if body[:1] == b"{" else {}, headers)
            return await (own or app)(scope, again, send)

        return serve

    return before


def pick_and_look(request):
    """The fruit is the request. The answer is what the basket holds once it has been picked."""
    *_, fruit = (each["content"] for each in request["messages"] if each["role"] == "user")
    seen = [each["content"] for each in request["messages"] if each["role"] == "tool"]
    steps = [("pick", {"fruit": fruit}), ("look", {})][len(seen) :]
    return ScriptedModel.tools(steps[0]) if steps else seen[-1].splitlines()[0]


@pytest.mark.parametrize("transport", ["stdio", "streamable_http", "sse"])
async def test_each_task_has_one_session_of_its_own_and_a_write_is_approved(transport, model):
    model.script(pick_and_look)
    async with reached_by(transport) as there, run_expert(shop(there), model=model) as expert:
        together = await asyncio.gather(expert.ask("fig"), expert.ask("plum"))
        assert [each.answer for each in together] == ["fig", "plum"]
        assert (await expert.call("look")).answer == "Empty."
        (proposal,) = (await expert.call("order", fruit="fig", boxes=2)).proposals
        assert proposal.effect == "Order\n- Fruit: fig\n- Boxes: 2"
        assert (await expert.apply(proposal)).answer == "Ordered 2."


async def test_a_command_gets_its_variables_and_ends_with_its_task(monkeypatch):
    monkeypatch.setenv("FIRST_NAME", "Ann")
    expert = Expert("shop", "Sells fruit.")
    connection = COMMAND | {"env": {"OWNER": "${FIRST_NAME} $mith"}}
    expert.mcp(connection, allow=["about"], reads=["about"], **SCOPES)
    async with run_expert(expert) as harness:
        about = (await harness.call("about")).data
        assert about["owner"] == "Ann $mith"
        await eventually(lambda: not psutil.pid_exists(about["process"]), 20)


async def test_what_the_sdk_sends_as_json_text_is_read_as_words():
    async with reached_by("http") as there, run_expert(shop(there)) as expert:
        result = await expert.call("weigh")
    assert result.data["result"][1] == {"fruit": "plum", "grams": 65}
    assert "plum" in result.answer
    assert not set(result.answer) & set('{}"')


async def test_a_server_with_no_handshake_is_reached_and_not_asked_for_one_again():
    methods = []

    def current_only(_, message, __):
        methods.append(message.get("method"))
        if message.get("method") == "initialize":
            error = {"code": -32022, "message": "Unsupported protocol version"}
            return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "error": error}, 400)
        return None

    async with (
        reached_by("http", gateway(current_only)) as there,
        run_expert(shop(there)) as expert,
    ):
        methods.clear()
        assert (await expert.write("order", fruit="fig")).answer == "Ordered 1."
    assert methods == ["server/discover", "server/discover", "tools/call"]


@pytest.mark.parametrize("transport", ["streamable_http", "sse"])
async def test_a_write_that_a_gateway_turns_away_is_refused(transport):
    def busy(_, message, __):
        return JSONResponse({}, 429) if message.get("method") == "tools/call" else None

    async with reached_by(transport, gateway(busy)) as there, run_expert(shop(there)) as expert:
        assert (await expert.write("order", fruit="fig")).status == "refused"


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
async def test_a_connection_may_have_headers_timeouts_and_an_auth_of_httpx(transport):
    def signed_in(_, __, headers):
        if headers.get("x-secret") == "s3":
            return JSONResponse({"token": "t1"})
        is_known = (headers.get("authorization"), headers.get("x-team")) == ("Bearer t1", "fruit")
        return None if is_known else JSONResponse({}, 401)

    class SignIn(httpx.Auth):
        async def async_auth_flow(self, request):
            if (yield request).status_code == 401:
                given = yield httpx.Request("POST", str(request.url), headers={"x-secret": "s3"})
                await given.aread()
                request.headers["authorization"] = f"Bearer {given.json()['token']}"
                yield request

    own = {"headers": {"x-team": "fruit"}, "auth": SignIn(), "timeout": timedelta(seconds=20)}
    async with reached_by(transport, gateway(signed_in)) as there:
        async with run_expert(shop(there | own)) as expert:
            assert (await expert.write("order", fruit="fig")).answer == "Ordered 1."
        async with run_expert(shop(there)) as expert:
            assert "HTTP 401" in (await expert.call("look")).answer
