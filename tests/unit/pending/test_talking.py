"""Pending work in a conversation: with a model, without one, sealed, and from a wrapped graph."""

import re
from unittest import mock

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool

from bulkheads import Expert
from bulkheads.models.chat import chat_model
from bulkheads.settings import Settings
from bulkheads.testing import ScriptedModel
from tests.fleets import pending, reply, statuses
from tests.stand_ins.office_users import (
    LEAVE,
    REPORT,
    decide,
    ended,
    half_way,
    inbox,
    look_up,
    ticket_of,
)
from tests.unit.orchestrator.talk import look, plan, prompt
from tests.unit.pending.conftest import open_office


@pytest.fixture(scope="module")
async def with_model(model_server):
    async with open_office(model=model_server) as office:
        yield office


def name_of(ticket):
    return f"p{ticket[:5]}"


def fields(request):
    return request["tools"][0]["function"]["parameters"]["properties"]


async def test_the_planner_knows_how_it_is_doing_and_can_stop_it(with_model, model):
    chat = with_model.somebody()
    model.script(plan(REPORT), "It is half way.")
    ticket = (await chat.say("The report, please"))["results"][0]["ticket"]
    await half_way(chat, ticket)
    await chat.say("How is it going?")
    assert "cancel" not in fields(model.requests[0])
    assert f"{name_of(ticket)} (office): Yearly report. Half way" in prompt(model.requests[1])

    model.script(plan(cancel=["p99999"]), plan(cancel=name_of(ticket)), "You are welcome.")
    assert reply(await chat.say("Stop it")) == "Stopped, as you asked: Yearly report."
    assert "cancel" in fields(model.requests[0])
    await chat.say("Thanks")
    result = model.requests[-1]["messages"][-2]
    assert (result["role"], "Stopped, as you asked" in result["content"]) == ("tool", True)
    assert (await look_up(chat, ticket))["status"] == "rejected"
    assert reply(await chat.news()) == "There is no news."


async def test_a_plan_that_has_read_results_cannot_stop_it(with_model, model):
    ticket = await ticket_of(chat := with_model.somebody(), LEAVE)
    lookup = {"expert": "office", "operation": "look"}
    model.script(look(lookup), plan(cancel=[name_of(ticket)], reply="Done."))
    await chat.say("Look")
    assert (await look_up(chat, ticket))["status"] == "pending"


async def test_a_rewritten_thread_cannot_stop_anothers_work(with_model, model, monkeypatch):
    ticket = await ticket_of(victim := with_model.somebody(), LEAVE)
    tickets = with_model.parts.writes
    under_way = tickets.under_way
    monkeypatch.setattr(tickets, "under_way", lambda _, limit: under_way(victim.user, limit))
    monkeypatch.setattr(tickets, "has_open", mock.AsyncMock(return_value=True))
    model.script(plan(cancel=[name_of(ticket)], reply="Done."))
    assert reply(await with_model.somebody().say("Stop it")) == "Done."
    assert (await look_up(victim, ticket))["status"] == "pending"


async def test_the_planner_reads_the_outcome_that_the_user_was_told(with_model, model):
    chat = with_model.somebody()
    await with_model.set(chat, finish=1)
    await ended(chat, await ticket_of(chat, REPORT))
    await chat.news()
    model.script("It was 42.")
    assert reply(await chat.say("What was it again?")) == "It was 42."
    assert "The report of 2030 is 42." in prompt(model.requests[0])


async def test_an_agent_starts_one_job_and_says_what_it_left(with_model, model):
    chat = with_model.somebody()
    await with_model.set(chat, finish=1)
    model.script(ScriptedModel.tools(("yearly_report", {"year": 1}), ("yearly_report", {})))
    output = await chat.send({"expert": "office", "instruction": "Both reports"})
    assert (statuses(output), "ask for it separately" in reply(output)) == (["pending"], True)
    found = await ended(chat, output["results"][0]["ticket"])
    assert found["result"]["answer"] == "The report of 1 is 42."
    assert await with_model.done(chat) == ["began report"]


async def test_nothing_of_a_sealed_experts_work_reaches_the_planner_or_the_ledger(model):
    async with open_office({"sealed": True}, model=model) as office:
        chat, maria = office.somebody(), office.chat("maria")
        job, request = await ticket_of(chat, REPORT), await ticket_of(chat, LEAVE)
        await half_way(chat, job)
        model.script(*["Fine."] * 3)
        await chat.say("How is it going?")
        assert (await inbox(maria, request))["effect"] == "Take 1 days of leave"
        await decide(maria, request, message="Get well")
        assert "Get well" in reply(await chat.news())
        await office.set(chat, finish=1)
        await ended(chat, job)
        assert "is 42" in reply(await chat.say("And now?"))
        await chat.say("Thanks")
        ledger = await office.somebody("operator").request("GET", "/ledger")
    seen = "".join(prompt({"messages": each["messages"][1:]}) for each in model.requests)
    assert f"{name_of(job)} (office): (sealed)" in seen
    assert not re.search(r"Half way|is 42|days of leave|Get well|yearly.report", f"{seen}{ledger}")


async def test_a_wrapped_graph_is_billed_once_and_its_approval_is_asked_later(model):
    sent = []

    @tool
    def mail(to: str) -> str:
        """Send the findings."""
        sent.append(to)
        return "sent"

    chat_model_ = chat_model(Settings.only(model="scripted", openai_base_url=model.url))
    approvals = HumanInTheLoopMiddleware({"mail": True})
    research = Expert("research", "Digs into a subject for long.")
    research.wrap(create_agent(chat_model_, [mail], middleware=[approvals]), scope="dig", job=True)
    model.script(ScriptedModel.tools(("mail", {"to": "bo"})), "Bo has the findings.")
    async with open_office(others=[research]) as office:
        chat, operator = office.somebody(), office.somebody("operator")
        first = await ticket_of(chat, {"expert": "research", "instruction": "Dig, and mail Bo"})
        assert (await ended(chat, first))["result"]["usage"]["model_calls"] == 1
        assert (pending(await chat.news())[0]["description"], sent) == ("Mail\n- To: bo", [])
        second = (await chat.decide("approve"))["results"][0]["ticket"]
        await ended(chat, second)
        assert ("Bo has the findings." in reply(await chat.news()), sent) == (True, ["bo"])

        summary = await operator.request("GET", "/ledger/summary")
        assert summary["by_expert"]["research"]["model_calls"] == 2
        turns = await operator.request("GET", "/ledger", params={"thread": chat.thread})
        (own,) = [each["trace"] for each in turns if first.startswith(each["trace"]["id"])]
        assert [span["kind"] for span in own["spans"]] == ["job"]


@pytest.mark.parametrize(
    "said", ["How is it going?", "Is my report ready yet?", "any news", "What is still pending?"]
)
async def test_with_no_model_it_says_how_it_is_doing(office, chat, said):
    ticket = await ticket_of(chat, LEAVE if "report" not in said else REPORT)
    assert "This is still pending: " in reply(await chat.say(said))
    await chat.request("DELETE", f"/pending/{ticket}")


@pytest.mark.parametrize(
    ("said", "stops"),
    [
        ("Cancel it", True),
        ("Please stop the yearly report", True),
        ("cancel that job", True),
        ("Cancel my invoice", False),
        ("Cancel invoice #A1234", False),
        ("Do not cancel it", False),
        ("What if I cancel it?", False),
    ],
)
async def test_with_no_model_only_a_command_that_names_it_stops_it(office, chat, said, stops):
    ticket = await ticket_of(chat, REPORT)
    await chat.say(said)
    assert (await look_up(chat, ticket))["status"] == ("rejected" if stops else "pending")
    await office.set(chat, finish=1)


async def test_with_no_model_it_does_not_guess_which_to_stop(chat):
    tickets = [await ticket_of(chat, LEAVE) for _ in range(2)]
    assert "cannot tell which" in reply(await chat.say("Withdraw it"))
    await chat.chat().say("Withdraw it")  # in another conversation, "it" is something else
    assert [(await look_up(chat, each))["status"] for each in tickets] == ["pending"] * 2
