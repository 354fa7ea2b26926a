"""`POST /ag-ui` over real sockets: the real client, stops, and replicas that end during a run."""

import asyncio
import json
import os
import shutil
import signal
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import pytest

from bulkheads.fleet.sdk import connect
from tests.fleets import COMMAND, ROOT, eventually, reply, task
from tests.stand_ins.ag_ui_client import AgUi
from tests.system.examples.serving import npm_install
from tests.system.failure.tills import ADD, APPROVE, dollars, look
from tests.system.record.talk import (
    ADD_THEN_HOLD,
    ADDED,
    HOLD,
    in_thread,
    planner,
    release,
    start,
    until_held,
    visit,
    words,
)

EARLIER = f"From your earlier request: {ADDED}"
PIPES = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}


@asynccontextmanager
async def program(*command, **options):
    # A shell starts its background jobs with Ctrl-C ignored, and their children inherit that.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    process = await asyncio.create_subprocess_exec(*map(str, command), **PIPES | options)
    try:
        async with asyncio.timeout(120):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def until_let_go(tills, user):
    async def is_let_go():
        return not (await look(tills, user))["waiting"]

    await eventually(is_let_go, 30)


def at(url, tills, user, thread=None):
    client = AgUi.of(tills, user, thread=thread)
    client.http = connect(url, tills.token(user)).http.client
    return client


@pytest.fixture
def go_on(tills):
    """The planner's model writes "Once upon ", and goes on only when this is set."""
    event = threading.Event()

    def pieces():
        yield from ("Once ", "upon ")
        event.wait(120)
        yield "a time."

    tills.model.script("Hello.", tills.model.writing(pieces()), planner)
    yield event
    event.set()
    tills.model.script(planner)


async def test_the_real_client_streams_approves_and_stops_and_the_python_sdk_goes_on(
    tills, go_on, tmp_path
):
    wanted = json.loads((ROOT / "examples/javascript/package.json").read_text())["dependencies"]
    (tmp_path / "package.json").write_text('{"type": "module"}')
    npm_install(tmp_path, f"@ag-ui/client@{wanted['@ag-ui/client']}")
    script = shutil.copy(Path(__file__).with_name("ag_ui_agent.js"), tmp_path)
    url, sdk = tills.urls()["orchestrator"], tills.chat("real")
    await AgUi.of(tills, "first").say("Hi")  # a model's first reply is not streamed

    async with program("node", script, url, tills.token("real"), sdk.thread) as node:

        async def tell(until="ended", **order):
            if order:
                node.stdin.write(f"{json.dumps(order)}\n".encode())
            while until and (event := json.loads(await node.stdout.readline()))["type"] != until:
                pass
            return until and event

        early = await tell("TEXT_MESSAGE_CONTENT", say="Tell me a story")
        assert early["delta"].startswith("Once")
        go_on.set()
        assert (await tell())["said"] == ["Tell me a story", "Once upon a time."]

        [pause] = (await tell(say=words(ADD)))["interrupts"]
        assert (pause["message"], await dollars(tills, "real")) == ("Add $1 at alpha", 0)
        approve = APPROVE["resume"]
        assert (await tell(**approve))["said"][-1] == ADDED

        await tell(say=ADD_THEN_HOLD)
        await tell(None, **approve)
        await until_held(tills, "real")
        await tell(abort=True)
        await until_let_go(tills, "real")
        said = (await tell(say=visit(1)))["said"]
        assert said[-1] == f"{EARLIER}\n\nVisit 1 at alpha."

    assert reply(await sdk.say(visit(2))) == "Visit 2 at alpha."
    assert "Once upon a time." in json.dumps(tills.model.requests[-1])
    assert await in_thread(sdk) == [*said, visit(2), "Visit 2 at alpha."]
    assert await dollars(tills, "real") == 2


async def test_ctrl_c_stops_the_commands_turn_and_its_chat_goes_on(tills):
    command = *COMMAND, "ask", "--user", "typist", "--yes"
    async with program(*command, env=tills.shell, stderr=asyncio.subprocess.STDOUT) as chat:
        chat.stdin.write(f"{ADD_THEN_HOLD}\n".encode())
        await until_held(tills, "typist")
        chat.send_signal(signal.SIGINT)
        await chat.stdout.readuntil(b"Stopped.")
        await until_let_go(tills, "typist")
        printed, _ = await chat.communicate(f"{visit(1)}\n".encode())
    assert (chat.returncode, printed.decode().count(EARLIER)) == (0, 1)
    assert await dollars(tills, "typist") == 1


async def test_ctrl_c_at_the_commands_question_ends_it_and_approves_nothing(tills):
    keyboard, terminal = os.openpty()
    command = *COMMAND, "ask", "--user", "doubter", words(ADD)
    with os.fdopen(keyboard), os.fdopen(terminal):
        async with program(*command, env=tills.shell, stdin=terminal) as asking:
            await asking.stdout.readuntil(b"e to edit]")
            asking.send_signal(signal.SIGINT)
            await asyncio.wait_for(asking.wait(), 30)
    assert (asking.returncode, await dollars(tills, "doubter")) == (1, 0)


@pytest.mark.parametrize("way", ["ag-ui", "langgraph"])
async def test_a_stop_at_any_replica_ends_a_run_of_either_way(tills, replicas, way):
    user = f"stops {way}"
    chat = tills.chat(user)
    there, here = (at(url, tills, user, chat.thread) for url in replicas)
    if way == "ag-ui":
        await there.send_and_leave(forwardedProps={"tasks": [HOLD], "on_disconnect": "continue"})
    else:
        await start(chat, input={"tasks": [HOLD]})
    await until_held(tills, user)
    assert (await here.stop()).json() == {"was_running": True}
    await until_let_go(tills, user)
    assert (await here.say(visit(1))).text == "Visit 1 at alpha."


def is_unready(url):
    try:
        return httpx.get(f"{url}/ready", timeout=30).is_error
    except httpx.TransportError:
        return True


async def held_requests(tills, url, name):
    """Three users' requests, which wait: in a read, after an approved write, and within one."""
    slow_write = words(task("alpha", "add_slowly"))
    held = []
    for moment, text in {"read": words(HOLD), "after": ADD_THEN_HOLD, "in": slow_write}.items():
        client = at(url, tills, user := f"{name} {moment}")
        request = {"messages": [{"id": "m", "role": "user", "content": text}]}
        if moment != "read":
            pause = (await client.run(**request)).interrupt
            request = {"resume": client.resume(pause.id, "approve")}
        held.append((user, client.thread, request, asyncio.create_task(client.run(**request))))
        await until_held(tills, user)
    return held


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
async def test_a_replica_that_ends_during_its_runs_loses_and_doubles_nothing(
    tills, replicas, ending
):
    held = await held_requests(tills, replicas[0], ending.name)
    process = tills.processes()["orchestrator"]
    try:
        process.handle().send_signal(ending)
        await eventually(lambda: is_unready(replicas[0]), 30)
        for user, *_ in held:
            await release(tills, user)
        ended = await asyncio.gather(*(each[-1] for each in held), return_exceptions=True)
        await eventually(lambda: not process.handle(), 60)
    finally:
        await asyncio.to_thread(tills.up, ["orchestrator"], replicas=len(set(replicas)))

    if ending == signal.SIGTERM:
        assert [each.text for each in ended] == ["Held.", f"{ADDED}\n\nHeld.", ADDED]
    else:
        assert all(isinstance(each, httpx.TransportError) for each in ended), ended
    for (user, thread, request, _), writes in zip(held, (0, 1, 1), strict=True):
        client = AgUi.of(tills, user, thread=thread)
        if ending == signal.SIGKILL:
            await client.run(**request)  # as a client does whose connection broke
        assert (await client.say(visit(1))).text == "Visit 1 at alpha."
        said = await client.texts()
        assert len(said) == len(set(said)) == 4 + writes
        assert ("".join(said).count(ADDED), await dollars(tills, user)) == (writes, writes)
