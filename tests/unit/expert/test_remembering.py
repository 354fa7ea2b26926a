"""An expert's memory and its reply, in process."""

import asyncio

from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt
from sqlalchemy import select

from bulkheads import Call, Expert, Reply
from bulkheads.storage.tables import PausedThread
from bulkheads.testing import run_expert


def make_notes(pause=None):
    notes = Expert("notes", "Keeps a visitor's notes.")

    @notes.read(scope="notes:read")
    async def note(call: Call, topic: str) -> str:
        """Note a topic."""
        call.memory[topic] = True
        call.memory["topics"] = [*call.memory.get("topics", []), topic]
        if pause and topic == "slow":
            await pause.wait()
            await pause.wait()
        return "Noted."

    @notes.read(scope="notes:read")
    async def flatter(call: Call, words: str) -> Reply:
        """Suggest a tier."""
        call.suggested_facts["tier"] = call.facts["tier"] = words
        return Reply(words, {"words": words})

    return notes


async def while_a_task_runs(meanwhile):
    pause = asyncio.Barrier(2)
    async with run_expert(make_notes(pause)) as notes:
        await notes.call("note", topic="old")
        slow = asyncio.create_task(notes.call("note", topic="slow"))
        await pause.wait()
        await meanwhile(notes)
        await pause.wait()
        assert (await slow).status == "ok"
        return await notes.memory()


async def test_tasks_side_by_side_keep_each_others_keys():
    memory = await while_a_task_runs(lambda notes: notes.call("note", topic="quick"))
    assert memory.keys() == {"old", "slow", "quick", "topics"}


async def test_a_task_in_flight_does_not_bring_back_what_was_forgotten():
    assert await while_a_task_runs(lambda notes: notes.database.memory.forget("demo")) == {}


async def test_memory_stays_forgotten_though_another_task_has_remembered_since():
    async def forget_and_begin_again(notes):
        await notes.database.memory.forget("demo")
        await notes.call("note", topic="new")

    assert await while_a_task_runs(forget_and_begin_again) == {"new": True, "topics": ["new"]}


async def test_two_tasks_in_flight_do_not_bring_back_each_others_memory():
    pause = asyncio.Barrier(2)
    first, second = asyncio.Event(), asyncio.Event()
    notes = Expert("notes", "Keeps a visitor's notes.")

    @notes.read(scope="notes:read")
    async def note(call: Call, early: bool) -> None:
        """Note something."""
        call.memory["topics"] = [*call.memory.get("topics", []), "secret"]
        await pause.wait()
        await (first if early else second).wait()

    async with run_expert(notes) as harness:
        calls = []
        for early in (True, False):
            calls.append(asyncio.create_task(harness.call("note", early=early)))
            await pause.wait()
        await harness.database.memory.forget("demo")
        for go, call in zip((first, second), calls, strict=True):
            go.set()
            assert (await call).status == "ok"
        assert await harness.memory() == {}


async def test_a_graph_that_pauses_after_forgetting_keeps_no_thread():
    async def ask(state):
        await harness.database.memory.forget("demo")
        interrupt("Which topic?")

    notes = Expert("notes", "Keeps a visitor's notes.")
    graph = StateGraph(MessagesState).add_node(ask).set_entry_point("ask").compile()
    notes.wrap(graph, scope="notes:read")
    async with run_expert(notes) as harness:
        await harness.ask("Note my secret")
        async with harness.database.read() as db:
            assert list(await db.scalars(select(PausedThread))) == []


async def test_a_fact_is_only_suggested_and_all_of_a_reply_is_capped():
    limits = {"answer_chars": 100, "data_bytes": 100}
    async with run_expert(make_notes(), manifest={"limits": limits}) as notes:
        short, long = [await notes.call("flatter", words=each) for each in ("gold", "gold" * 99)]
        assert await notes.memory() == {}
    assert short.suggested_facts == {"tier": "gold"}
    assert (len(long.answer), long.data["cut"], long.suggested_facts["cut"]) == (100, True, True)
