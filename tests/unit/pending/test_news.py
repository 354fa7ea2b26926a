"""Telling news disturbs nothing else in a conversation, and survives a run that dies."""

import asyncio

import pytest
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Call, Expert, NeedsInput
from bulkheads.orchestrator.nodes import answer
from tests.fleets import eventually, pending, reply, task
from tests.stand_ins.office_users import LEAVE, REPORT, cancel, decide, ended, look_up, ticket_of
from tests.unit.orchestrator.talk import look, plan
from tests.unit.pending.conftest import open_office

SMALL, LARGE = (task("office", "refund", dollars=dollars) for dollars in (10, 80))


async def test_a_message_that_is_sent_again_after_news_writes_nothing_twice(model):
    async with open_office(model=model) as office:
        chat, message = office.somebody(), {"role": "user", "content": "A refund", "id": "m1"}
        model.script(plan(SMALL), plan(SMALL))
        await chat._run({"messages": [message]})
        await chat.news()
        await chat.news()
        await chat._run({"messages": [message]})
        assert await office.done(chat) == ["refunded 10"]


async def test_news_at_an_approval_leaves_its_turn_knowing_what_it_has_done(model):
    async with open_office(model=model) as office:
        chat = office.somebody()
        model.script(look(SMALL, LARGE), plan(SMALL, reply="Both are done."))
        await chat.say("Two refunds")
        assert len(pending(await chat.news())) == 1
        await chat.decide("approve")
        assert await office.done(chat) == ["refunded 10", "refunded 80"]


async def test_a_jobs_question_waits_while_another_is_open():
    clinic = Expert("clinic", "Books a doctor.")

    @clinic.read(scope="health")
    async def book(call: Call) -> None:
        """Book a visit."""
        raise NeedsInput("What is your diagnosis?")

    async with open_office(others=[clinic]) as office:
        chat = office.somebody()
        ticket = await ticket_of(chat, REPORT | {"arguments": {"year": -1}})
        await chat.send(task("clinic", "book"))
        await office.set(chat, finish=1)
        await ended(chat, ticket)
        assert (await chat.news())["active_expert"] == "clinic"
        assert (await chat.send(task("office", "look")))["active_expert"] == "office"


async def test_news_that_a_dying_run_had_taken_is_told_by_the_next(office, chat, monkeypatch):
    async def die(*_):
        raise ConnectionError

    await decide(office.chat("maria"), await ticket_of(chat, LEAVE), "reject")
    with monkeypatch.context() as patch:
        patch.setattr(answer, "_compose", die)
        with pytest.raises(ConnectionError):
            await chat.send(task("office", "look"))
    assert ["maria rejected it" in reply(await chat.news()) for _ in range(2)] == [True, False]


async def test_a_wrapped_graph_that_is_cancelled_after_an_answer_is_unknown():
    mailed = []

    async def mail(state):
        mailed.append(interrupt("To whom?"))
        await asyncio.Event().wait()

    post = Expert("post", "Mails letters.")
    graph = StateGraph(MessagesState).add_node(mail).set_entry_point("mail").compile()
    post.wrap(graph, scope="mail", job=True)
    async with open_office(others=[post]) as office:
        chat = office.somebody()
        await ended(chat, await ticket_of(chat, {"expert": "post", "instruction": "Mail it"}))
        assert reply(await chat.news()) == "To whom?"
        ticket = (await chat.say("Bo"))["results"][0]["ticket"]
        await eventually(lambda: mailed)
        await cancel(chat, ticket)
        assert ((await look_up(chat, ticket))["status"], mailed) == ("unknown", ["Bo"])
