"""`breakpoint()` in the harness: the prompt works, and nothing expires while it waits."""

import asyncio
import io
import pdb
import subprocess
import sys
import time
from bdb import BdbQuit

import pytest
import time_machine

from bulkheads import Call, Expert, Orchestrator
from bulkheads.testing import run_expert, run_orchestrator
from tests.fleets import ROOT, SHELL, eventually, is_planning, reply, statuses, task

WEEK = 7 * 24 * 3600


@pytest.fixture
def typed(monkeypatch):
    """What is typed at each prompt. By default, a week passes on both clocks before `continue`."""
    real, passed = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(passed))
    commands = ["wait", "next", "wait", "continue"]

    class Debugger(pdb.Pdb):
        def do_wait(self, _):
            passed.append(WEEK)
            wall.shift(WEEK)
            time.sleep(0.05)  # the event loop looks at its timers, if this is another thread

    def stop():
        keyboard = io.StringIO("\n".join(commands))
        debugger = Debugger(stdin=keyboard, stdout=io.StringIO(), nosigint=True, readrc=False)
        debugger.use_rawinput = False
        debugger.set_trace(sys._getframe(1))

    monkeypatch.setattr(sys, "breakpointhook", stop)
    with time_machine.travel(time.time()) as wall:
        yield commands
    assert passed or "quit" in commands


desk = Expert("desk", "Stops at a breakpoint in each kind of operation.")


async def pause():
    breakpoint()
    await asyncio.sleep(0.01)


@desk.read(scope="use")
async def look(call: Call) -> str:
    """Look."""
    await pause()
    return "Seen."


@desk.read(scope="use")
def look_in_a_thread(call: Call) -> str:
    """Look in a thread."""
    breakpoint()
    return "Seen."


@desk.read(scope="use", job=True)
async def look_later(call: Call) -> str:
    """Look in a job."""
    await pause()
    return "Seen."


@desk.write(scope="use")
async def change(call: Call) -> str:
    """Change."""
    await pause()
    await call.confirm("Change it")
    await pause()
    return "Changed."


@desk.read(scope="use")
async def block(call: Call) -> str:
    """Block after the breakpoint."""
    await pause()
    time.sleep(0.01)
    return "Blocked."


@desk.read(scope="use")
async def hang(call: Call) -> str:
    """Hang after the breakpoint."""
    await pause()
    await asyncio.Event().wait()
    return "Never."


@pytest.mark.parametrize("operation", ["look", "look_in_a_thread", "look_later", "change"])
async def test_an_operation_outlasts_a_week_at_the_prompt(typed, operation):
    async with run_expert(desk) as harness:
        assert (await harness.write(operation)).status == "ok"


async def test_a_turn_keeps_its_deadline_lease_tokens_and_approval(typed, model):
    def plan(request):
        assert is_planning(request)
        tasks = [task("desk", "look", id="a"), task("desk", "change", after=["a"])]
        return model.tools(("plan", {"tasks": tasks}))

    def instructions(user, facts):
        breakpoint()
        return "Be brief."

    async def job_has_ended():
        return "Seen." in reply(await chat.news())

    model.script(plan)
    async with run_orchestrator(Orchestrator(instructions=instructions), desk, model=model) as chat:
        assert statuses(await chat.say("Look, and change it")) == ["ok", "needs_approval"]
        assert statuses(await chat.decide("approve")) == ["ok", "ok"]
        if "Seen." not in reply(await chat.send(task("desk", "look_later"))):
            await eventually(job_has_ended, 60)


async def test_a_blocking_call_and_a_hang_still_fail_after_a_pause(typed):
    async with run_expert(desk) as harness:
        assert (await harness.call("block")).error == "BlockingError"
    async with run_expert(desk, manifest={"limits": {"deadline_seconds": 0.5}}) as harness:
        assert (await harness.call("hang")).status == "timeout"


async def test_the_clocks_are_put_right_when_the_harness_closes(typed):
    before = time.time(), time.monotonic()
    async with run_expert(desk) as harness:
        await harness.call("look")
        assert time.time() - before[0] < WEEK > time.monotonic() - before[1]
    assert time.time() - before[0] > WEEK < time.monotonic() - before[1]


async def test_quitting_the_debugger_is_not_taken_for_a_fault_of_the_expert(typed):
    typed[:] = ["quit"]
    with pytest.raises(BdbQuit):
        async with run_expert(desk) as harness:
            await harness.call("look")


def test_pytest_gives_the_prompt_the_keyboard(tmp_path):
    (tmp_path / "test_desk.py").write_text(
        "import asyncio\n"
        "from bulkheads.testing import run_expert\n"
        "from tests.unit.expert.test_debugger import desk\n"
        "async def look():\n"
        "    async with run_expert(desk) as harness:\n"
        "        return await harness.call('look')\n"
        "def test_it():\n"
        "    assert asyncio.run(look()).status == 'ok'\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", tmp_path]
    keys = "p 6 * 7 * 1001\nlist\nwhere\nnext\ncontinue\n"
    done = subprocess.run(command, input=keys, cwd=ROOT, env=SHELL, capture_output=True, text=True)
    assert "42042" in done.stdout
    assert done.returncode == 0, done.stdout
