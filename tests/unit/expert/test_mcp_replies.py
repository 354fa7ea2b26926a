"""Declarations and replies, at a server whose every reply a test chooses."""

import asyncio
import json
import sys

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from bulkheads import BulkheadsError, Expert, Orchestrator
from bulkheads.testing import run_expert, run_orchestrator
from tests.fleets import pending, reply, statuses, task
from tests.stand_ins.loopback import serving

SCOPES = {"read_scope": "r", "write_scope": "w"}
FIELDS = {"user": {}, "title": {"type": "string"}, "days": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": ["title"]}
HELLO = {"protocolVersion": "2025-03-26", "capabilities": {}}
HELLO["serverInfo"] = {"name": "library", "version": "1"}


def text(words):
    return {"type": "text", "text": words}


class Library:
    """It lists one tool to a page. `answer` is the result of any call, or a whole response."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.tools = {"get_book": {}, "get_loans": {}, "lend": {}}
        self.answer, self.calls = {"content": [text("Lent.")]}, []
        self.may_close = asyncio.Event()
        self.may_close.set()

    async def serve(self, request):
        if request.method == "DELETE":
            await self.may_close.wait()
            return Response()
        message = await request.json()
        if "id" not in message:
            return Response(status_code=202)
        result = HELLO
        if message["method"] == "tools/list":
            page = int(message.get("params", {}).get("cursor", 0))
            name, more = list(self.tools.items())[page]
            result = {"tools": [{"name": name, "inputSchema": SCHEMA} | more]}
            result |= {"nextCursor": str(page + 1)} if page + 1 < len(self.tools) else {}
        elif message["method"] == "tools/call":
            self.calls.append(message["params"]["arguments"])
            if isinstance(result := self.answer, Response):
                return result
        event = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
        headers = {"mcp-session-id": "s", "content-type": "text/event-stream"}
        return Response(f"data: {event}\n\n", headers=headers)

    def expert(self, connection=None, **changes):
        expert = Expert("library", "Lends books.")
        options = {"allow": ["*"], "reads": ["get_*"], "user_argument": "user"} | changes
        expert.mcp(connection or {"transport": "http", "url": self.url}, **SCOPES | options)
        return expert


@pytest.fixture(scope="module")
async def server():
    own = Library()
    routes = [Route("/", own.serve, methods=["POST", "DELETE"])]
    async with serving(Starlette(routes=routes)) as own.url:
        yield own


@pytest.fixture
def library(server):
    server.reset()
    return server


@pytest.fixture(scope="module")
async def desk(server):
    server.reset()
    async with run_expert(server.expert()) as harness:
        yield harness


@pytest.mark.parametrize(
    "result",
    [
        {"structuredContent": {"shelf": "B12"}},
        {"content": [text(" ")], "structuredContent": {"shelf": "B12"}},
        {"content": None, "structuredContent": ["B12"]},
        {"content": [text('{"shelf": "B12"}')]},
        {"content": [text('[{"shelf": "B12"}]')], "structuredContent": {"found": 1}},
        {
            "content": [text('{"shelf": "B12"}')],
            "structuredContent": {"result": '{"shelf": "B12"}'},
        },
        {"content": [text("Found it."), text('{"shelf": "B12"}')]},
        {"content": [text('{"shelf": "B12"}')], "isError": True},
        {"content": [], "structuredContent": {"shelf": "B12"}, "isError": True},
    ],
)
async def test_data_reaches_the_user_as_words_in_whatever_form_it_comes(library, desk, result):
    library.answer = result
    for told in (await desk.call("get_book", title="Emma"), await desk.write("lend", title="Emma")):
        assert told.status == ("refused" if result.get("isError") else "ok")
        assert "B12" in told.answer
        assert not set(told.answer) & set('{}"')


@pytest.mark.parametrize(
    "more",
    [
        {"structuredContent": {"due": None}},
        {"structuredContent": None},
        {"content": [text("Lent."), {"type": "hologram"}]},
        {"content": [text("Lent."), {"type": "image", "mimeType": "a/b", "data": "A" * 2**21}]},
    ],
    ids=["strays from its schema", "lacks its data", "unknown content", "large"],
)
async def test_a_write_that_succeeded_is_ok_whatever_the_form_of_its_result(library, more):
    due = {"type": "object", "properties": {"due": {"type": "string"}}}
    library.tools["lend"], library.answer = {"outputSchema": due}, library.answer | more
    async with run_expert(library.expert()) as expert:
        result = await expert.write("lend", title="Emma")
    assert (result.status, result.answer.splitlines()[0]) == ("ok", "Lent.")


async def test_a_write_that_succeeded_is_ok_though_its_session_never_closes(library, desk):
    (proposal,) = (await desk.call("lend", title="Emma")).proposals
    library.may_close.clear()
    assert (await desk.apply(proposal)).answer == "Lent."
    library.may_close.set()


@pytest.mark.parametrize("status", [401, 403, 404, 413, 429])
async def test_what_is_turned_away_was_not_done_and_may_be_asked_for_again(library, desk, status):
    lent, library.answer = library.answer, JSONResponse({"error": "no"}, status)
    title = f"Volume {status}"
    read, write = await desk.call("get_book", title=title), await desk.write("lend", title=title)
    assert (read.status, f"HTTP {status}" in read.answer) == ("unavailable", True)
    assert (write.status, "nothing was changed" in write.answer) == ("refused", True)
    library.answer = lent
    (proposal,) = (await desk.call("lend", title=title)).proposals
    assert not proposal.may_repeat
    assert (await desk.apply(proposal)).answer == "Lent."


@pytest.mark.parametrize(
    "response",
    [
        HTMLResponse("<h1>Welcome</h1>"),
        JSONResponse({"ok": True}),
        JSONResponse({"jsonrpc": "2.0", "id": "another", "result": {"content": []}}),
        JSONResponse({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}),
        StreamingResponse([": nothing\n\n"], media_type="text/event-stream"),
        Response(status_code=202),
        Response(status_code=500),
        Response(status_code=503),
    ],
    ids=["page", "other json", "other id", "notice", "empty stream", "202", "500", "503"],
)
async def test_any_other_reply_fails_at_once_and_leaves_a_write_in_doubt(library, desk, response):
    library.answer = response
    assert (await desk.call("get_book", title="Emma")).status == "failed"  # and not `timeout`
    (proposal,) = (await desk.call("lend", title="Persuasion")).proposals
    assert [(await desk.apply(proposal)).status for _ in range(2)] == ["unknown"] * 2
    assert len(library.calls) == 2


OLD_COMMAND = """
import json, sys
hello, schema, answer = json.loads(sys.argv[1])
print("Starting up", flush=True)
for message in map(json.loads, sys.stdin):
    results = {"initialize": hello, "tools/call": answer}
    results["tools/list"] = {"tools": [{"name": "get_book", "inputSchema": schema}]}
    if "id" in message:  # it stops at a method that it does not know
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}
        print(json.dumps(reply), flush=True)
"""


@pytest.mark.parametrize(("answer", "status"), [({"content": []}, "ok"), ("Emma", "failed")])
async def test_an_old_command_may_print_logs_but_no_broken_reply(library, answer, status):
    given = json.dumps([HELLO | {"protocolVersion": "2024-11-05"}, SCHEMA, answer])
    command = {"transport": "stdio", "command": sys.executable, "args": ["-c", OLD_COMMAND, given]}
    async with run_expert(library.expert(command)) as expert:
        assert (await expert.call("get_book", title="Emma")).status == status


async def kinds(expert):
    async with run_expert(expert):
        return {each.name: each.kind for each in expert.card.operations}


async def test_patterns_choose_among_the_tools_of_every_page(library):
    library.tools |= {"burn": {}, "Get_even": {}}
    chosen = await kinds(library.expert(allow=["get_*", "l?nd", "get_book"]))
    assert chosen == {"get_book": "read", "get_loans": "read", "lend": "write"}


async def test_a_schema_may_leave_out_that_it_is_an_object(library):
    library.tools["lend"] = {"inputSchema": {"properties": FIELDS}, "outputSchema": {}}
    assert (await kinds(library.expert()))["lend"] == "write"


@pytest.mark.parametrize(
    ("own", "others"),
    [({"readOnlyHint": False}, {}), ({"destructiveHint": True}, {}), ({}, {"readOnlyHint": True})],
)
async def test_a_pattern_makes_no_read_of_a_tool_that_may_write(library, caplog, own, others):
    library.tools = {"get_book": {"annotations": others}, "get_rid_of": {"annotations": own}}
    assert await kinds(library.expert()) == {"get_book": "read", "get_rid_of": "write"}
    assert "read-only: get_rid_of." in caplog.text
    assert (await kinds(library.expert(reads=["get_rid_of"]))) == {
        "get_book": "write",  # no hint makes a read
        "get_rid_of": "read",
    }


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"allow": ["get_*", "return_*"]}, r"no tool 'return_\*'"),
        ({"allow": ["lend"]}, r"'get_\*' in `reads` matches no"),
        ({"reads": ["get_bok"]}, "'get_bok' in `reads` matches no"),
        ({"allow": "get_*"}, "a list"),
        ({"examples": {"lent": ["Lend me Emma"]}}, "'lent' is not in `allow`"),
        ({"probe": {"get_book": {}}}, "'get_book' has a probe"),
        ({"effects": {"lent": str}}, "'lent' has an effect"),
        ({"effects": {"get_book": str}}, "'get_book' has an effect"),
        ({"effects": {"lend": lambda title: title}}, "effect of lend.*'days'"),
        ({"effects": {"lend": lambda title, days: title}}, "effect of lend.*'days'"),
        ({"connection": {"transport": "websocket", "url": "ws://127.0.0.1"}}, "`transport`"),
        ({"connection": {"transport": "stdio"}}, "needs a `command`"),
        ({"connection": {"transport": "sse", "url": "/", "header": {}}}, "no key 'header'"),
    ],
)
async def test_a_wrong_declaration_stops_the_start_by_name(library, changes, named):
    with pytest.raises(BulkheadsError, match=named):
        await kinds(library.expert(**changes))


async def test_an_effect_is_in_its_authors_words_also_after_an_edit(library):
    effects = {"lend": lambda title, days=14: f"Borrow {title} for {days} days."}
    async with run_orchestrator(Orchestrator(), library.expert(effects=effects)) as chat:
        (action,) = pending(await chat.send(task("library", "lend", title="Emma")))
        assert action["description"] == "Borrow Emma for 14 days."
        longer = {"type": "edit", "edited_action": {"args": {"title": "Emma", "days": 21}}}
        done = await chat.decide(longer)
        audit = await chat.request("GET", "/audit", params={"user": "demo"})
    assert (statuses(done), reply(done)) == (["ok"], "Lent.")
    assert [each["effect"] for each in audit["writes"]["library"]] == ["Borrow Emma for 21 days."]
    assert library.calls == [{"title": "Emma", "days": 21, "user": "demo"}]
