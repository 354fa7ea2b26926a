"""Telling news disturbs nothing else in a conversation, and survives a run that dies."""

import asyncio

import pytest
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt

from bulkheads import Call, Expert, NeedsInput
from bulkheads.orchestrator.nodes import answer
from tests.both_ways import BOTH_WAYS
from tests.fleets import eventually, pending, reply, task
from tests.stand_ins.office_users import (
    LEAVE,
    LOOK,
    PAY,
    REPORT,
    cancel,
    decide,
    ended,
    look_up,
    ticket_of,
)
from tests.unit.orchestrator.talk import look, plan
from tests.unit.pending.conftest import open_office

pytestmark = BOTH_WAYS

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
        patch.setattr(answer, "_translated", die)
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
        found = await look_up(chat, ticket)
        assert (found["status"], mailed) == ("unknown", ["Bo"])
        assert found["result"]["usage"]["estimated"]


async def test_its_outcome_is_told_once_and_only_in_its_own_conversation(chat, maria):
    await decide(maria, await ticket_of(chat, LEAVE), message="Enjoy!")
    elsewhere, first, second = [reply(await each.send(LOOK)) for each in (chat.chat(), chat, chat)]
    assert (elsewhere, second) == ("Looked.", "Looked.")
    assert "maria approved it, and wrote: “Enjoy!”\n\nYou have 1 days of leave." in first


async def test_of_two_turns_at_once_only_one_tells_it(office, chat, maria):
    await decide(maria, await ticket_of(chat, LEAVE))
    await asyncio.gather(chat.send(LOOK), chat.send(LOOK))
    assert str((await chat.news())["messages"]).count("maria approved") == 1


async def test_a_run_for_news_tells_it_and_leaves_an_approval_standing(office, chat, maria):
    ticket = await ticket_of(chat, LEAVE)
    assert reply(await chat.news()) == "There is no news."
    await chat.send(task("office", "refund", dollars=60))
    await decide(maria, ticket)
    told = await chat.news()
    assert "You have 1 days of leave." in reply(told)
    assert [each["description"] for each in pending(told)] == ["Refund $60"]
    assert reply(await chat.decide("approve")) == "Refunded $60."


async def test_two_outcomes_in_the_same_words_are_both_told(chat, finance):
    for ticket in [await ticket_of(chat, PAY) for _ in range(2)]:
        await decide(finance, ticket)
    assert reply(await chat.news()).count("Paid $100.") == 2


async def test_a_jobs_question_outlasts_a_run_that_died_before_it_asked(office, chat, monkeypatch):
    ticket = await ticket_of(chat, REPORT | {"arguments": {"year": -1}})
    await office.set(chat, finish=1)
    await ended(chat, ticket)
    with monkeypatch.context() as patch:
        patch.setattr(answer, "_translated", None)
        with pytest.raises(TypeError):
            await chat.news()
    assert (await chat.news())["active_expert"] == "office"
