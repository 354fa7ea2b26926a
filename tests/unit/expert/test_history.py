"""An expert's own earlier tasks in a conversation."""

import json

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from sqlalchemy import func, select, update

from bulkheads import Call, Expert, Orchestrator, Task
from bulkheads.expert.execute import execute
from bulkheads.expert.sweeping import sweep
from bulkheads.identity.tokens import Caller
from bulkheads.storage.tables import Exchange
from bulkheads.testing import run_expert, run_orchestrator
from tests.envelopes import send_with
from tests.fleets import reply, task

ON = {"history": True}


def desk():
    expert = Expert("desk", "Helps with computers that do not work.")

    @expert.read(scope="desk")
    async def echo(call: Call, text: str) -> str:
        """Say it back."""
        return text.upper()

    @expert.read(scope="desk")
    async def recall(call: Call) -> list[str]:
        """List the earlier answers."""
        return [each.text for each in call.history if each.type == "ai"]

    @expert.write(scope="desk")
    async def reset(call: Call) -> str:
        """Reset the password."""
        await call.confirm("Reset it")
        return "It is reset."

    return expert


def echo(text):
    return task("desk", "echo", text=text)


async def recalled(chat):
    return (await chat.send(task("desk", "recall")))["results"][0]["data"]


async def rows(expert):
    async with expert.database.read() as db:
        return await db.scalar(select(func.count()).select_from(Exchange))


@pytest.fixture
async def chat(model):
    async with run_orchestrator(Orchestrator(), desk(), model=model, manifests={"desk": ON}) as one:
        yield one


async def test_an_agent_recalls_its_own_tasks_and_none_of_the_users_other_words(chat, model):
    model.script({"tasks": [{"expert": "desk", "instruction": "No wifi"}]}, "Restart it.", "Noted.")
    await chat.say("My wifi is down, says xylophone")
    await chat.say("Xylophone again")
    model.script({"tasks": [{"expert": "desk", "instruction": "Still none"}]}, "Call us.")
    assert reply(await chat.say("That did not help")) == "Call us."
    told = [(each["role"], each["content"]) for each in model.requests[1]["messages"][1:]]
    assert told == [("user", "No wifi"), ("assistant", "Restart it."), ("user", "Still none")]


async def test_a_wrapped_graph_is_given_it_as_messages(model):
    llm = ChatOpenAI(model="scripted", base_url=model.url, api_key="unused")
    expert = Expert("desk", "Helps with computers that do not work.")
    expert.wrap(create_agent(llm), scope="desk")
    model.script("Restart it.", "Call us.")
    async with run_expert(expert, manifest=ON) as wrapped:
        await wrapped.ask("No wifi")
        assert (await wrapped.ask("Still none")).answer == "Call us."
    told = [each["content"] for each in model.requests[1]["messages"]]
    assert told == ["No wifi", "Restart it.", "Still none"]


async def test_it_holds_a_writes_outcome_and_no_other_tasks_result(chat):
    await chat.send(task("desk", "reset"))
    await chat.decide("approve")
    assert await recalled(chat) == [
        "Proposed, and not done unless it is approved: Reset it",
        "It is reset.",
    ]
    desk = chat.experts["desk"]
    await desk.send(Task(**echo("a"), conversation="c", inputs={"other": {"answer": "xylophone"}}))
    async with desk.database.read() as db:
        assert "xylophone" not in json.dumps(list(await db.scalars(select(Exchange.said))))


async def test_another_thread_sees_none_of_it_even_if_its_state_is_rewritten(chat):
    await chat.send(echo("a"))
    graph, config = chat._graph, {"configurable": {"thread_id": chat.thread}}
    place = (await graph.aget_state(config)).values["last_event"]
    other = chat.chat()
    await other.send(echo("b"))
    await graph.aupdate_state({"configurable": {"thread_id": other.thread}}, {"last_event": place})
    assert "A" not in await recalled(other)
    assert await recalled(chat) == ["A"]

    await chat.request("DELETE", f"/conversations/{chat.thread}")
    assert await recalled(chat) == []


async def test_one_conversations_name_opens_nothing_for_another_user_or_service():
    async with run_expert(desk(), manifest=ON) as expert:

        async def send(user, actor, fields):
            caller = Caller(user=user, actor=actor, scopes={"desk"})
            return await execute(expert._service, fields | {"conversation": "c"}, caller)

        await send("ann", "billing", echo("a"))
        callers = [("bob", "billing"), ("ann", "orchestrator"), ("ann", "billing")]
        found = [(await send(*each, task("desk", "recall"))).data for each in callers]
    assert found == [[], [], ["A"]]


async def test_nothing_is_kept_unless_the_manifest_says_so():
    async with run_expert(desk()) as expert:
        await expert.call("echo", text="a")
        assert ((await expert.call("recall")).data, await rows(expert)) == ([], 0)


async def test_a_repeat_takes_its_own_place_and_a_shadow_copy_takes_none():
    async with run_expert(desk(), manifest=ON) as expert:
        asked = Task(**task("desk", "recall"), conversation="test", request_key="k")
        assert [(await expert.send(asked)).data for _ in range(2)] == [[], []]
        await send_with(expert, Task(**echo("a"), conversation="test"), shadow=True)
        assert await rows(expert) == 1


async def test_it_is_bounded_in_tasks_and_in_characters():
    async with run_expert(desk(), manifest=ON | {"limits": {"history_tasks": 5}}) as expert:
        for text in "abcdef\x00":
            await expert.call("echo", text=text)
        assert await rows(expert) == 5
        assert (await expert.call("recall")).data == [*"CDEF\x00"]
        for text in "vwxyz":
            await expert.call("echo", text=text * 9_000)
        kept = (await expert.call("recall")).data
    assert [(each[0], len(each)) for each in kept] == [("X", 4_000), ("Y", 4_000), ("Z", 4_000)]


async def test_it_expires():
    async with run_expert(desk(), manifest=ON) as expert:
        await expert.call("echo", text="a")
        async with expert.database.write() as db:
            await db.execute(update(Exchange).values(at=Exchange.at - 7 * 24 * 3600))
        assert (await expert.call("recall")).data == []
        await sweep(expert.database, 7 * 24 * 3600)
        assert await rows(expert) == 1


async def test_forgetting_erases_it_and_a_task_from_before_adds_nothing(chat):
    desk, early = chat.experts["desk"], Caller(user=chat.user, scopes={"desk"})
    await chat.send(echo("a"))
    await chat.chat("bob").send(echo("b"))
    await chat.request("DELETE", "/memory?user=demo")
    await execute(desk._service, echo("late") | {"conversation": "c"}, early)
    assert await rows(desk) == 1
