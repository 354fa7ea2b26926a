"""After a crash, a server starts runs again: late, and even some that had ended."""

import asyncio
import uuid
from types import SimpleNamespace

from bulkheads.identity.tokens import Caller
from tests.fleets import eventually, pending, statuses, task
from tests.unit.orchestrator.talk import add, dollars


def stored_run(chat, given):
    """A run as a server stores it. Each call starts it, and returns the thread's state."""
    caller = Caller(user=chat.user, role=chat.role)
    user = SimpleNamespace(identity=chat.user, caller=caller.model_dump_json())
    own = {"thread_id": chat.thread, "langgraph_auth_user": user, "run_id": str(uuid.uuid4())}

    async def start():
        await chat._graph.ainvoke(given, {"configurable": own})
        return await chat._graph.aget_state({"configurable": own})

    return start


async def test_a_run_that_had_ended_says_and_does_nothing_again(till):
    start = stored_run(till, {"tasks": [task("alpha", "visit")]})
    assert (await start()).values == (await start()).values
    assert (await till.send(task("alpha", "look")))["results"][0]["data"]["visits"] == 1


async def test_a_late_repeat_leaves_a_later_question_open(till):
    start = stored_run(till, {"tasks": [task("alpha", "visit")]})
    await start()
    await till.send(task("alpha", "wonder"))
    values = (await start()).values
    assert (values["active_expert"], values["messages"][-1].text) == ("alpha", "How many?")


async def test_a_late_repeat_leaves_a_later_approval_waiting(till):
    start = stored_run(till, {"tasks": [task("alpha", "visit")]})
    await start()
    assert pending(await till.send(add(1)))
    assert (await start()).interrupts
    assert statuses(await till.decide("approve")) == ["ok"]
    assert await dollars(till) == 1


async def test_a_run_that_died_goes_on_unless_its_user_has_moved_on(till):
    async def waits(count):
        found = await till.chat().send(task("alpha", "look"))
        return found["results"][0]["data"]["waiting"] == count

    async def die_in(start):
        running = asyncio.create_task(start())
        await eventually(lambda: waits(1), 10)
        running.cancel()
        await asyncio.wait([running])
        await eventually(lambda: waits(0), 10)

    start = stored_run(till, {"tasks": [task("alpha", "wait")]})
    await die_in(start)
    await die_in(start)
    await till.send(task("alpha", "visit"))
    state = await asyncio.wait_for(start(), 10)
    assert state.values["messages"][-1].text == "Visit 0 at alpha."
